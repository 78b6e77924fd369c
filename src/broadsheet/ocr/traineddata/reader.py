"""Load a Tesseract .traineddata file: an archive of numbered components."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from broadsheet import limits
from broadsheet.errors import wrap_input_errors
from broadsheet.ocr.calibration import Calibration, parse_calibration
from broadsheet.ocr.traineddata.binary_reader import BinaryReader
from broadsheet.ocr.traineddata.charset import Charset
from broadsheet.ocr.traineddata.dawg import WordList
from broadsheet.ocr.traineddata.network import Network, parse_network
from broadsheet.ocr.traineddata.shape_inference import validate_shapes

NETWORK_COMPONENT = 17
PUNCTUATION_DAWG_COMPONENT = 18
WORD_DAWG_COMPONENT = 19
NUMBER_DAWG_COMPONENT = 20
UNICHARSET_COMPONENT = 21
RECODER_COMPONENT = 22
VERSION_COMPONENT = 23
MAX_COMPONENT_COUNT = 1000


@dataclass(frozen=True)
class TrainedData:
    """A parsed language file. `components` holds the raw bytes of each component, by number."""

    path: Path
    sha256: str
    components: dict[int, bytes]
    network: Network
    charset: Charset
    words: WordList | None
    calibration: Calibration


def load_traineddata(path: Path) -> TrainedData:
    """Raise InputError if the file is unreadable, corrupt or over a limit."""
    with wrap_input_errors(path, "not a usable language file"):
        limits.MODEL_MEGABYTES.check(path.stat().st_size / 1e6)
        return parse_traineddata(path, path.read_bytes())


def parse_traineddata(path: Path, data: bytes) -> TrainedData:
    """Raise ValueError if `data` is corrupt. `path` is recorded but not opened."""
    components = _split_components(data)
    if NETWORK_COMPONENT not in components or UNICHARSET_COMPONENT not in components:
        raise ValueError("it contains no LSTM model")
    network = parse_network(components[NETWORK_COMPONENT])
    validate_shapes(network)
    return TrainedData(
        path=path,
        sha256=hashlib.sha256(data).hexdigest(),
        components=components,
        network=network,
        charset=Charset(components[UNICHARSET_COMPONENT], components.get(RECODER_COMPONENT), network.root.outputs),
        words=WordList(components[WORD_DAWG_COMPONENT]) if WORD_DAWG_COMPONENT in components else None,
        calibration=parse_calibration(components.get(VERSION_COMPONENT, b"").decode("latin-1")),
    )


def _split_components(data: bytes) -> dict[int, bytes]:
    """The file starts with a table of offsets, in which an absent component has a negative offset."""
    reader = BinaryReader(data)
    component_count = reader.read_integer()
    if not 0 < component_count <= MAX_COMPONENT_COUNT:
        raise ValueError(f"it has no .traineddata header: its component count is {component_count}")
    offsets = reader.read_array("<i8", component_count).tolist()
    starts = {component: offset for component, offset in enumerate(offsets) if offset >= 0}
    ends = [*list(starts.values())[1:], len(data)]
    if max(ends) > len(data):
        raise ValueError(f"it is truncated: a component starts at offset {max(ends)} of {len(data)} bytes")
    if ends != sorted(ends):
        raise ValueError("its component offsets are not in ascending order")
    return {component: data[start:end] for (component, start), end in zip(starts.items(), ends, strict=False)}
