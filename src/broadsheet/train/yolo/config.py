"""Validate the options that apply to training a YOLO detector."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from broadsheet.errors import check_choice
from broadsheet.model.class_aliases import CLASSES_BY_DETECTOR_ROLE
from broadsheet.train.layout.options import LayoutTrainingOptions
from broadsheet.train.yolo.backends import get_yolo_backend
from broadsheet.train.yolo.presets import YOLO_PRESETS, YoloPreset
from broadsheet.train.yolo.weights import load_yolo_weights


@dataclass(frozen=True)
class YoloTrainingConfig:
    """`role` is what the detector finds: regions, zones or separators. `base_path` is None to train from scratch."""

    preset: YoloPreset
    role: str
    base_path: Path | None

    @classmethod
    def from_options(cls, options: LayoutTrainingOptions) -> Self:
        """Apply the defaults, and check everything that does not depend on the training pages."""
        backend = get_yolo_backend(options.architecture)
        preset_name = options.preset_name or "cpu"
        role = options.detector_role or "regions"
        check_choice("--preset", preset_name, YOLO_PRESETS)
        check_choice("--detect", role, CLASSES_BY_DETECTOR_ROLE)
        backend.check_installed()
        base_path = None
        if options.base and options.base != "none":
            base_path = Path(options.base)
            load_yolo_weights(options.architecture, base_path)
        return cls(YOLO_PRESETS[preset_name], role, base_path)
