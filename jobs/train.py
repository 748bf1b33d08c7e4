"""`rstray train parser` as a Ray job. It takes the same arguments, and uses Ray Train by default.

ray job submit --working-dir jobs -- python train.py --train s3://bucket/treebank -o s3://bucket/run
"""

import sys

from rstray.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", "parser", "--workers=1", *sys.argv[1:]]))
