"""`rstray bulk` as a Ray job. It takes the same arguments.

ray job submit --working-dir jobs -- python parse.py s3://bucket/texts -o s3://bucket/trees
"""

import sys

from rstray.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["bulk", *sys.argv[1:]]))
