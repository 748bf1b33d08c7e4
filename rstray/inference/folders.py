"""Writing a model folder so that it appears whole, and replaces nothing but a model."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rstray.core.errors import UsageError
from rstray.inference.manifest import MANIFEST, Manifest


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """A draft folder that takes the place of `folder` only when it is complete.

    Nothing but a model's own files is ever replaced.
    """
    folder = folder.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        own = {MANIFEST, *Manifest.read(folder).checksums} if (folder / MANIFEST).exists() else ()
        if not own or any(path.name not in own for path in folder.iterdir()):
            raise UsageError(f"{folder} holds files that are not a model's: choose a new folder")
    draft, old = (folder.with_name(f".{folder.name}.{state}") for state in ("draft", "old"))
    try:
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        yield draft
        if folder.exists():
            folder.rename(old)
        draft.rename(folder)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
