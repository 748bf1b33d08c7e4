"""`rstray pipeline` as a Ray job. It takes the same arguments.

ray job submit --working-dir jobs -- python pipeline.py --preset smoke --dump FILE \\
    --treebank DIR -o OUT
"""

import sys

from rstray.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["pipeline", *sys.argv[1:]]))
