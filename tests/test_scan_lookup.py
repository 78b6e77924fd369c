"""Matching label files to their scans, on disk and in an index."""

from pathlib import Path

import pytest

from broadsheet.discovery.scan_lookup import ScanIndex, find_scan
from broadsheet.errors import InputError


def create_files(directory, *names):
    paths = [directory / name for name in names]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return paths


@pytest.mark.parametrize(
    ("label_name", "declared_name", "expected_name", "distractor_name"),
    [
        ("a/p1.page.xml", None, "a/p1.jpg", "a/thumbnails/p1.jpg"),
        ("a/p1.xml", "scan.tif", "a/scan.tif", "a/scan.jpg"),
        ("a/p1.xml", "scan.tif", "a/scan.jp2", "a/p1.jpg"),
        ("a/p1.xml", "absent.tif", "a/p1.JPG", "b/p1.jpg"),
        ("a/p1.xml", "issue.pdf", "a/issue.pdf", "a/p1.jpg"),
        ("a/page/p1.xml", None, "a/p1.jpg", "a/binarized/p1.jpg"),
        ("a/ALTO/p1.xml", None, "a/p1.jpg", "a/binarized/p1.jpg"),
        ("labels/train/p1.txt", None, "images/train/p1.png", "overlays/train/p1.png"),
        ("a/line.gt.txt", None, "a/line.png", "b/line.png"),
    ],
)
def test_disk_and_index_lookups_agree(label_name, declared_name, expected_name, distractor_name, tmp_path):
    label_file = tmp_path / label_name
    declared_scans = [label_file.with_name(declared_name)] if declared_name else []
    distractor, expected = create_files(tmp_path, distractor_name, expected_name)
    assert find_scan(label_file, declared_scans) == expected
    assert ScanIndex([distractor, expected]).find_scan(label_file, declared_scans) == expected


def test_index_resolves_repeated_name_by_shared_directories():
    scan_index = ScanIndex(Path(f"/archive/scans/{year}/{day}/café.jpg") for year in (1, 2) for day in (1, 2, 3))
    decomposed_name = "cafe\u0301"
    actual = scan_index.find_scan(Path(f"/archive/xml/2/1/{decomposed_name}.xml"), [Path("absent.jpg")])
    assert actual == Path("/archive/scans/2/1/café.jpg")


def test_index_ignores_preprocessing_infix(tmp_path):
    (expected,) = create_files(tmp_path, "line.bin.png")
    assert ScanIndex([expected]).find_scan(tmp_path / "line.gt.txt") == expected


def test_index_falls_back_to_nearby_file_on_disk(tmp_path):
    (expected,) = create_files(tmp_path, "images/p1.png")
    assert ScanIndex([]).find_scan(tmp_path / "labels/p1.txt") == expected


def test_missing_scan_error_names_label_file_and_scan(tmp_path):
    scan_index = ScanIndex(create_files(tmp_path, "other.png"))
    assert scan_index.find_scan(tmp_path / "p1.xml") is None
    with pytest.raises(InputError, match=r"p1\.xml: its scan, scan\.tif,"):
        scan_index.require_scan(tmp_path / "p1.xml", [tmp_path / "scan.tif"])
