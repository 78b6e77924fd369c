"""Define the options of `broadsheet train layout`."""

from dataclasses import dataclass
from pathlib import Path

NETWORK_ARCHITECTURE = "network"
DEFAULT_NETWORK_STEPS = 3000


@dataclass(frozen=True, kw_only=True)
class LayoutTrainingOptions:
    """A field that is None takes the default of the architecture.

    `split` holds the train/val/test ratios, such as "80/10/10". `base` is "none", "bundled" or the path of a model.
    `preset_name` and `detector_role` apply only to the YOLO architectures.
    """

    data_directories: list[Path]
    output_directory: Path
    architecture: str
    steps: int | None
    base: str | None
    preset_name: str | None
    detector_role: str | None
    split: str
    seed: int
    device: str
    jobs: int | None

    @property
    def model_path(self) -> Path:
        return self.output_directory / "layout.onnx"

    @property
    def network_checkpoint_path(self) -> Path:
        return self.output_directory / "checkpoint.pt"

    @property
    def yolo_checkpoint_path(self) -> Path:
        return self.output_directory / "weights" / "last.pt"
