"""Train the generator adversarially, on crops of real pages."""

from collections.abc import Sequence
from pathlib import Path
from typing import override

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from broadsheet.geometry import Array
from broadsheet.train.base_trainer import (
    StepTrainer,
    compute_fingerprint,
    enable_mixed_precision,
    export_network_to_onnx,
)
from broadsheet.train.pix2pix.masks import GENERATOR_SIZE_MULTIPLE, MaskImagePair
from broadsheet.train.pix2pix.networks import Discriminator, Generator
from broadsheet.train.progress import OpenProgress
from broadsheet.utils.paths import write_atomically

BATCH_SIZE = 8
CROP_SIZE_PIXELS = 128
KIND_BALANCED_CROP_PROBABILITY = 1 / 3
GENERATOR_LEARNING_RATE = 6e-4
DISCRIMINATOR_LEARNING_RATE = 2e-3
INTENSITY_LOSS_WEIGHT = 2
INTENSITY_CELL_PIXELS = 8
"""A mask does not locate individual letters, so the L1 loss compares cell means. A per-pixel loss would favor gray."""


def train_generator(
    pairs: Sequence[MaskImagePair], directory: Path, steps: int, seed: int, device: str, open_progress: OpenProgress
) -> Path:
    """Train a generator, or resume from the checkpoint in `directory`, and return the path of its ONNX file."""
    trainer = GeneratorTrainer(steps, seed, device)
    checkpoint = directory / "generator.pt"
    fingerprint = compute_fingerprint(seed, [pair.page.source.name for pair in pairs])
    trainer.load_checkpoint(checkpoint, fingerprint)
    trainer.run_steps_with_progress(pairs, checkpoint, fingerprint, open_progress)
    model_path = directory / "generator.onnx"
    write_atomically(model_path, trainer.export_onnx())
    return model_path


class GeneratorTrainer(StepTrainer):
    def __init__(self, steps: int, seed: int, device: str) -> None:
        super().__init__(steps, seed, device)
        self._generator = Generator()
        self._discriminator = Discriminator()
        networks = [self._generator, self._discriminator]
        self.network = torch.nn.ModuleList(networks).to(device)
        self.optimizers = [
            torch.optim.Adam(network.parameters(), betas=(0.5, 0.99), fused=True) for network in networks
        ]

    @override
    def train_on_batch(self, examples: Sequence[MaskImagePair], random: np.random.Generator) -> dict[str, Tensor]:
        pair_indices = random.integers(len(examples), size=BATCH_SIZE).tolist()
        crops = np.stack([_sample_crop(examples[index], random) for index in pair_indices], axis=1)
        mask, gray = torch.from_numpy(crops).to(self.device)
        mask = mask.long()
        real = 1 - gray / 255
        noise = torch.from_numpy(random.standard_normal(real.shape, np.float32)).to(self.device)
        with enable_mixed_precision(self.device):
            generated = self._generator(mask, noise)
            generated_scores = self._discriminator(mask, generated)
            real_scores = self._discriminator(mask, real)
        discriminator_loss = generated_scores.square().mean() + (real_scores - 1).square().mean()
        adversarial_loss = (generated_scores - 1).square().mean()
        intensity_loss = functional.avg_pool2d(generated - real, INTENSITY_CELL_PIXELS).abs().mean()
        # One forward pass of the discriminator serves both networks, which are then updated simultaneously.
        discriminator_loss.backward(inputs=list(self._discriminator.parameters()), retain_graph=True)
        generator_loss = adversarial_loss + INTENSITY_LOSS_WEIGHT * intensity_loss
        generator_loss.backward(inputs=list(self._generator.parameters()))
        decay_factor = min(1, 2 * (1 - self.step / self.total_steps))
        self.apply_gradients(decay_factor * GENERATOR_LEARNING_RATE, decay_factor * DISCRIMINATOR_LEARNING_RATE)
        return {"discriminator": discriminator_loss, "generator": adversarial_loss, "intensity": intensity_loss}

    def export_onnx(self) -> bytes:
        noise = torch.zeros(1, GENERATOR_SIZE_MULTIPLE, GENERATOR_SIZE_MULTIPLE)
        example_inputs = {"mask": noise.long(), "noise": noise}
        return export_network_to_onnx(self._generator, example_inputs, "ink", {1: "height", 2: "width"})


def _sample_crop(pair: MaskImagePair, random: np.random.Generator) -> Array:
    """Return a crop of the mask and of the image, with shape (2, CROP_SIZE_PIXELS, CROP_SIZE_PIXELS)."""
    page = pair.page
    center = random.integers(page.size)
    if page.regions and random.random() < KIND_BALANCED_CROP_PROBABILITY:
        # Most region kinds are rare, so the kind is sampled uniformly, and then a region of that kind.
        kinds = sorted({region.kind for region in page.regions})
        kind = kinds[random.integers(len(kinds))]
        boxes = [region.box for region in page.regions if region.kind == kind]
        box = boxes[random.integers(len(boxes))]
        center = random.integers((box.left, box.top), (box.right, box.bottom), endpoint=True)
    offsets = np.arange(-CROP_SIZE_PIXELS // 2, CROP_SIZE_PIXELS // 2)
    xs, ys = (offsets + center[:, None]).clip(0, np.array(page.size)[:, None] - 1)
    window = np.ix_(ys, xs)
    return np.stack([pair.mask[window], pair.image[window]])
