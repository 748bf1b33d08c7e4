"""The ids that a bulk folder has taken up, as hashes: to count repeats, or to skip them."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from rstray.distributed.data.inputs import Shard
from rstray.storage.hashing import ID_BYTES


def repeats(earlier: bytes, new: bytes) -> np.ndarray:
    """For each new id, whether it came before: among the earlier ones, or among the new."""
    both = np.frombuffer(earlier + new, f"S{ID_BYTES}")
    repeated = np.ones(len(both), bool)
    repeated[np.unique(both, return_index=True)[1]] = False
    return repeated[len(earlier) // ID_BYTES :]


def without(shards: Sequence[Shard], ids: bytes, skip: np.ndarray) -> tuple[list[Shard], bytes]:
    """The shards, and their ids, without the rows to `skip`. A part with no row left goes too."""
    kept, start = [], 0
    for shard in shards:
        own = skip[start : (start := start + sum(shard.part_rows))]
        edges = [0, *accumulate(shard.part_rows)]
        rows = [int(np.sum(~own[a:b])) for a, b in pairwise(edges)]
        runs = np.flatnonzero(np.diff(own, prepend=False, append=False)).tolist()
        kept.append(shard._replace(part_rows=tuple(filter(None, rows)), skipped=tuple(runs)))
    return kept, np.frombuffer(ids, f"S{ID_BYTES}")[~skip].tobytes()
