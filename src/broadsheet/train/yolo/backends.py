"""Import the third-party YOLO packages so that they neither use the network nor modify the user's settings."""

import atexit
import os
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

from broadsheet.errors import check_choice
from broadsheet.utils.optional_dependencies import create_missing_extra_error

OFFLINE_ENVIRONMENT = {
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_VERBOSE": "false",
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "HF_HUB_OFFLINE": "1",
}


@dataclass(frozen=True)
class YoloBackend:
    """The package that implements an architecture. Class names are dotted paths relative to `package`.

    `model_config_template` is the name of the package's model definition file, with a field for the scale's letter.
    """

    package: str
    model_class_name: str
    trainer_class_name: str
    model_config_template: str

    def import_attribute(self, dotted_name: str) -> Any:
        _import_package_offline(self.package)
        module_name, attribute_name = dotted_name.rsplit(".", 1)
        return getattr(import_module(f"{self.package}.{module_name}"), attribute_name)

    def check_installed(self) -> None:
        if not find_spec(self.package):
            raise create_missing_extra_error(
                "yolo", "Training or converting YOLO weights, with third-party AGPL packages,"
            )


YOLO_BACKENDS = {
    "yolo11": YoloBackend("ultralytics", "models.YOLO", "models.yolo.detect.DetectionTrainer", "yolo11{}.yaml"),
    "doclayout-yolo": YoloBackend(
        "doclayout_yolo", "models.YOLOv10", "models.yolov10.train.YOLOv10DetectionTrainer", "yolov10{}-doclayout.yaml"
    ),
}


def get_yolo_backend(architecture: str) -> YoloBackend:
    check_choice("--arch", architecture, YOLO_BACKENDS)
    return YOLO_BACKENDS[architecture]


@cache
def _import_package_offline(package: str) -> None:
    settings_directory = tempfile.mkdtemp(prefix="broadsheet-")
    atexit.register(shutil.rmtree, settings_directory, ignore_errors=True)
    os.environ.update(OFFLINE_ENVIRONMENT, YOLO_CONFIG_DIR=settings_directory)
    # DocLayout-YOLO connects to three public hosts on import, and has no setting to prevent it.
    with patch("socket.create_connection", side_effect=OSError):
        module = import_module(package)
    # This function registers the analytics, the vendors' platforms and every third-party logger.
    vars(import_module(f"{package}.utils.callbacks"))["add_integration_callbacks"] = lambda instance: None
    # This font is only for plots, which are disabled, but it is downloaded unless the file exists.
    Path(module.utils.USER_CONFIG_DIR, "Arial.ttf").touch()
