"""`rstray pretrain dmp` as a Ray job. It takes the same arguments, and uses Ray Train by default.

ray job submit --working-dir jobs -- python dmp.py --corpus s3://bucket/corpus -o s3://bucket/dmp
"""

import sys

from rstray.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["pretrain", "dmp", "--workers=1", *sys.argv[1:]]))
