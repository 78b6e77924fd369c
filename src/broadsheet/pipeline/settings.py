"""Validate the choice of methods and models, once for a whole run."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from broadsheet import defaults
from broadsheet.engines.registry import validate_engine_name
from broadsheet.errors import check_choice
from broadsheet.layout.network.detector import NetworkLayoutDetector
from broadsheet.layout.network.segmenter import BUNDLED_LAYOUT_MODEL
from broadsheet.layout.rlsa.detector import RlsaLayoutDetector
from broadsheet.layout.yolo.config import YoloConfig, read_onnx_metadata
from broadsheet.ocr.language_files import find_language_files
from broadsheet.protocols import LayoutDetector
from broadsheet.reading_order.ordering.registry import resolve_order
from broadsheet.utils.fingerprints import hash_values, replace_paths_with_hashes
from broadsheet.utils.onnx_session import PROVIDERS_BY_DEVICE
from broadsheet.version import __version__

LAYOUT_DETECTORS: dict[str, Callable[[Path, int, str], LayoutDetector]] = {
    "network": NetworkLayoutDetector,
    "rlsa": RlsaLayoutDetector,
    "yolo": NetworkLayoutDetector,  # finds the lines inside the YOLO models' regions
}


@dataclass(frozen=True)
class PipelineSettings:
    """The methods and model files with which pages are processed.

    `fingerprint` covers Broadsheet's version, the methods and the models' content. It leaves out the models' paths
    and `device`, so a run can resume after the models have moved, or without the GPU on which it began.
    """

    lang: str
    layout: str
    engine: str
    order: str
    language_files: tuple[Path, ...]
    layout_model: Path
    yolo_config: YoloConfig | None
    device: str
    fingerprint: str

    @classmethod
    def resolve(
        cls, lang: str, layout: str, engine: str, order: str, device: str = defaults.DEVICE
    ) -> PipelineSettings:
        """Validate the values of the options, and download any language file that is missing."""
        layout, layout_model, yolo_config = _resolve_layout(layout)
        validate_engine_name(engine)
        check_choice("device", device, PROVIDERS_BY_DEVICE)
        choices = lang, layout, engine, resolve_order(order), find_language_files(lang), layout_model, yolo_config
        return cls(*choices, device, hash_values(__version__, replace_paths_with_hashes(choices)))


class _LayoutChoice(NamedTuple):
    method: str
    network_model: Path = BUNDLED_LAYOUT_MODEL
    yolo_config: YoloConfig | None = None


def _resolve_layout(layout: str) -> _LayoutChoice:
    method, _, yolo_files = layout.partition(":")
    if method == "yolo":
        return _LayoutChoice(method, yolo_config=YoloConfig.parse(yolo_files))
    if layout.lower().endswith((".onnx", ".pt")):
        model_path = Path(layout).absolute()
        if "names" in read_onnx_metadata(model_path):  # only YOLO exports list their classes
            return _LayoutChoice("yolo", yolo_config=YoloConfig.parse(layout))
        return _LayoutChoice("network", model_path)
    check_choice("layout", layout, LAYOUT_DETECTORS)
    return _LayoutChoice(layout)
