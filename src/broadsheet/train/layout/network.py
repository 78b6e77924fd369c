"""Define the layout network, a small U-Net, and its losses.

The attribute names of the modules (`down`, `narrow`, `up`, `head`, `body`) must not change: they name the weights in
users' checkpoints and ONNX files.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from broadsheet.layout.network import channels

LEVEL_WIDTHS = 32, 48, 64, 96, 96
"""The channel counts at strides 4 to 64. High-resolution levels are narrow, because they dominate the run time."""
LEVEL_DILATIONS = (1,), (1,), (1, 2), (1, 2), (1, 2)
"""The dilation of each residual block of each encoder level."""


def _build_convolution_block(in_channels: int, out_channels: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(in_channels, out_channels, 3, stride, padding=dilation, dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))


class _ResidualBlock(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.body = _build_convolution_block(width, width, dilation=dilation)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.body(features)


class LayoutNetwork(nn.Module):
    """Maps an image of shape (batch, 1, height, width) to CHANNEL_COUNT channels with one value per cell."""

    def __init__(self) -> None:
        super().__init__()
        # The pixels of each cell become channels, which is much faster on a CPU than convolving a single channel.
        input_widths = channels.CELL_SIZE**2, *LEVEL_WIDTHS[:-1]
        self.down = nn.ModuleList()
        for level, width in enumerate(LEVEL_WIDTHS):
            first_block = _build_convolution_block(input_widths[level], width, stride=2 if level else 1)
            residual_blocks = [_ResidualBlock(width, dilation) for dilation in LEVEL_DILATIONS[level]]
            self.down.append(nn.Sequential(first_block, *residual_blocks))
        self.narrow = nn.ModuleList(nn.Conv2d(deeper_width, width, 1) for width, deeper_width in pairwise(LEVEL_WIDTHS))
        self.up = nn.ModuleList(_ResidualBlock(width) for width in LEVEL_WIDTHS[:-1])
        self.head = nn.Conv2d(LEVEL_WIDTHS[0], channels.CHANNEL_COUNT, 1)

    def forward(self, image: Tensor) -> Tensor:
        features = functional.pixel_unshuffle(image, channels.CELL_SIZE).contiguous(memory_format=torch.channels_last)
        skip_features = []
        for encoder_level in self.down:
            features = encoder_level(features)
            skip_features.append(features)
        for level in reversed(range(len(self.up))):
            upsampled = functional.interpolate(self.narrow[level](features), scale_factor=2.0)
            features = self.up[level](skip_features[level] + upsampled)
        return self.head(features)


def compute_losses(output: Tensor, targets: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the weighted loss of each group of channels. `targets` is a batch from `sample_training_crop`."""

    def compute_binary_loss(name: str, logits: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(logits, targets[name], targets[f"{name}_weight"])

    group_boundaries = (
        0,
        channels.REGION_START_CHANNEL,
        channels.ASCENT_CHANNEL,
        channels.HORIZONTAL_SEPARATOR_CHANNEL,
        channels.ZONE_CHANNEL,
        channels.KIND_CHANNELS.start,
        channels.CHANNEL_COUNT,
    )
    group_sizes = [end - start for start, end in pairwise(group_boundaries)]
    # One split is cheaper than slicing, because the gradient of each slice is as large as the full output.
    line_mask, region_starts, line_sizes, separators, zone, kinds = torch.split(output, group_sizes, dim=1)
    # A label may allow several kinds, so the loss applies to the sum of their probabilities.
    allowed_probability = (kinds.softmax(dim=1) * targets["allowed"]).sum(dim=1)
    return {
        "core": 3 * compute_binary_loss("core", line_mask),
        "starts": 10 * compute_binary_loss("starts", region_starts.squeeze(1)),
        "sizes": 2 * ((line_sizes - targets["sizes"]).abs() * targets["sizes_weight"]).mean(),
        "rules": 4 * compute_binary_loss("rules", separators),
        "zone": 0.2 * compute_binary_loss("zone", zone.squeeze(1)),
        "kind": -0.3 * ((allowed_probability + 1e-6).log() * targets["kind_weight"]).mean(),
    }
