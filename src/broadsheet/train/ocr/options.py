"""The options of `broadsheet train ocr`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from broadsheet.execution.pool import count_cores
from broadsheet.ocr.language_files import TRAINEDDATA_SUFFIX

CHECKPOINT_SUFFIX = ".checkpoint"


@dataclass(frozen=True, kw_only=True)
class OcrTrainingOptions:
    """`output_path` is a `.traineddata` file, or a directory for one.

    `base` is "auto", a language code, a `.traineddata` path, "none" or a VGSL spec. `learning_rate` is the peak rate;
    None selects the default for `base`.
    """

    output_path: Path
    input_paths: Sequence[Path]
    base: str
    step_count: int
    text_paths: Sequence[Path]
    font_paths: Sequence[Path]
    word_list_paths: Sequence[Path]
    extend_alphabet: bool
    self_train: bool
    validation_fraction: float
    learning_rate: float | None
    seed: int
    device: str
    jobs: int | None

    @property
    def model_path(self) -> Path:
        if self.output_path.suffix == TRAINEDDATA_SUFFIX:
            return self.output_path
        return self.output_path / f"model{TRAINEDDATA_SUFFIX}"

    @property
    def checkpoint_path(self) -> Path:
        return self.model_path.with_suffix(CHECKPOINT_SUFFIX)

    @property
    def thread_count(self) -> int:
        return count_cores(self.jobs)
