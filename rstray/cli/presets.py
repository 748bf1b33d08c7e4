"""Named sets of options for the training commands. An option that is given wins over them."""

from typing import Any

Options = dict[str, Any]

# Where a command's defaults are not the settings' own, which suit a parser.
_PRETRAINING = {"epochs": 1.0, "encoder_lr": 3e-5, "dropout": 0.1}
DEFAULTS: dict[str, Options] = {
    "nep": _PRETRAINING,
    "dmp": _PRETRAINING,
    "segmenter": {
        "encoder": "FacebookAI/xlm-roberta-base",
        "lora_rank": 16,
        "encoder_lr": 1e-3,
        "epochs": 4.0,
        "dropout": 0.1,
    },
    # Its layers are "the encoder", and it reads a whole document at once.
    "bilstm": {"encoder_lr": 3e-3, "head_lr": 2e-3, "epochs": 15.0, "window": 4096, "width": 100},
}

_XLNET = {"encoder": "xlnet/xlnet-base-cased", "window": 4096, "width": 200}
_MINILM = {"encoder": "sentence-transformers/all-MiniLM-L6-v2"}

# Each preset lists the pipeline's stages in order.
PRESETS: dict[str, dict[str, Options]] = {
    # Yu et al. 2022, sections 4.1 and 4.2.
    "paper": {
        "segmenter": {"encoder": "google-bert/bert-base-cased", "rst_dt": True},
        "corpus": {"articles": 120_000},
        "nep": _XLNET
        | {"articles": 30_000, "pairs": 50, "encoder_lr": 5e-6, "head_lr": 1e-3, "epochs": 10.0},
        "dmp": _XLNET | {"articles": 120_000, "encoder_lr": 1e-6, "head_lr": 1e-4, "epochs": 10.0},
        "parser": _XLNET
        | {"encoder_lr": 2e-5, "head_lr": 1e-3, "epochs": 20.0, "dropout": 0.25}
        | {"linear_heads": True, "detours": 0, "samples": 1, "rst_dt": True},
    },
    # The same stages at a size for two cores.
    "smoke": {
        "corpus": {"articles": 40},
        "nep": _MINILM | {"articles": 12, "epochs": 0.5},
        "dmp": _MINILM | {"epochs": 0.5},
        "parser": _MINILM | {"epochs": 2.0, "encoder_lr": 3e-4, "head_lr": 1.5e-3, "detours": 2},
    },
}
