"""Which model to run, and how."""

from dataclasses import dataclass

from rstray.core.errors import UsageError
from rstray.settings import setting


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """The arguments of `rstray.load`, in a form that travels to workers."""

    model: str = setting(
        "fast", "fast, accurate, multilingual, auto, a folder, an s3:// URI or a hub name"
    )
    device: str = setting("auto", "auto, cpu or cuda")
    threads: int = setting(0, "threads of each process (default: all cores; 1 in a Ray worker)")
    any_language: bool = setting(False, "do not refuse text in a language that the model lacks")
    corpus: str = setting("", "keep to the EDUs and relations of this one of the model's corpora")

    def __post_init__(self) -> None:
        if self.threads < 0:
            raise UsageError(f"threads must be positive, not {self.threads}")
