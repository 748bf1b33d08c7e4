"""The pretrained encoder under an adapter: finding its files, and making sure of them."""

from functools import partial
from pathlib import Path

from rstray import storage
from rstray.core.errors import ModelError
from rstray.inference.manifest import Base
from rstray.storage.hashing import checksum

CONFIG = "config.json"


def local_name(name: str) -> str:
    """A folder on S3 is fetched, without any checkpoint or subfolder that a run left in it."""
    if not storage.is_s3(name):
        return name
    files = [f for f in storage.find(name)[0] if "/" not in f.name and not f.name.endswith(".pt")]
    fill = partial(storage.download, name, [file.name for file in files])
    return str(storage.cached(repr(files).encode(), fill))


def pin(name: str) -> Base:
    """Describe an encoder that has just been loaded by this name."""
    if (folder := Path(local_name(name))).is_dir():
        return Base(checksums=_checksums(folder))
    import huggingface_hub

    snapshot = Path(huggingface_hub.hf_hub_download(name, CONFIG, local_files_only=True)).parent
    return Base(revision=snapshot.name, checksums=_checksums(snapshot))


def fetch(name: str, base: Base) -> Path:
    """The folder of a pinned encoder, which is downloaded if need be."""
    folder = _download(name, base) if base.revision else Path(local_name(name))
    if not folder.is_dir():
        raise ModelError(f"the model's base encoder, {name}, is missing")
    if _checksums(folder) != base.checksums:
        raise ModelError(
            f"{name} is not the encoder that the model was trained on: the checksums in {folder} "
            "differ; restore those files, or delete a downloaded copy"
        )
    return folder


def _download(name: str, base: Base) -> Path:
    import huggingface_hub

    try:
        paths = [
            huggingface_hub.hf_hub_download(name, file, revision=base.revision)
            for file in base.checksums
        ]
    except (OSError, ValueError, huggingface_hub.errors.EntryNotFoundError) as error:
        raise ModelError(
            f"cannot get {name}, the model's base encoder: on a machine that is online, run "
            f"`hf download {name} {' '.join(base.checksums)} --revision {base.revision}`, and copy "
            "the Hugging Face cache here"
        ) from error
    return Path(paths[0]).parent


def _checksums(folder: Path) -> dict[str, str]:
    """Of the files that transformers reads: it prefers safetensors."""
    weights = sorted(folder.glob("model*.safetensors*")) or sorted(folder.glob("pytorch_model*"))
    return {path.name: checksum(path) for path in [folder / CONFIG, *weights] if path.is_file()}
