"""Loading, validating, splitting, exporting and scoring layout labels."""

import pytest
from cli_helpers import run_cli_in_process
from factories import make_page, read_image
from training_helpers import write_layout_dataset

from broadsheet.errors import InputError
from broadsheet.model import LabelOrigin
from broadsheet.train.dataset_splits import load_dataset_splits, split_by_title
from broadsheet.train.labels import LabeledPage, load_labeled_pages


@pytest.fixture(scope="module")
def recognized_page(small_page, tmp_path_factory):
    return read_image(small_page, tmp_path_factory.mktemp("scan"))


@pytest.fixture
def dataset(small_page, recognized_page, tmp_path):
    return write_layout_dataset(tmp_path / "data", small_page, recognized_page)


def write_yolo_labels(directory, class_list, labels):
    directory.mkdir()
    (directory / "classes.txt").write_text(class_list)
    (directory / "courier_1901.txt").write_text(labels)
    return directory


def assert_training_rejects_herald(dataset, output_directory, expected_message):
    result = run_cli_in_process("train", "layout", dataset, "-o", output_directory)
    assert result.exit_code == 3
    assert "herald_1920.page.xml" in result.stderr
    assert expected_message in result.stderr
    assert not output_directory.exists()


@pytest.mark.parametrize(
    ("original", "replacement", "expected_message"),
    [
        ('imageWidth="', 'imageWidth="1', "does not fit its scan"),
        ('type="paragraph"', 'type="poem"', "unknown class 'poem'"),
        ("</Page>", "", "not usable as XML"),
    ],
)
def test_invalid_page_file_is_rejected_before_training(dataset, original, replacement, expected_message, tmp_path):
    page_file = dataset / "herald_1920.page.xml"
    page_file.write_text(page_file.read_text().replace(original, replacement))
    assert_training_rejects_herald(dataset, tmp_path / "model", expected_message)


def test_page_file_without_scan_is_rejected_before_training(dataset, tmp_path):
    (dataset / "herald_1920.png").unlink()
    assert_training_rejects_herald(dataset, tmp_path / "model", "its scan")


@pytest.mark.parametrize(
    ("class_list", "labels", "expected_message"),
    [
        ("Poem", "0 .5 .5 .1 .1", "classes.txt: unknown class 'Poem'"),
        ("Title", "3 .5 .5 .1 .1", "courier_1901.txt: line 1: class 3"),
        ("Title", "\n0 500 300 40 20", "courier_1901.txt: line 2: it does not fit the scan"),
    ],
)
def test_invalid_yolo_file_is_rejected(dataset, class_list, labels, expected_message, tmp_path):
    yolo_directory = write_yolo_labels(tmp_path / "yolo", class_list, labels)
    with pytest.raises(InputError, match=expected_message):
        load_labeled_pages([dataset, yolo_directory])


def test_empty_directory_is_rejected(dataset, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="empty: no PAGE or YOLO labels"):
        load_labeled_pages([dataset, tmp_path / "empty"])


def test_labels_of_one_scan_are_merged_across_directories(dataset, tmp_path):
    yolo_directory = write_yolo_labels(tmp_path / "yolo", "H-separator", "0 .5 .2 .9 .01")
    courier, herald = load_labeled_pages([dataset, yolo_directory]).pages
    assert (len(courier.page.rules), len(herald.page.rules)) == (1, 0)
    assert courier.page.regions == herald.page.regions
    assert (courier.title, herald.title) == ("courier", "herald")


def test_splits_have_disjoint_titles():
    pages = [LabeledPage(make_page(number=index), f"title{index % 20}", frozenset()) for index in range(100)]
    synthetic_page = LabeledPage(make_page(labels=LabelOrigin.TYPESET), "synth", frozenset())
    splits = split_by_title([*pages, synthetic_page], "80/10/10", 0)
    assert [len(split_pages) for split_pages in splits.values()] == [81, 10, 10]
    assert sum(len({page.title for page in split_pages}) for split_pages in splits.values()) == 21
    assert synthetic_page in splits["train"]


def test_title_does_not_mark_page_as_held_out(small_page, recognized_page, tmp_path):
    dataset = write_layout_dataset(tmp_path / "data", small_page, recognized_page, ["held-out_1901"])
    splits = load_dataset_splits([dataset], "80/10/10", 0)
    assert [len(split_pages) for split_pages in splits.values()] == [1, 0, 0]


@pytest.mark.parametrize("label_format", ["yolo", "page"])
def test_exported_dataset_round_trips_and_is_not_overwritten(dataset, label_format, tmp_path):
    command = ("labels", "export", dataset, "-o", tmp_path / "export")
    assert run_cli_in_process(*command, "-f", label_format, "--split", "50/50/0").exit_code == 0
    exported_pages = load_labeled_pages([tmp_path / "export"]).pages
    assert {page.title for page in exported_pages} == {"courier", "herald"}
    expected = [region.box for region in load_labeled_pages([dataset]).pages[0].page.regions]
    assert [region.box for region in exported_pages[0].page.regions] == expected
    assert run_cli_in_process(*command).exit_code == 2


def test_score_command_compares_results_with_labels(dataset, tmp_path):
    run_cli_in_process("read", dataset, "-o", tmp_path / "out")
    result = run_cli_in_process("labels", "score", dataset, tmp_path / "out")
    rows = [row.split() for row in result.stdout.splitlines()]
    assert ["title", "2", "1.000", "1.000", "1.000"] in rows
