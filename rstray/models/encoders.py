"""Loading Hugging Face encoders, and putting LoRA adapters on them."""

import re
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from tokenizers import Regex, Tokenizer, models, pre_tokenizers
from torch import nn

from rstray.core.errors import ModelError, UsageError
from rstray.inference.base import local_name
from rstray.inference.int8 import LORA_SCALE
from rstray.inference.manifest import Architecture
from rstray.models import bilstm

# Chinese EDUs often end in these, which SentencePiece's vocabularies join to the next word.
_CHINESE_CLOSER = r"[的之。》](?=[\p{Han}(《])|[,;:!?](?=\p{Han})"


def load_tokenizer(name: str) -> Tokenizer:
    tokenizer: Tokenizer = _from_hub(transformers.AutoTokenizer, name).backend_tokenizer
    if isinstance(tokenizer.model, models.Unigram):
        split = pre_tokenizers.Split(Regex(_CHINESE_CLOSER), "merged_with_previous")
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([tokenizer.pre_tokenizer, split])
    return tokenizer


def mask_token_id(name: str) -> int:
    if (found := _from_hub(transformers.AutoTokenizer, name).mask_token_id) is None:
        raise UsageError(f"{name} has no mask token")
    return int(found)


def save_encoder(transformer: Any, origin: str, folder: Path) -> None:
    """An ordinary Hugging Face folder, with the tokenizer and settings of its `origin`."""
    weights = {name: w.cpu().contiguous() for name, w in transformer.state_dict().items()}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    for loader in (transformers.AutoConfig, transformers.AutoTokenizer):
        _from_hub(loader, origin).save_pretrained(folder)


def load_transformer(
    architecture: Architecture, folder: Path | None = None, *, empty: bool = False
) -> Any:
    """The encoder of that name or in `folder`, with an adapter if asked for.

    An `empty` one has the folder's shape, and no weights yet.
    """
    source = str(folder or architecture.encoder)
    bilstm.register()
    config = _from_hub(transformers.AutoConfig, source)
    for key, value in config.to_dict().items():
        if isinstance(value, float) and re.search(r"(attention|attn).*drop", key):
            setattr(config, key, 0.0)
    if architecture.encoder_layers:
        _keep_layers(config, architecture.encoder_layers)
    positions = getattr(config, "max_position_embeddings", -1)
    if empty:
        transformer = transformers.AutoModel.from_config(
            config, dtype=torch.float32, trust_remote_code=False
        )
    else:
        transformer = _from_hub(transformers.AutoModel, source, config=config, dtype=torch.float32)
    # RoBERTa's family counts positions from its padding index.
    positions -= getattr(getattr(transformer, "embeddings", None), "padding_idx", -1) + 1
    if 0 < positions < architecture.window:
        raise UsageError(f"{architecture.encoder} reads {positions} tokens at most: lower --window")
    if getattr(transformer, "pooler", None) is not None:
        transformer.pooler = None
    if architecture.lora_rank:
        _add_adapter(transformer, architecture)
    return transformer


def _keep_layers(config: Any, count: int) -> None:
    if not 0 < count <= config.num_hidden_layers:
        raise UsageError(f"encoder_layers must be from 1 to {config.num_hidden_layers}")
    config.num_hidden_layers = count
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:count]


def _add_adapter(transformer: Any, architecture: Architecture) -> None:
    import peft  # takes seconds to import

    layers = {
        name: int(found[1])
        for name, module in transformer.named_modules()
        if isinstance(module, nn.Linear) and (found := re.search(r"\.(\d+)\.", name))
    }
    if not layers:
        raise UsageError(f"{architecture.encoder} has no linear layers for LoRA to adapt")
    lowest = max(layers.values()) + 1 - architecture.lora_layers if architecture.lora_layers else 0
    rank = architecture.lora_rank
    targets = [name for name, layer in layers.items() if layer >= lowest]
    config = peft.LoraConfig(r=rank, lora_alpha=LORA_SCALE * rank, target_modules=targets)
    peft.inject_adapter_in_model(config, transformer)


def _from_hub(loader: Any, name: str, **options: Any) -> Any:
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # it lists the pretraining head that we leave out
    try:
        return loader.from_pretrained(local_name(name), trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise ModelError(f"cannot load the encoder {name}: {reason}") from error
    finally:
        transformers.logging.set_verbosity(verbosity)


def pick_device(name: str) -> torch.device:
    """`auto` is CUDA where there is a GPU, else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise UsageError(f"unknown device {name!r}: use auto, cpu, cuda or cuda:N")
    if name != "cpu" and not torch.cuda.is_available():
        raise UsageError("torch sees no CUDA device here: use --device cpu")
    return torch.device(name)


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))
