"""What --pattern and --metadata said holds until it is changed."""

import pytest
from archive_helpers import read_archive, write_scans
from cli_helpers import list_visible_files

import broadsheet

CSV_TEXT = "file,title,date,page\np1.png,Post,1901-05-03,2\np2.png,Post,1901-05-03,1\n"
METADATA = {"title": "Post", "date": "1901-05-03"}


def describe_issues(output):
    return [(issue.metadata, [page.source.name for page in issue.pages]) for issue in broadsheet.load_issues(output)]


@pytest.fixture
def scans(tmp_path):
    return write_scans(tmp_path / "scans", {"p1.png": 1, "p2.png": 2})


@pytest.fixture
def output(scans, tmp_path):
    (tmp_path / "m.csv").write_text(CSV_TEXT)
    read_archive(scans, tmp_path / "out", "--metadata", tmp_path / "m.csv")
    (tmp_path / "m.csv").unlink()
    return tmp_path / "out"


def test_rows_survive_reading_one_scan_again(scans, output):
    assert read_archive(scans / "p1.png", output, "--lang", "frk").processed_pages == ["p1"]
    assert describe_issues(output) == [(METADATA, ["p2", "p1"])]


def test_rows_follow_renamed_files(scans, output):
    (scans / "p2.png").rename(scans / "p02.png")
    assert "No metadata" not in read_archive(scans, output).stderr
    assert describe_issues(output) == [(METADATA, ["p02", "p1"])]


def test_inserted_page_joins_its_issue(scans, output, tmp_path):
    (tmp_path / "m.csv").write_text("file,title,date,page\np1.png,Post,1901-05-03,1\np2.png,Post,1901-05-03,2\n")
    read_archive(scans, output, "--metadata", tmp_path / "m.csv")
    (scans / "p2.png").rename(scans / "p3.png")
    read_archive(write_scans(scans, {"p2.png": 3}), output)
    assert describe_issues(output) == [(METADATA, ["p1", "p2", "p3"])]


def test_new_options_replace_the_old_and_forget_discards_them(scans, output):
    read_archive(scans, output, "--pattern", "{title}/p{page}")
    assert describe_issues(output) == [({"title": "scans"}, ["p1", "p2"])]
    read_archive(scans, output, "--forget-metadata")
    read_archive(scans, output)
    assert describe_issues(output) == [({}, ["p1", "p2"])]


def test_pattern_applies_to_new_and_renamed_files(tmp_path):
    scans = write_scans(tmp_path / "scans", {"Post_19010503_2.png": 1, "Post_19010503_1.png": 2})
    output = tmp_path / "out"
    read_archive(scans, output, "--pattern", "{title}_{date}_{page}")
    (scans / "Post_19010503_1.png").rename(scans / "front.png")
    read_archive(write_scans(scans, {"Post_19010504_1.png": 3}), output)
    assert sorted(describe_issues(output), key=str) == [
        (METADATA, ["front", "Post_19010503_2"]),
        (METADATA | {"date": "1901-05-04"}, ["Post_19010504_1"]),
    ]


def test_regrouping_leaves_one_set_of_files(scans, output, tmp_path):
    read_archive(scans, output, "--forget-metadata", "-f", "txt")
    for _ in range(2):
        assert [name for name in list_visible_files(output) if not name.startswith("p")] == ["scans.jsonl", "scans.md"]
        read_archive(scans, output)
