"""`rstray pretrain nep` as a Ray job. It takes the same arguments, and uses Ray Train by default.

ray job submit --working-dir jobs -- python nep.py --corpus s3://bucket/corpus -o s3://bucket/nep
"""

import sys

from rstray.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["pretrain", "nep", "--workers=1", *sys.argv[1:]]))
