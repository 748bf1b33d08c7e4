"""The stacked BiLSTM of Braud et al. 2017, in the shape of a Hugging Face encoder."""

from collections.abc import Sequence

import tokenizers
import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from rstray.inference.tokens import tag_token

_UNKNOWN = "<unknown>"


class BilstmConfig(transformers.PreTrainedConfig):
    model_type = "rstray-bilstm"

    vocab_size: int = 1
    dimensions: int = 1
    hidden_size: int = 2  # of both directions together
    layers: int = 1
    noise: float = 0.0


class Bilstm(transformers.PreTrainedModel):
    config_class = BilstmConfig

    def __init__(self, config: BilstmConfig) -> None:
        super().__init__(config)
        self.words = nn.Embedding(config.vocab_size, config.dimensions)
        nn.init.normal_(self.words.weight, std=0.1)
        self.lstm = nn.LSTM(
            config.dimensions, config.hidden_size // 2, config.layers, bidirectional=True
        )

    def get_input_embeddings(self) -> nn.Module:
        return self.words

    def forward(self, inputs_embeds: Tensor, attention_mask: Tensor | None = None) -> tuple[Tensor]:
        inputs = inputs_embeds
        if self.training:
            inputs = inputs + self.config.noise * torch.randn_like(inputs)
        if attention_mask is None:
            return (self.lstm(inputs.transpose(0, 1))[0].transpose(0, 1),)
        # Row by row, so that no padding is read. On a CPU, packing is the slower way.
        rows = zip(inputs, attention_mask.sum(1).tolist(), strict=True)
        states = [self.lstm(row[:length, None])[0][:, 0] for row, length in rows]
        return (pad_sequence(states, batch_first=True),)


def word_tokenizer(words: Sequence[str] = (), tags: Sequence[str] = ()) -> Tokenizer:
    """Lower-case words, punctuation marks and single Han characters."""
    entries = dict.fromkeys([_UNKNOWN, *map(tag_token, tags), *words])
    vocabulary = {entry: index for index, entry in enumerate(entries)}
    tokenizer = Tokenizer(tokenizers.models.WordLevel(vocabulary, _UNKNOWN))
    tokenizer.normalizer = tokenizers.normalizers.BertNormalizer(strip_accents=False)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    return tokenizer


def register() -> None:
    """Let the Auto classes open a stored one."""
    transformers.AutoConfig.register(BilstmConfig.model_type, BilstmConfig, exist_ok=True)
    transformers.AutoModel.register(BilstmConfig, Bilstm, exist_ok=True)
