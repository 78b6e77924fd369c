"""Test training, export and prediction with the third-party YOLO packages. scripts/test-yolo installs them."""

import shutil
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import cv2
import numpy as np
import pytest
from cli_helpers import run_cli_in_process
from factories import read_image

import broadsheet
from broadsheet.layout.yolo.detector import UNDETECTED_REGION_CONFIDENCE
from broadsheet.layout.yolo.inference import NMS_IOU_THRESHOLD, YoloModel
from broadsheet.model import Issue, Source
from broadsheet.train.yolo.backends import YOLO_BACKENDS
from broadsheet.train.yolo.presets import YOLO_PRESETS

pytestmark = pytest.mark.skipif(not find_spec("ultralytics"), reason="the extra [yolo] is not installed")

IMAGE_SIZE_PIXELS = 160
MIN_CONFIDENCE = 0.01
"""A model that is trained for seconds has low confidence in every detection."""
DETECTION_THRESHOLDS = {"conf": MIN_CONFIDENCE, "iou": NMS_IOU_THRESHOLD}
"""These are passed to the backends explicitly, because their defaults vary between releases."""
TINY_PRESET = replace(
    YOLO_PRESETS["cpu"],
    image_size=IMAGE_SIZE_PIXELS,
    min_epoch_pages=100,
    trainer_arguments=YOLO_PRESETS["cpu"].trainer_arguments | {"mosaic": 0.0},
)
STEPS_PER_EPOCH = 50
TOTAL_STEPS = 150
NETWORK_AUDIT_EVENTS = "socket.connect", "socket.getaddrinfo", "socket.gethostbyname"


class TrainedModel(NamedTuple):
    architecture: str
    directory: Path

    @property
    def weights_path(self):
        return self.directory / "weights/last.pt"

    @property
    def onnx_path(self):
        return self.directory / "layout.onnx"


@pytest.fixture(scope="module", autouse=True)
def isolated_environment(tmp_path_factory):
    """Fail if a test accesses the network or leaves settings in the home directory."""
    home_directory = tmp_path_factory.mktemp("home")
    network_attempts = []
    is_hook_active = True  # An audit hook cannot be removed.

    def block_network_access(event, arguments):
        if is_hook_active and event in NETWORK_AUDIT_EVENTS:
            network_attempts.append(arguments)
            raise OSError("network access is blocked in this test")

    sys.addaudithook(block_network_access)
    with (
        patch.dict("os.environ", HOME=str(home_directory), XDG_CONFIG_HOME=str(home_directory)),
        patch.dict(YOLO_PRESETS, cpu=TINY_PRESET),
        patch("broadsheet.layout.yolo.inference.MIN_DETECTION_CONFIDENCE", MIN_CONFIDENCE),
    ):
        yield
    is_hook_active = False
    assert not network_attempts
    assert not list(home_directory.rglob("Ultralytics"))


@pytest.fixture(scope="module")
def data_directory(front_page, tmp_path_factory):
    directory = tmp_path_factory.mktemp("data")
    page = replace(read_image(front_page, directory), source=Source("page.png", 0, 1, "page"))
    broadsheet.save(Issue((page,)), directory, "page")
    return directory


@pytest.fixture(scope="module", params=YOLO_BACKENDS)
def trained_model(request, data_directory, tmp_path_factory):
    """A run that is interrupted in its second epoch, moved to another directory, and resumed."""
    architecture = request.param
    original_directory = tmp_path_factory.mktemp("model") / "original"
    losses_until_interrupt = [*[{}] * (STEPS_PER_EPOCH + 1), KeyboardInterrupt]
    with patch("broadsheet.train.yolo.trainer._get_mean_losses", side_effect=losses_until_interrupt):
        run_training(data_directory, original_directory, architecture, "--steps", TOTAL_STEPS)
    model = TrainedModel(architecture, original_directory.rename(original_directory.with_name("moved")))
    result = run_training(data_directory, model.directory, architecture, "--steps", TOTAL_STEPS)
    assert result.exit_code == 0
    assert not original_directory.exists()
    assert f"Resuming after step {STEPS_PER_EPOCH}" in result.stderr
    assert f"Step 147 of {TOTAL_STEPS}" in result.stderr
    assert b"broadsheet.train" not in model.weights_path.read_bytes()
    return model


def run_training(data_directory, output_directory, architecture, *options):
    return run_cli_in_process(
        "train", "layout", data_directory, "-o", output_directory, "--arch", architecture, "--jobs", 1, *options
    )


def load_backend_model(architecture, path):
    backend = YOLO_BACKENDS[architecture]
    return backend.import_attribute(backend.model_class_name)(str(path), task="detect")


def assert_detections_match_backend(architecture, onnx_path, backend_model_path, data_directory):
    image = cv2.imread(str(data_directory / "page.png"))
    backend_model = load_backend_model(architecture, backend_model_path)
    expected = backend_model.predict(image, imgsz=IMAGE_SIZE_PIXELS, **DETECTION_THRESHOLDS)[0].boxes
    actual = YoloModel(onnx_path)(image[..., 0])
    assert len(expected) > 1
    assert actual.classes.tolist() == expected.cls.tolist()
    assert np.allclose(actual.confidences, expected.conf, rtol=0.002)
    # DocLayout-YOLO removes its padding with an error of up to one pixel of its input.
    tolerance_pixels = max(image.shape) / IMAGE_SIZE_PIXELS if architecture == "doclayout-yolo" else 0.1
    assert np.allclose(actual.boxes, expected.xyxy, rtol=0, atol=tolerance_pixels)


def test_read_uses_trained_model(trained_model, data_directory):
    [page] = broadsheet.read(data_directory / "page.png", layout=trained_model.onnx_path, jobs=1).pages
    assert any(region.confidence != UNDETECTED_REGION_CONFIDENCE and region.text for region in page.regions)


def test_detections_match_backend_predictor(trained_model, data_directory):
    assert_detections_match_backend(
        trained_model.architecture, trained_model.onnx_path, trained_model.weights_path, data_directory
    )


@pytest.mark.parametrize("export_options", [{}, {"nms": True}, {"nms": True, "dynamic": True}, {"quantize": 16}])
def test_detections_of_backend_export_match_backend_predictor(trained_model, export_options, data_directory, tmp_path):
    if trained_model.architecture != "yolo11":
        pytest.skip("these are options of YOLO11's exporter")
    backend_model = load_backend_model("yolo11", shutil.copy(trained_model.weights_path, tmp_path))
    backend_model.export(format="onnx", simplify=False, **DETECTION_THRESHOLDS, **export_options)
    onnx_path = tmp_path / "last.onnx"
    assert_detections_match_backend("yolo11", onnx_path, onnx_path, data_directory)


def test_export_converts_weights_of_matching_architecture_only(trained_model, tmp_path):
    command = "train", "export", trained_model.weights_path, "--arch"
    assert run_cli_in_process(*command, trained_model.architecture, "-o", tmp_path / "model.onnx").exit_code == 0
    assert "paragraph" in YoloModel(tmp_path / "model.onnx").metadata.names.values()
    [other_architecture] = YOLO_BACKENDS.keys() - {trained_model.architecture}
    assert "other --arch" in run_cli_in_process(*command, other_architecture).stderr


def test_weights_can_be_base_for_another_role(trained_model, data_directory, tmp_path):
    options = "--steps", 1, "--base", trained_model.weights_path, "--detect", "separators"
    with patch.dict(YOLO_PRESETS, cpu=replace(TINY_PRESET, min_epoch_pages=2)):
        assert run_training(data_directory, tmp_path, trained_model.architecture, *options).exit_code == 0
    assert list(YoloModel(tmp_path / "layout.onnx").metadata.names.values()) == ["h-rule", "v-rule"]


def test_training_rejects_checkpoint_of_another_run(trained_model, data_directory):
    options = "--steps", TOTAL_STEPS, "--seed", 1
    result = run_training(data_directory, trained_model.directory, trained_model.architecture, *options)
    assert "other pages or options" in result.stderr


@pytest.mark.parametrize("architecture", YOLO_BACKENDS)
def test_training_rejects_missing_base_weights(architecture, data_directory, tmp_path):
    assert "no such .pt file" in run_training(data_directory, tmp_path, architecture, "--base", "yolo11n.pt").stderr


def test_export_rejects_weights_for_another_task(tmp_path):
    YOLO_BACKENDS["yolo11"].import_attribute("models.YOLO")("yolo11n-cls.yaml").save(tmp_path / "model.pt")
    assert "for the task 'classify'" in run_cli_in_process("train", "export", tmp_path / "model.pt").stderr


@pytest.mark.parametrize(("architecture", "expected_million_parameters"), [("yolo11", 57), ("doclayout-yolo", 19)])
def test_paper_preset_trains_large_model(architecture, expected_million_parameters, data_directory, tmp_path):
    with patch.dict(YOLO_PRESETS, paper=replace(YOLO_PRESETS["paper"], image_size=64, min_epoch_pages=2)):
        assert run_training(data_directory, tmp_path, architecture, "--preset", "paper", "--steps", 1).exit_code == 0
    float32_count = (tmp_path / "layout.onnx").stat().st_size / 4
    assert float32_count / 1e6 == pytest.approx(expected_million_parameters, abs=1)
    assert "dropout: 0.1" in (tmp_path / "args.yaml").read_text()
