"""Parse the value of `--layout yolo:...`, and map each model's class names to Broadsheet's layout classes."""

import json
import re
from pathlib import Path
from typing import NamedTuple

import msgspec

from broadsheet.errors import InputError, UsageError, wrap_input_errors
from broadsheet.layout.yolo.inference import EXPORT_HINT, YoloMetadata
from broadsheet.model.class_aliases import CLASSES_BY_DETECTOR_ROLE, LAYOUT_CLASSES, find_class_by_alias
from broadsheet.utils.text_io import read_text

CLASS_MAP_VALUES = (*LAYOUT_CLASSES, "ignore")
"""The valid values in a class map. "ignore" belongs to no role, so its detections are discarded."""
MAX_LISTED_CLASS_NAMES = 5
MISSING_WEIGHTS_MESSAGE = (
    "--layout yolo needs weights in ONNX format, and Broadsheet includes none. Specify them: "
    "--layout yolo:regions.onnx or --layout yolo:regions.onnx,zones=zones.onnx,separators=separators.onnx\n"
    "To convert YOLO11 or DocLayout-YOLO weights: broadsheet train export WEIGHTS.pt\n"
    "To train a model: broadsheet train layout PAGES --arch yolo11 -o MODEL"
)


class YoloConfig(NamedTuple):
    """The model for each detector role, and `classes`, a JSON file that maps their class names to layout classes."""

    regions: Path | None = None
    zones: Path | None = None
    separators: Path | None = None
    classes: Path | None = None

    @classmethod
    def parse(cls, text: str) -> YoloConfig:
        """Parse a value such as `r.onnx,zones=z.onnx`, and validate every file. The default key is `regions`."""
        # Only a comma that precedes a known key is a delimiter, so file names can contain commas.
        _, *tokens = re.split(rf"(?:^|,)\s*({'|'.join(cls._fields)})=|^", text)
        paths = {}
        for key, file_name in zip(tokens[::2], tokens[1::2], strict=True):
            if file_name:
                paths[key or "regions"] = Path(file_name).expanduser().absolute()
        config = cls(**paths)
        if not config.models:
            raise UsageError(MISSING_WEIGHTS_MESSAGE)
        for role, path in config.models.items():
            config.resolve_classes(role, YoloMetadata.from_properties(path, read_onnx_metadata(path)))
        return config

    @property
    def models(self) -> dict[str, Path]:
        """The path of the model for each role that has one."""
        return {role: path for role in CLASSES_BY_DETECTOR_ROLE if (path := getattr(self, role))}

    def resolve_classes(self, role: str, metadata: YoloMetadata) -> dict[int, str]:
        """Return the layout class for each class id of the model for `role`.

        In a model for zones or separators, an unknown name is a zone or a separator. Raise `InputError` for any other
        unknown name, or if no class belongs to `role`.
        """
        class_map = self._read_class_map()
        role_classes = CLASSES_BY_DETECTOR_ROLE[role]
        default_class = None if role == "regions" else role_classes[0]
        classes_by_id = {}
        unknown_names = []
        for class_id, name in metadata.names.items():
            if layout_class := class_map.get(name) or find_class_by_alias(name) or default_class:
                classes_by_id[class_id] = layout_class
            else:
                unknown_names.append(name)
        if unknown_names:
            raise InputError(self.models[role], _format_unknown_classes(unknown_names))
        if set(classes_by_id.values()).isdisjoint(role_classes):
            names = ", ".join(metadata.names.values())
            usage = "--layout yolo:regions=A.onnx,zones=B.onnx,separators=C.onnx"
            raise InputError(self.models[role], f"it detects no {role}, only {names}. Specify each role: {usage}")
        return classes_by_id

    def _read_class_map(self) -> dict[str, str]:
        if not self.classes:
            return {}
        with wrap_input_errors(self.classes, 'not a JSON object such as {"Head": "title"}'):
            class_map = msgspec.json.decode(read_text(self.classes), type=dict[str, str])
        for value in class_map.values():
            if value not in CLASS_MAP_VALUES:
                raise InputError(self.classes, f"unknown class {value!r}: choose from {', '.join(CLASS_MAP_VALUES)}")
        return class_map


def read_onnx_metadata(path: Path) -> dict[str, str]:
    """Return the metadata properties of an ONNX file. YOLO exports have them, and the layout network has none."""
    import onnx  # Slow to import, and most runs specify no model.
    from google.protobuf.message import DecodeError

    if path.suffix.lower() == ".pt":
        raise InputError(path, f"reading needs weights in ONNX format: {EXPORT_HINT}")
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except (OSError, DecodeError) as error:
        raise InputError(path, f"not a model from `broadsheet train layout`, nor a YOLO export: {error}") from error
    return {entry.key: entry.value for entry in model.metadata_props}


def _format_unknown_classes(unknown_names: list[str]) -> str:
    listed_names = ", ".join(map(repr, unknown_names[:MAX_LISTED_CLASS_NAMES]))
    if len(unknown_names) > MAX_LISTED_CLASS_NAMES:
        listed_names += f" and {len(unknown_names) - MAX_LISTED_CLASS_NAMES} more"
    example = json.dumps({unknown_names[0]: "paragraph"}, ensure_ascii=False)
    return (
        f"unknown classes: {listed_names}. If the model is for page layout, map its classes in a JSON file, such as "
        f"{example}, and use --layout yolo:MODEL.onnx,classes=FILE.json. Valid values: {', '.join(CLASS_MAP_VALUES)}"
    )
