"""Define the networks of pix2pix, small enough to train on a CPU: a U-Net generator and a patch discriminator.

The attribute names of the modules, including `colours`, must not change: they name the weights in users' checkpoints.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from broadsheet.train.pix2pix.masks import MASK_VALUE_COUNT

LEVEL_WIDTHS = 16, 48, 64, 64
"""The channel counts of both networks at strides 2 to 16."""
EMBEDDING_SIZE = 3
LEAKY_RELU_SLOPE = 0.2
SCORED_LEVEL_COUNT = 2
"""The discriminator scores patches of two sizes: that of letters, and that of words in headlines."""


def _build_convolution_block(in_channels: int, out_channels: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(in_channels, out_channels, kernel_size=2 + stride, stride=stride, padding=1, bias=False)
    # Instance normalization would give each quadrant of a page a different intensity.
    return nn.Sequential(convolution, nn.BatchNorm2d(out_channels), nn.LeakyReLU(LEAKY_RELU_SLOPE, inplace=True))


class _MaskEmbedding(nn.Module):
    """Concatenates a learned embedding of the mask's values with one more channel."""

    def __init__(self) -> None:
        super().__init__()
        self.colours = nn.Parameter(torch.randn(MASK_VALUE_COUNT, EMBEDDING_SIZE))

    def forward(self, mask: Tensor, channel: Tensor) -> Tensor:
        return torch.cat([functional.embedding(mask, self.colours), channel[..., None]], dim=-1).permute(0, 3, 1, 2)


class Generator(nn.Module):
    """Maps a mask and noise to a foreground image with values from 0 to 1. All have shape (batch, height, width)."""

    def __init__(self) -> None:
        super().__init__()
        self.condition = _MaskEmbedding()
        self.down = nn.ModuleList(
            _build_convolution_block(in_channels, out_channels, stride=2)
            for in_channels, out_channels in pairwise((EMBEDDING_SIZE + 1, *LEVEL_WIDTHS))
        )
        # Upsampling is by pixel shuffle, which turns 4 channels into 2x2 pixels.
        self.narrow = nn.ModuleList(
            nn.Conv2d(deeper_width, 4 * width, 1) for width, deeper_width in pairwise(LEVEL_WIDTHS)
        )
        self.up = nn.ModuleList(_build_convolution_block(width, width) for width in LEVEL_WIDTHS[:-1])
        self.head = nn.Conv2d(LEVEL_WIDTHS[0], 4, 3, padding=1)

    def forward(self, mask: Tensor, noise: Tensor) -> Tensor:
        features = self.condition(mask, noise)
        skip_features = []
        for encoder_level in self.down:
            features = encoder_level(features)
            skip_features.append(features)
        for level in reversed(range(len(self.up))):
            upsampled = functional.pixel_shuffle(self.narrow[level](features), 2)
            features = self.up[level](skip_features[level] + upsampled)
        logits = functional.pixel_shuffle(self.head(features), 2)[:, 0].float()
        return (logits - 2).sigmoid()


class Discriminator(nn.Module):
    """Maps a mask and a foreground image to scores of shape (batch, patches): 1 for real and 0 for generated."""

    def __init__(self) -> None:
        super().__init__()
        self.condition = _MaskEmbedding()
        self.stages = nn.ModuleList(
            nn.Conv2d(in_channels, out_channels, 4, stride=2, padding=1)
            for in_channels, out_channels in pairwise((EMBEDDING_SIZE + 1, *LEVEL_WIDTHS))
        )
        self.heads = nn.ModuleList(nn.Conv2d(width, 1, 3, padding=1) for width in LEVEL_WIDTHS[-SCORED_LEVEL_COUNT:])

    def forward(self, mask: Tensor, foreground: Tensor) -> Tensor:
        features = self.condition(mask, 6 * foreground - 1)
        level_features = []
        for stage in self.stages:
            features = functional.leaky_relu(stage(features), LEAKY_RELU_SLOPE)
            level_features.append(features)
        scored_levels = level_features[-SCORED_LEVEL_COUNT:]
        scores = [head(level).flatten(1) for head, level in zip(self.heads, scored_levels, strict=True)]
        return torch.cat(scores, dim=1).float()
