"""The network in torch: encoder, heads, storage and export."""

import os

# Torch reads this at its first tensor. Without huge pages, page faults take a third of the time.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
