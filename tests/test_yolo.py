"""Reading with YOLO exports. The models here are graphs with constant output; test_yolo_extra.py uses real ones."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from cli_helpers import run_cli_in_process
from factories import make_column_region, make_page, make_region
from onnx import TensorProto, helper, numpy_helper

import broadsheet
from broadsheet.errors import ExitCode, InputError, UsageError
from broadsheet.layout.yolo.config import YoloConfig
from broadsheet.layout.yolo.detector import UNDETECTED_REGION_CONFIDENCE, assign_lines_to_regions
from broadsheet.layout.yolo.inference import YoloModel
from broadsheet.model import Kind, Rule
from broadsheet.model.class_aliases import find_class_by_alias
from broadsheet.reading_order.ordering.registry import LOCAL_ORDERS
from broadsheet.train.yolo.dataset import write_dataset_pages

INPUT_SIDE = 320
FIXED_INPUT_SHAPE = 1, 3, INPUT_SIDE, INPUT_SIDE


def write_model(
    path,
    class_names,
    detections,
    end_to_end=False,
    input_shape=FIXED_INPUT_SHAPE,
    tensor_type=TensorProto.FLOAT,
    **metadata_overrides,
):
    """Write an ONNX model that always outputs `detections`, and return `path`.

    A detection is (left, top, right, bottom, confidence, class id), in the pixels of the model's input.
    """
    output = np.array(detections, np.float32).reshape(-1, 6)
    if not end_to_end:
        output = convert_to_raw_output(output, len(class_names))
    constant = numpy_helper.from_array(output[None].astype(helper.tensor_dtype_to_np_dtype(tensor_type)))
    graph = helper.make_graph(
        [helper.make_node("Constant", [], ["output0"], value=constant)],
        "yolo",
        [helper.make_tensor_value_info("images", tensor_type, input_shape)],
        [helper.make_tensor_value_info("output0", tensor_type, None)],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    metadata = {"task": "detect", "stride": 32, "imgsz": [INPUT_SIDE] * 2, "names": dict(enumerate(class_names))}
    helper.set_model_props(model, {key: str(value) for key, value in (metadata | metadata_overrides).items()})
    path.write_bytes(model.SerializeToString())
    return path


def convert_to_raw_output(detections, class_count):
    """Return the output of a raw head, with shape (4 + class_count, anchors), padded with 50 empty anchors."""
    centers = (detections[:, :2] + detections[:, 2:4]) / 2
    sizes = detections[:, 2:4] - detections[:, :2]
    scores = np.eye(class_count)[detections[:, 5].astype(int)] * detections[:, 4:5]
    return np.pad(np.hstack([centers, sizes, scores]).T, ((0, 0), (0, 50)))


def convert_to_input_box(page, box):
    """Map `box` from the pixels of `page` to the letterboxed input of the model."""
    scale = INPUT_SIDE / max(page.size)
    padding = (INPUT_SIDE - scale * np.array(page.size)) / 2
    return (np.reshape(box, (2, 2)) * scale + padding).ravel()


@pytest.fixture(scope="module")
def scan_path(small_page, tmp_path_factory):
    path = tmp_path_factory.mktemp("scan") / "page.png"
    small_page.save(path)
    return path


@pytest.fixture(scope="module")
def default_layout_page(scan_path):
    return broadsheet.read(scan_path, lang="eng", jobs=1).pages[0]


@pytest.mark.parametrize("end_to_end", [False, True])
@pytest.mark.parametrize(
    ("input_shape", "tensor_type", "left_padding"),
    [
        (FIXED_INPUT_SHAPE, TensorProto.FLOAT, 60),
        ((2, 1, INPUT_SIDE, INPUT_SIDE), TensorProto.FLOAT16, 60),
        (("batch", 3, "height", "width"), TensorProto.FLOAT, 12),
    ],
)
def test_boxes_are_returned_in_image_coordinates(end_to_end, input_shape, tensor_type, left_padding, tmp_path):
    detections = [
        (left_padding + 10, 20, left_padding + 50, 40, 0.5, 1),
        (0, 100, INPUT_SIDE, 200, 0.75, 0),
        (70, 0, 90, 9, 0.2, 0),
    ]
    model = YoloModel(write_model(tmp_path / "m.onnx", ["a", "b"], detections, end_to_end, input_shape, tensor_type))
    actual = model(np.zeros((640, 400), np.uint8))
    assert actual.boxes.tolist() == [[0, 200, 400, 400], [20, 40, 100, 80]]
    assert actual.confidences.tolist() == [0.75, 0.5]
    assert actual.classes.tolist() == [0, 1]


def test_narrow_image_is_padded_to_minimum_input_side(tmp_path):
    path = write_model(tmp_path / "m.onnx", ["a"], [(60, 0, 68, 50, 0.9, 0)], input_shape=(1, 3, "height", "width"))
    actual = YoloModel(path)(np.zeros((INPUT_SIDE, 8), np.uint8))
    assert actual.boxes.tolist() == [[0, 0, 8, 50]]


def test_non_maximum_suppression_is_per_class(tmp_path):
    detections = [(0, 0, 100, 100, 0.5, 0), (0, 0, 100, 90, 0.9, 0), (0, 0, 100, 100, 0.4, 1), (0, 0, 100, 50, 0.3, 0)]
    model = YoloModel(write_model(tmp_path / "m.onnx", ["a", "b"], detections))
    actual = model(np.zeros((INPUT_SIDE, INPUT_SIDE), np.uint8))
    assert actual.confidences == pytest.approx([0.9, 0.4, 0.3])


def test_three_models_provide_regions_zones_and_separators(scan_path, default_layout_page, tmp_path):
    title = next(region for region in default_layout_page.regions if region.text == "GALE ON THE COAST")
    title_box = convert_to_input_box(default_layout_page, title.box)
    page_box = convert_to_input_box(default_layout_page, (0, 0, *default_layout_page.size))
    separator_box = convert_to_input_box(default_layout_page, (100, 50, 500, 60))
    region_model = write_model(tmp_path / "a,b.onnx", ["Kicker", "Title"], [(*title_box, 0.9, 0)])
    zone_model = write_model(tmp_path / "z.onnx", ["story"], [(*page_box, 0.8, 0)], end_to_end=True)
    separator_model = write_model(
        tmp_path / "s.onnx", ["H-separator", "V-Separator", "Zone"], [(*separator_box, 0.7, 0), (*page_box, 0.9, 2)]
    )
    class_map = tmp_path / "names.json"
    class_map.write_text(json.dumps({"Kicker": "caption"}), "utf-8-sig")
    layout = f"yolo:{region_model},zones={zone_model},separators={separator_model},classes={class_map}"

    page = broadsheet.read(scan_path, lang="eng", layout=layout, jobs=1).pages[0]

    detected_regions = [region for region in page.regions if region.confidence > UNDETECTED_REGION_CONFIDENCE]
    assert [(region.kind, region.text) for region in detected_regions] == [(Kind.CAPTION, title.text)]
    expected_texts = sorted(region.text for region in default_layout_page.regions)
    assert sorted(region.text for region in page.regions) == expected_texts
    assert [zone.confidence for zone in page.zones] == [0.8]
    assert np.allclose([(rule.start, rule.end) for rule in page.rules], [((100, 55), (500, 55))], atol=4)
    assert page.settings["layout"] == "yolo"
    assert page.settings["models"].startswith("a,b@")


@pytest.mark.parametrize("order", LOCAL_ORDERS)
def test_model_without_detections_loses_no_text(order, scan_path, tmp_path):
    model_path = write_model(tmp_path / "m.onnx", ["paragraph", "zone", "h-rule"], [])
    page = broadsheet.read(scan_path, lang="eng", layout=model_path, order=order, jobs=1).pages[0]
    assert "fishing boats" in page.text
    assert page.rules == ()
    assert page.zones == ()


def test_changed_model_invalidates_stored_page(scan_path, tmp_path):
    region_model = write_model(tmp_path / "r.onnx", ["text"], [])
    zone_model = write_model(tmp_path / "z.onnx", ["zone"], [])
    output_directory = tmp_path / "out"
    layout = f"yolo:{region_model},zones={zone_model}"
    arguments = "read", scan_path, "-o", output_directory, "-l", "eng", "-j", 1, "--layout", layout
    run_cli_in_process(*arguments)
    assert not broadsheet.load(output_directory).pages[0].zones

    write_model(zone_model, ["zone"], [(100, 100, 200, 200, 0.9, 0)])
    run_cli_in_process(*arguments)
    assert broadsheet.load(output_directory).pages[0].zones


@pytest.mark.parametrize(("direction", "first_index", "second_index"), [("ltr", 0, 1), ("rtl", 1, 0)])
def test_box_spanning_two_columns_orders_lines_by_column(direction, first_index, second_index):
    columns = [make_column_region("a", 0, 0, 4), make_column_region("b", 1, 0, 4)]
    (actual,) = assign_lines_to_regions(columns, [make_region("", (0, 0, 2100, 200))], direction)
    assert actual.lines == columns[first_index].lines + columns[second_index].lines


def test_nested_box_takes_no_interior_lines():
    column = make_column_region("a", 0, 0, 5)
    outer_box = replace(make_region("", (0, 0, 1000, 250)), confidence=0.5)
    inner_box = make_region("", (0, 100, 1000, 150))
    (actual,) = assign_lines_to_regions([column], [outer_box, inner_box], "ltr")
    assert actual.lines == column.lines


def test_mostly_empty_paragraph_box_shrinks_to_its_lines():
    column = make_column_region("a", 0, 0, 5)
    outer_box = replace(make_region("", (0, 0, 1000, 250)), confidence=0.5)
    inner_box = make_region("", (0, 50, 1000, 250))
    first, second = assign_lines_to_regions([column], [outer_box, inner_box], "ltr")
    assert first.box.bottom == 42
    assert second.box == inner_box.box


def test_line_is_assigned_to_one_box_and_never_to_picture():
    column = make_column_region("a", 0, 0, 6)
    boxes = [
        make_region("", (0, 0, 1000, 100)),
        make_region("", (0, 0, 1000, 95)),
        make_region("", (0, 190, 1000, 400), kind=Kind.PICTURE),
    ]
    actual = assign_lines_to_regions([column], boxes, "ltr")
    assert [region.lines for region in actual] == [column.lines[:2], column.lines[2:], ()]


@pytest.mark.parametrize(
    "class_names",
    [
        "Box,Marginalia,MetaData,PageNumber,Paragraph,RunningTitle,Signature,Title,SemanticZone,H-separator",
        "title,plain text,abandon,figure,figure_caption,table,table_caption,table_footnote,isolate_formula",
        "Caption,Footnote,Formula,List-item,Page-footer,Page-header,Picture,Section-header,Table,Text,Title",
    ],
)
def test_class_names_of_common_datasets_have_aliases(class_names):
    assert all(map(find_class_by_alias, class_names.split(",")))


@pytest.mark.parametrize(
    ("class_names", "metadata", "expected_cause"),
    [
        (["text"], {"task": "segment"}, "for the task 'segment': use weights that detect boxes"),
        (["text"], {"description": "Ultralytics rtdetr-l model"}, "RT-DETR"),
        (["text"], {"imgsz": ""}, "broadsheet train export"),
        (["text", "person"], {}, "unknown classes: 'person'.*classes=FILE.json"),
        (["SemanticZone"], {}, "detects no regions.*zones="),
    ],
)
def test_config_rejects_unsupported_model(class_names, metadata, expected_cause, tmp_path):
    path = write_model(tmp_path / "m.onnx", class_names, [], **metadata)
    with pytest.raises(InputError, match=f"m.onnx: .*{expected_cause}"):
        YoloConfig.parse(str(path))


@pytest.mark.parametrize(
    ("layout", "expected_error", "expected_message"),
    [
        ("yolo", UsageError, "needs weights"),
        ("best.pt", InputError, "broadsheet train export"),
        ("yolo:absent.onnx", InputError, "absent.onnx"),
        ("yolo:m.onnx,classes=m.onnx", InputError, "not a JSON object"),
        ("yolo:m.onnx,classes=names.json", InputError, "unknown class 'poem'"),
    ],
)
def test_invalid_layout_option_is_rejected(layout, expected_error, expected_message, scan_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path / "m.onnx", ["text"], [])
    (tmp_path / "names.json").write_text('{"text": "poem"}')
    with pytest.raises(expected_error, match=expected_message):
        broadsheet.read(scan_path, layout=layout)


@pytest.mark.parametrize(
    ("options", "expected_code", "expected_message"),
    [
        (["--arch", "yolo11"], ExitCode.MISSING_DEPENDENCY, "[yolo]"),
        (["--arch", "detr"], ExitCode.USAGE, "yolo11, doclayout-yolo"),
        (["--preset", "paper"], ExitCode.USAGE, "need --arch"),
    ],
)
def test_train_layout_reports_unusable_options(options, expected_code, expected_message, tmp_path, monkeypatch):
    monkeypatch.setattr("broadsheet.train.yolo.backends.find_spec", lambda name: None)
    result = run_cli_in_process("train", "layout", tmp_path, "-o", tmp_path / "model", *options)
    assert result.exit_code == expected_code
    assert expected_message in result.stderr


def test_dataset_rotates_sideways_scan_with_its_labels(tmp_path):
    gray = np.full((1000, 500), 255, np.uint8)
    gray[100:200, 50:400] = 0
    cv2.imwrite(tmp_path / "p.png", gray)
    page = make_page([make_region("r", (50, 100, 400, 200))], orientation=90, rules=(Rule((0, 900), (500, 900)),))
    page = replace(page, size=(500, 1000), source=replace(page.source, path=str(tmp_path / "p.png")))

    list(write_dataset_pages([page], ["paragraph", "h-rule", "v-rule"], 100, tmp_path, 1))

    region_label, separator_label = np.loadtxt(tmp_path / "labels/0.txt")
    foreground_points = np.argwhere(cv2.imread(tmp_path / "images/0.jpg", cv2.IMREAD_GRAYSCALE) < 128)[:, ::-1]
    expected_center = foreground_points.mean(axis=0) + 0.5
    expected_size = np.ptp(foreground_points, axis=0) + 1
    assert np.allclose(region_label[1:] * [100, 50, 100, 50], [*expected_center, *expected_size])
    assert separator_label == pytest.approx([2, 0.1, 0.5, 0.12, 1], abs=0.002)
