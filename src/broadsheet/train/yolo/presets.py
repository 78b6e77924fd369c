"""Define the hyperparameter presets for training YOLO models."""

from dataclasses import dataclass
from typing import Any, NamedTuple, override


class ModelScale(NamedTuple):
    """The size of a model, as the backends' model definition files state it."""

    letter: str
    depth_multiple: float
    width_multiple: float
    max_channels: int


@dataclass(frozen=True)
class YoloPreset:
    """A run lasts `steps` steps, or `epochs` epochs if `steps` is 0. `image_size` is the longer side, in pixels.

    An epoch repeats pages until it has `min_epoch_pages` of them, and `real_pages_per_synthetic` real pages for every
    synthetic one. `trainer_arguments` override the defaults of the backend's trainer.
    """

    scales_by_architecture: dict[str, ModelScale]
    image_size: int
    batch_size: int
    trainer_arguments: dict[str, Any]
    steps: int = 0
    epochs: int = 0
    min_epoch_pages: int = 1
    real_pages_per_synthetic: int = 0

    @override
    def __repr__(self) -> str:
        """Return the text that a run's fingerprint hashes. Any change to it invalidates users' checkpoints."""
        scales = {architecture: tuple(scale) for architecture, scale in self.scales_by_architecture.items()}
        return (
            f"Preset(scales={scales}, size={self.image_size}, batch={self.batch_size}, "
            f"arguments={self.trainer_arguments}, steps={self.steps}, epochs={self.epochs}, "
            f"least_epoch={self.min_epoch_pages}, real_per_synthetic={self.real_pages_per_synthetic})"
        )


YOLO_PRESETS = {
    "cpu": YoloPreset(
        {"yolo11": ModelScale("n", 0.5, 0.25, 1024), "doclayout-yolo": ModelScale("n", 0.17, 0.25, 768)},
        image_size=640,
        batch_size=2,
        # The run is short, so it has no gradient accumulation, a brief warmup and little augmentation.
        trainer_arguments={
            "optimizer": "MuSGD",
            "lr0": 0.01,
            "momentum": 0.9,
            "nbs": 2,
            "warmup_epochs": 0.2,
            "warmup_bias_lr": 0.0,
            "close_mosaic": 0,
            "scale": 0.2,
            "translate": 0.05,
            "fliplr": 0.0,
            "hsv_h": 0.0,
            "hsv_s": 0.0,
            "hsv_v": 0.2,
        },
        steps=2800,
        min_epoch_pages=280,
        real_pages_per_synthetic=1,
    ),
    "paper": YoloPreset(
        {"yolo11": ModelScale("x", 1.0, 1.5, 512), "doclayout-yolo": ModelScale("m", 0.67, 0.75, 768)},
        image_size=1560,
        batch_size=16,
        trainer_arguments={"dropout": 0.1},
        epochs=100,
    ),
}
