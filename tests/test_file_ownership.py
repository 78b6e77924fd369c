"""A file that Broadsheet did not write, or that was edited since, is never destroyed."""

import shutil
from dataclasses import replace

import pytest
from archive_helpers import read_archive, write_scans
from cli_helpers import get_status, hash_visible_files, run_cli_in_process

import broadsheet
from broadsheet.errors import OutputError

USER_TEXT = "my own transcription"


@pytest.fixture
def scans(tmp_path):
    return write_scans(tmp_path / "scans", {"p1.png": 1, "p2.png": 2})


@pytest.mark.parametrize("name", ["p1.txt", "p1.json", "p1.page.xml", "scans.md"])
def test_users_file_beside_the_scans_is_named_and_kept(scans, name):
    (scans / name).write_text(USER_TEXT)
    for _ in range(2):
        result = read_archive(scans, scans)
        assert result.exit_code == 5
        assert f"{scans / name}: not replaced" in result.stderr
        assert (scans / name).read_text() == USER_TEXT
    assert (scans / "p2.txt").exists()
    assert name in get_status(scans)["failures"][0]["reason"]
    (scans / name).unlink()
    assert read_archive(scans, scans).exit_code == 0
    assert (scans / name).exists()
    assert get_status(scans)["failures"] == []


def test_format_whose_files_are_all_the_users_can_be_left_out(scans):
    (scans / "scans.md").write_text(USER_TEXT)
    assert [read_archive(scans, scans, "-f", formats).exit_code for formats in ("txt,md", "txt")] == [5, 0]


def test_edited_result_survives_a_change_of_its_issue_and_a_rename(scans, tmp_path):
    output = tmp_path / "out"
    read_archive(scans, output)
    (output / "p1.txt").write_text(USER_TEXT)
    result = read_archive(write_scans(scans, {"p3.png": 3}), output)
    assert (result.exit_code, "p1.txt: not replaced" in result.stderr) == (5, True)
    (scans / "p1.png").rename(scans / "p0.png")
    result = read_archive(scans, output)
    assert (result.exit_code, "p1.txt is out of date, and is kept" in result.stderr) == (0, True)
    assert [path.name for path in output.glob("p1.*")] == ["p1.txt"]
    assert (output / "p1.txt").read_text() == USER_TEXT


@pytest.mark.parametrize("edited_name", [None, "p1.txt", "p1.json"])
def test_results_are_recognized_after_the_store_is_deleted(scans, tmp_path, edited_name):
    output = tmp_path / "out"
    read_archive(scans, output)
    shutil.rmtree(output / ".broadsheet")
    if edited_name:
        word = (output / "p1.txt").read_text().split()[0]
        (output / edited_name).write_text((output / edited_name).read_text().replace(word, "Edited"))
    assert read_archive(scans, output, "--layout", "rlsa").exit_code == (5 if edited_name else 0)
    assert "rlsa" in (output / "p2.json").read_text()
    assert not edited_name or "Edited" in (output / edited_name).read_text()


def test_save_and_export_refuse_another_issues_names(scans, tmp_path):
    other_scans = write_scans(tmp_path / "other/scans", {"p1.png": 3, "p3.png": 4})
    broadsheet.save(broadsheet.read(scans, jobs=1), tmp_path / "out")
    expected = hash_visible_files(tmp_path / "out")
    with pytest.raises(OutputError, match=r"p1\.txt.*not replaced"):
        broadsheet.save(broadsheet.read(other_scans, jobs=1), tmp_path / "out")
    read_archive(other_scans, tmp_path / "other/out")
    assert run_cli_in_process("export", tmp_path / "other/out", "-f", "txt", "-o", tmp_path / "out").exit_code == 5
    assert hash_visible_files(tmp_path / "out") == expected


def test_save_replaces_its_own_files_but_no_edited_one(scans, tmp_path):
    broadsheet.save(broadsheet.read(scans, jobs=1), tmp_path / "out")
    issue = broadsheet.read(scans, jobs=1, layout="rlsa")
    broadsheet.save(issue, tmp_path / "out")
    assert broadsheet.load(tmp_path / "out") == issue
    (tmp_path / "out/p1.txt").write_text(USER_TEXT)
    with pytest.raises(OutputError, match=r"p1\.txt: not replaced"):
        broadsheet.save(issue, tmp_path / "out")
    assert (tmp_path / "out/p1.txt").read_text() == USER_TEXT


def test_load_returns_what_was_saved_for_several_issues(tmp_path):
    names = ["z.png", "Post/1901-05-03/1.png", "Post/1901-05-03/2.png", "Post/1901-05-04/1.png"]
    issue = broadsheet.read(write_scans(tmp_path / "scans", dict(zip(names, range(4), strict=True))), jobs=1)
    broadsheet.save(issue, tmp_path / "out")
    expected = hash_visible_files(tmp_path / "out")
    assert broadsheet.load(tmp_path / "out") == issue
    broadsheet.save(broadsheet.load(tmp_path / "out"), tmp_path / "out")
    assert hash_visible_files(tmp_path / "out") == expected
    dates = [loaded.metadata.get("date") for loaded in broadsheet.load_issues(tmp_path / "out")]
    assert dates == [None, "1901-05-03", "1901-05-04"]

    broadsheet.save(replace(issue, pages=issue.pages[3:]), tmp_path / "last")
    last_issue = broadsheet.load(tmp_path / "last")
    assert (last_issue.metadata["date"], last_issue.pages[0].regions[0].id) == ("1901-05-04", "r1_1")
