"""`rstray corpus` as a Ray job. It takes the same arguments.

ray job submit --working-dir jobs -- python corpus.py s3://bucket/dump -o s3://bucket/corpus
"""

import sys

from rstray.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["corpus", *sys.argv[1:]]))
