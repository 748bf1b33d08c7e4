"""The settings of a bulk job, and of the sample that makes a corpus."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rstray.core.errors import UsageError
from rstray.formats.reading import Reader
from rstray.inference.runtime import Runtime
from rstray.settings import setting
from rstray.tables import ROWS, Table
from rstray.views import Views

BULK_FORMATS = ("parquet", "jsonl", "csv")


@dataclass(frozen=True, kw_only=True)
class Job:
    inputs: Sequence[str]
    out: str
    to: str = BULK_FORMATS[0]
    reader: Reader = Reader()
    runtime: Runtime = Runtime()
    views: Views = Views()
    keep_edus: bool = False
    segment_only: bool = False
    rows: str = setting("", "write flat rows of this kind, as `table` does, and not records", ROWS)
    skip_done_ids: bool = setting(False, "parse only ids that the output folder does not have yet")
    workers: int = setting(0, "most model actors (default: as many as the cluster holds)")
    address: str = setting("", "a Ray cluster to join (default: RAY_ADDRESS, else a private one)")
    share: float = 1  # that a worker reserves of its GPU and its cores, where it has to share them

    def __post_init__(self) -> None:
        if self.to not in BULK_FORMATS:
            raise UsageError(f"bulk writes {', '.join(BULK_FORMATS)}, not {self.to}")
        if self.rows:
            Table(self.rows, self.views)  # checks them
        elif self.to == "csv":
            raise UsageError("CSV cannot hold records: give --rows")
        if self.rows and self.segment_only:
            raise UsageError("--segment-only builds no tree from which to take --rows")
        if self.workers < 0:
            raise UsageError(f"workers must be positive, not {self.workers}")
        if self.segment_only and self.views.added:
            raise UsageError(
                f"--segment-only builds no tree from which to take {self.views.added[0]}"
            )

    def identity(self) -> dict[str, Any]:
        """The settings that change the output, apart from the model.

        One that an earlier release lacked is None at its default, as it is in that one's manifests.
        """
        return {
            "to": self.to,
            "from": self.reader.format,
            "keep_edus": self.keep_edus,
            "segment_only": self.segment_only,
            "any_language": self.runtime.any_language,
            "corpus": self.runtime.corpus or None,
            "encoding": self.reader.encoding or None,
            **asdict(self.reader.columns),
            **asdict(self.views),
            "marker": self.views.marker or None,
            "min_confidence": self.views.min_confidence or None,
            "rows": self.rows or None,
            "chunk_tokenizer": self.views.chunk_tokenizer or None,
            "chunk_overlap": self.views.chunk_overlap or None,
        }


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """Which articles go into a corpus."""

    articles: int = setting(0, "sample this many articles (default: all)")
    seed: int = setting(0, "the sample's seed")
    min_words: int = setting(50, "leave out articles with less prose than this")

    def __post_init__(self) -> None:
        if self.articles < 0:
            raise UsageError(f"articles must be positive, not {self.articles}")
