"""Everything above the encoder: EDU vectors, the document BiLSTM and the span scorers."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Counts share an embedding from one of these bounds to the next.
_BUCKET_BOUNDS = (1, 2, 3, 4, 5, 7, 10, 15, 23, 36, 60)


def prefix_sums(rows: Tensor) -> Tensor:
    """Row `i` is the sum of the first `i` rows, so any span's mean costs one subtraction."""
    return torch.cat([torch.zeros_like(rows[:1]), rows]).cumsum(0)


class CountEmbedding(nn.Module):
    """The sum of one bucketed embedding for each of `slots` counts."""

    buckets: Tensor
    offsets: Tensor

    def __init__(self, slots: int, width: int) -> None:
        super().__init__()
        size = len(_BUCKET_BOUNDS) + 1
        counts = torch.arange(_BUCKET_BOUNDS[-1] + 1)
        buckets = torch.bucketize(counts, torch.tensor(_BUCKET_BOUNDS), right=True)
        self.register_buffer("buckets", buckets, persistent=False)
        self.register_buffer("offsets", torch.arange(slots) * size, persistent=False)
        self.weight = nn.Parameter(torch.randn(slots * size, width) * 0.1)

    def forward(self, counts: Tensor) -> Tensor:  # [rows, slots] -> [rows, width]
        buckets = F.embedding(counts.clamp(max=_BUCKET_BOUNDS[-1]), self.buckets[:, None])[..., 0]
        return F.embedding(buckets + self.offsets, self.weight).sum(1)


class EduPooler(nn.Module):
    """An EDU is its first, last and mean token, and its length."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = nn.Linear(3 * width, width)
        self.length = CountEmbedding(1, width)

    def forward(self, tokens: Tensor, ranges: Tensor) -> Tensor:  # [T, W], [E, 2] -> [E, W]
        first, last = ranges[:, 0], ranges[:, 1]
        sums, length = prefix_sums(tokens), (last + 1 - first)[:, None]
        mean = (F.embedding(last + 1, sums) - F.embedding(first, sums)) / length
        parts = torch.cat([F.embedding(ranges, tokens).flatten(1), mean], 1)
        return F.layer_norm(self.mix(parts) + self.length(length), tokens.shape[1:])


class Context(nn.Module):
    """The BiLSTM over a document's EDUs, with paragraph features (Yu et al. 2022, equation 5)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.openings = CountEmbedding(4, width)
        self.lstm = nn.LSTM(width, width // 2, num_layers=2, bidirectional=True)
        self.dropout = nn.Dropout()

    def forward(self, edus: Tensor, counts: Tensor) -> Tensor:  # [E, W], [E + 1, 3] -> [E, W]
        opens = counts[1:, 1:] - counts[:-1, 1:]
        closes = torch.cat([opens[1:], opens[:1]])  # the first EDU always opens, the last closes
        edus = self.dropout(edus) + 3 * self.openings(torch.cat([opens, closes], 1))
        states: Tensor = self.dropout(edus + 2 * self.lstm(edus[:, None])[0][:, 0])
        return states


class SpanScorer(nn.Module):
    """Scores runs of adjacent spans, each run given by its `edges` EDU boundaries.

    Four edges are s3, s2 and s1 with q1 beyond them (Yu et al. 2022, equation 6); three are a
    node's two children. Departure: beside each span's mean, an MLP sees the EDUs on both sides of
    each edge, the spans' sizes, and the product of the last two spans. Its first layer is linear
    in the EDUs, so `tables` applies it once a document and a decoder step only adds up rows.
    """

    slots: Tensor

    def __init__(self, edges: int, width: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.edges, self.hidden = edges, hidden
        self.register_buffer("slots", torch.arange(edges), persistent=False)
        self.sides = nn.Linear(2 * width, edges * hidden)
        self.means = nn.Linear(width, (edges - 1) * hidden, bias=False)
        self.sizes = CountEmbedding(3 * (edges - 1), hidden)
        self.dropout = nn.Dropout()
        self.output = nn.Linear(hidden, outputs)

    def tables(self, edus: Tensor) -> tuple[Tensor, Tensor]:
        """One row for each EDU boundary and each place that it can take in a run."""
        blank = torch.zeros_like(edus[:1])
        sides = self.sides(torch.cat([torch.cat([blank, edus]), torch.cat([edus, blank])], 1))
        sums = prefix_sums(self.means(edus))
        return sides.reshape(-1, self.hidden), sums.reshape(-1, self.hidden)

    def forward(self, sides: Tensor, sums: Tensor, counts: Tensor, runs: Tensor) -> Tensor:
        """`runs` is `[R, edges]`; the result is `[R, outputs]`."""
        marks = F.embedding(runs, counts)
        sizes = marks[:, 1:] - marks[:, :-1]  # [R, spans, 3]
        rows = runs * (self.edges - 1)
        totals = F.embedding(rows[:, 1:] + self.slots[:-1], sums) - F.embedding(
            rows[:, :-1] + self.slots[:-1], sums
        )
        means = totals / sizes[:, :, :1].clamp(min=1)
        beside = F.embedding(runs * self.edges + self.slots, sides)
        scores: Tensor = self.output(self.dropout(self.mix(beside, means, sizes)))
        return scores

    def mix(self, sides: Tensor, means: Tensor, sizes: Tensor) -> Tensor:
        product = means[:, -1] * means[:, -2]
        return F.gelu(0.5 * (sides.sum(1) + means.sum(1) + product + self.sizes(sizes.flatten(1))))

    def score(self, edus: Tensor, counts: Tensor, runs: Tensor) -> Tensor:
        return self.forward(*self.tables(edus), counts, runs)


class LinearScorer(SpanScorer):
    """Equation 6 as it stands: linear in the spans' means and in the EDU that follows them."""

    def tables(self, edus: Tensor) -> tuple[Tensor, Tensor]:
        following = F.pad(edus, (edus.shape[1], 0, 0, 1))
        sums = prefix_sums(self.means(edus))
        return self.sides(following).reshape(-1, self.hidden), sums.reshape(-1, self.hidden)

    def mix(self, sides: Tensor, means: Tensor, sizes: Tensor) -> Tensor:
        return 0.5 * (sides[:, -1] + means.sum(1))


class Heads(nn.Module):
    """From EDU vectors to decisions. It does not depend on the encoder, so a student can take
    over its teacher's."""

    def __init__(self, width: int, label_count: int, *, linear: bool) -> None:
        super().__init__()
        self.context = Context(width)
        scorer = LinearScorer if linear else SpanScorer
        self.move = scorer(4, width, width, 1)  # the log-odds of reduce against shift
        self.label = scorer(3, width, width * 3 // 2, label_count)
        self.split = SpanScorer(3, width, width // 2, 1)  # top-down: how good a span's split is
