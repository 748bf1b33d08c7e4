"""`rstray export` as a Ray job. It takes the same arguments.

ray job submit --working-dir jobs -- python export.py s3://bucket/run -o s3://bucket/model
"""

import sys

from rstray.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["export", *sys.argv[1:]]))
