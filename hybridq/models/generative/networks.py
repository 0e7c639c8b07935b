"""The GAN's two convolutional networks. Pictures are in [-1, 1] here.

Both keep their activations channels-last throughout, which spares the CPU every transposition.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


def _halvings(shape: Sequence[int]) -> int:
    """How often a picture's longer side is halved to reach 8 or less; at least once."""
    return max(1, math.ceil(math.log2(max(shape[1:]) / 8)))


class Generator(nn.Module):
    """A code goes through dense layers, and then is doubled in size until it is a picture."""

    def __init__(self, size: int, shape: Sequence[int], width: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.shape, doublings = tuple(shape), _halvings(shape)
        self.start = [math.ceil(side / 2**doublings) for side in shape[1:]]
        widths = [width * min(2**level, 4) for level in reversed(range(doublings))]
        # Each value of the first small picture is normalised apart. With one norm for a channel,
        # a pattern common to all codes outgrows the rest, and the samples collapse to one.
        self.dense = nn.Sequential()
        for before, after in pairwise([size, *hidden, widths[0] * math.prod(self.start)]):
            linear = nn.Linear(before, after, bias=False)
            self.dense.extend([linear, nn.BatchNorm1d(after), nn.ReLU(inplace=True)])
        self.grow = nn.Sequential()
        for before, after in pairwise(widths):
            doubling = nn.ConvTranspose2d(before, after, 4, 2, 1, bias=False)
            self.grow.extend([doubling, nn.BatchNorm2d(after), nn.ReLU(inplace=True)])
        self.paint = nn.ConvTranspose2d(width, shape[0], 4, 2, 1)
        nn.init.normal_(self.paint.weight, std=0.03)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.no_grad()
    def start_near(self, pictures: Tensor) -> None:
        """Start at the data's mean colour, so that brightness alone gives no fake away."""
        assert self.paint.bias is not None
        self.paint.bias.copy_(pictures.mean((0, 2, 3)).clamp(-0.9, 0.9).atanh())

    def forward(self, codes: Tensor) -> Tensor:
        small = self.dense(codes).unflatten(1, (*self.start, -1)).permute(0, 3, 1, 2)
        pictures = self.paint(self.grow(small))[..., : self.shape[1], : self.shape[2]]
        return pictures.to(codes.dtype).tanh()


class Discriminator(nn.Module):
    """Gives each picture a logit that it is real, and a latent layer of ``size`` values.

    It also sees the batch as a whole, which exposes a generator that repeats itself: through batch
    ``norm`` after the inner convolutions, or through the ``spread`` of the last features.
    """

    def __init__(self, size: int, shape: Sequence[int], width: int, statistics: str) -> None:
        super().__init__()
        self.spread, levels = statistics == "spread", _halvings(shape) + 1
        widths = [shape[0], width, *[2 * width] * (levels - 1)]
        self.shrink = nn.Sequential()
        for level, (before, after) in enumerate(pairwise(widths), 1):
            halving = nn.Conv2d(before, after, 3 if level == levels else 4, 2, 1)
            # No running statistics, which would be those of real and fake pictures mixed.
            norms = [nn.BatchNorm2d(after, track_running_stats=False)]
            norms = norms if level > 1 and not self.spread else []
            self.shrink.extend([halving, *norms, nn.LeakyReLU(0.2, inplace=True)])
        area = math.prod(math.ceil((side >> (levels - 1)) / 2) for side in shape[1:])
        self.dense = nn.Sequential(nn.Linear(area * widths[-1], 128), nn.LeakyReLU(0.2))
        for layer in (*self.shrink, self.dense[0]):
            if isinstance(layer, nn.Conv2d | nn.Linear):  # torch's default shrinks the signal
                nn.init.kaiming_normal_(layer.weight, 0.2)
                nn.init.zeros_(layer.get_parameter("bias"))
        self.latent = nn.Linear(128, size)
        self.verdict = nn.Linear(2 * 128 if self.spread else 128, 1)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.dense(self.shrink(pictures).permute(0, 2, 3, 1).flatten(1))
        hidden = hidden.to(pictures.dtype)
        logits = self.verdict(torch.cat([hidden, _spread(hidden)], 1) if self.spread else hidden)
        return logits[:, 0].to(pictures.dtype), self.latent(hidden).to(pictures.dtype)


def _spread(rows: Tensor) -> Tensor:
    """For each row, the standard deviations in its group of four."""
    groups = rows.unflatten(0, (math.gcd(len(rows), 4), -1))
    return ((groups - groups.mean(0)).square().mean(0) + 1e-4).sqrt().repeat(len(groups), 1)
