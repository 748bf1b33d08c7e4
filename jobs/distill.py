"""`rstray distill` as a Ray job. It takes the same arguments, and uses Ray Train by default.

ray job submit --working-dir jobs -- python distill.py --text TEXT --train TREEBANK -o OUT
"""

import sys

from rstray.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["distill", "--workers=1", *sys.argv[1:]]))
