"""`rstray distill` as a Ray job. It takes the same arguments.

ray job submit --working-dir jobs -- python distill.py --text TEXT --train TREEBANK -o OUT
"""

import sys

from rstray.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["distill", *sys.argv[1:]]))
