"""Results, corrections and links follow their pages through renames, moves, copies, conversions and rescans."""

import shutil
from pathlib import Path

import pytest
from archive_helpers import (
    BLANK,
    copy_like_tar,
    correct_page,
    edit_page,
    find_corrected_pages,
    link_pages,
    list_linked_pages,
    list_page_flags,
    list_unused_corrections,
    load_pages,
    read_archive,
    render_page,
    write_scans,
)
from cli_helpers import get_status, list_visible_files, make_scans, run_cli_in_process
from PIL import Image, ImageOps

import broadsheet
from broadsheet.review.edits import ApprovePage

TEXT_FORMATS = "-f", "txt,md"


@pytest.fixture
def scans(tmp_path):
    return write_scans(tmp_path / "archive/scans", {"a/p1.tif": 1, "a/p2.tif": 2, "a/p3.tif": 3, "b/p1.tif": 4})


@pytest.fixture
def output(scans):
    """A finished run, in which a/p2 is corrected. The scans are uncompressed, so all have one size."""
    output = scans.parent / "out"
    read_archive(scans, output, *TEXT_FORMATS)
    correct_page(output, "a/p2")
    return output


def rescan(path, seed):
    ImageOps.expand(render_page(seed), (40, 15, 5, 30), 255).rotate(0.5, Image.Resampling.BICUBIC, fillcolor=255).save(
        path
    )


def test_corrections_follow_renumbered_pages(tmp_path):
    scans = write_scans(tmp_path / "scans", {"p1.tif": 1, "p2.tif": BLANK, "p3.tif": 3})
    output = tmp_path / "out"
    read_archive(scans, output)
    edit_page(output, load_pages(output)["p2"], ApprovePage(True))
    correct_page(output, "p3")
    (scans / "p3.tif").rename(scans / "p4.tif")
    (scans / "p2.tif").rename(scans / "p3.tif")
    write_scans(scans, {"p2.tif": 2})
    result = read_archive(scans, output)
    assert (result.exit_code, result.processed_pages) == (0, ["p2"])
    states = [(page.review, bool(page.text)) for page in load_pages(output).values()]
    assert states == [("", True), ("", True), ("approved", False), ("corrected", True)]
    assert find_corrected_pages(output) == ["p4"]
    assert "warning" not in result.stderr


def test_swapped_files_swap_their_results(scans, output):
    texts = [page.text for page in load_pages(output).values()]
    for old_name, new_name in ("p1", "x"), ("p2", "p1"), ("x", "p2"):
        (scans / f"a/{old_name}.tif").rename(scans / f"a/{new_name}.tif")
    assert read_archive(scans, output, *TEXT_FORMATS).processed_pages == []
    assert [page.text for page in load_pages(output).values()] == [texts[1], texts[0], *texts[2:]]
    assert find_corrected_pages(output) == ["a/p1"]


@pytest.mark.parametrize("suffix", ["pdf", "tif"])
def test_link_follows_its_target_when_a_page_is_inserted(tmp_path, suffix):
    scans = write_scans(tmp_path / "scans", {f"x.{suffix}": [1, 2]})
    output = tmp_path / "out"
    read_archive(scans, output)
    link_pages(output, "x_0001", "x_0002")
    correct_page(output, "x_0002")
    read_archive(write_scans(scans, {f"x.{suffix}": [1, 3, 2]}), output)
    assert list_linked_pages(output) == [(1, 3)]
    assert find_corrected_pages(output) == ["x_0003"]

    result = read_archive(write_scans(scans, {f"x.{suffix}": [1, 3]}), output)
    assert list_linked_pages(output) == []
    assert "a link that was set by hand is not used" in result.stderr
    assert any("link that was set by hand" in reason for reason in list_page_flags(output))
    assert not (output / "x_0003.txt").exists()


def test_link_holds_when_its_target_is_rescanned_and_renumbered(scans, output):
    link_pages(output, "a/p1", "a/p3")
    render_page(3).resize((780, 345)).save(scans / "a/p4.tif")
    read_archive(write_scans(scans, {"a/p3.tif": 9}), output)
    assert list_linked_pages(output) == [(1, 4)]


@pytest.mark.parametrize("moves_output", [True, False], ids=["with_output", "scans_only"])
@pytest.mark.parametrize("transfer", [Path.rename, shutil.copytree, copy_like_tar], ids=["mv", "cp", "tar"])
def test_moved_or_copied_archive_is_not_read_again(scans, output, tmp_path, transfer, moves_output):
    if moves_output:
        transfer(scans.parent, tmp_path / "new")
        output = tmp_path / "new/out"
    else:
        (tmp_path / "new").mkdir()
        transfer(scans, tmp_path / "new/scans")
    result = read_archive(tmp_path / "new/scans", output, *TEXT_FORMATS)
    assert (result.exit_code, result.processed_pages) == (0, [])
    pages = load_pages(output)
    assert list(pages) == ["a/p1", "a/p2", "a/p3", "b/p1"]
    assert all(page.source.path.startswith(str(tmp_path / "new")) for page in pages.values())
    assert find_corrected_pages(output) == ["a/p2"]


def test_archive_that_moved_with_its_output_needs_no_run(scans, output, tmp_path):
    assert str(scans) not in (output / ".broadsheet/plan.jsonl").read_text()
    scans.parent.rename(tmp_path / "new")
    assert run_cli_in_process("export", tmp_path / "new/out", "-f", "pdf").exit_code == 0
    (tmp_path / "new/out").rename(tmp_path / "alone")
    assert get_status(tmp_path / "alone")["pages"]["done"] == 4


def test_output_that_moved_alone_still_finds_its_scans(output, tmp_path):
    assert run_cli_in_process("export", output.rename(tmp_path / "alone"), "-f", "pdf").exit_code == 0


def test_move_after_one_directory_was_read_alone(scans, tmp_path):
    output = scans.parent / "out"
    read_archive(scans / "a", output)
    assert read_archive(scans, output).processed_pages == ["b/p1"]
    correct_page(output, "p2")
    new_scans = scans.rename(tmp_path / "moved")
    assert read_archive(new_scans, output).processed_pages == []
    assert list(load_pages(output)) == ["p1", "p2", "p3", "b/p1"]
    assert find_corrected_pages(output) == ["p2"]


def test_one_scan_of_a_moved_archive_stays_in_its_issue(scans, output, tmp_path):
    new_scans = scans.rename(tmp_path / "moved")
    assert read_archive(new_scans / "a/p3.tif", output, "--layout", "rlsa").processed_pages == ["a/p3"]
    assert [page.source.name for page in broadsheet.load(output / "a").pages] == ["a/p1", "a/p2", "a/p3"]


@pytest.mark.parametrize("input_name", ["", "a", "a/p02.tif"])
def test_renamed_file_takes_its_results_along(scans, output, input_name):
    run_cli_in_process("export", output, "-f", "hocr")
    (scans / "a/p2.tif").rename(scans / "a/p02.tif")
    assert read_archive(scans / input_name, output, *TEXT_FORMATS).processed_pages == []
    assert [page.source.name for page in broadsheet.load(output / "a").pages] == ["a/p1", "a/p02", "a/p3"]
    assert [name for name in list_visible_files(output) if "2" in name] == [
        "a/p02.corrections",
        "a/p02.hocr",
        "a/p02.txt",
    ]
    assert find_corrected_pages(output) == ["a/p02"]


@pytest.mark.parametrize("input_name", ["", "Post/1901-05-04"])
def test_renamed_directory_mends_the_date(tmp_path, input_name):
    scans = write_scans(tmp_path / "scans", {"Post/1901-05-03/1.png": 1, "Post/1901-05-03/2.png": 2})
    output = tmp_path / "out"
    read_archive(scans, output)
    correct_page(output, "Post/1901-05-03/2")
    (scans / "Post/1901-05-03").rename(scans / "Post/1901-05-04")
    assert read_archive(scans / input_name, output).processed_pages == []
    assert broadsheet.load(output).metadata == {"title": "Post", "date": "1901-05-04"}
    assert find_corrected_pages(output) == ["Post/1901-05-04/2"]
    assert not list(output.glob("Post/1901-05-03"))


def test_results_that_are_renamed_together_with_their_scans_are_replaced(scans):
    read_archive(scans, scans, "-f", "json,txt,md")
    correct_page(scans, "a/p2")
    (scans / "a").rename(scans / "c")
    for old_stem, new_stem in ("p3", "p4"), ("p2", "p3"):
        for path in list(scans.glob(f"c/{old_stem}.*")):
            path.rename(path.with_stem(new_stem))
    result = read_archive(scans, scans, "-f", "txt")
    assert (result.exit_code, result.processed_pages, "kept" in result.stderr) == (0, [], False)
    assert find_corrected_pages(scans) == ["c/p3"]
    assert [name for name in list_visible_files(scans / "c") if name.endswith((".md", ".json"))] == [
        "c.md",
        "p1.json",
        "p3.json",
        "p4.json",
    ]


@pytest.mark.parametrize("suffix", [".jp2", ".jpg"], ids=["lossless", "lossy"])
@pytest.mark.parametrize("is_given_alone", [False, True])
def test_converted_scans_keep_their_names_and_corrections(scans, output, suffix, is_given_alone):
    write_scans(scans, {"a/p4.tif": BLANK})
    read_archive(scans, output, *TEXT_FORMATS)
    edit_page(output, load_pages(output)["a/p4"], ApprovePage(True))
    expected_files = list_visible_files(output)
    for path in sorted(scans.rglob("*.tif")):
        Image.open(path).save(path.with_suffix(suffix))
        path.unlink()
        if is_given_alone:
            read_archive(path.with_suffix(suffix), output, *TEXT_FORMATS)
    assert "warning" not in read_archive(scans, output, *TEXT_FORMATS).stderr
    assert list_visible_files(output) == expected_files
    assert find_corrected_pages(output) == ["a/p2"]
    assert load_pages(output)["a/p4"].is_approved


@pytest.mark.parametrize("new_name", ["a/p2", "a/p9", "c/scan"])
def test_rescan_keeps_its_corrections(scans, output, new_name):
    (scans / "a/p2.tif").unlink()
    (scans / "c").mkdir()
    rescan(scans / f"{new_name}.tif", 2)
    read_archive(scans, output, *TEXT_FORMATS)
    assert find_corrected_pages(output) == [new_name]
    assert list_unused_corrections(output) == []


def test_corrections_of_a_replaced_page_are_set_aside_until_it_returns(scans, output):
    result = read_archive(write_scans(scans, {"a/p2.tif": 9}), output, *TEXT_FORMATS)
    [file_name] = list_unused_corrections(output)
    assert "Corrected" in (output / file_name).read_text()
    assert f"{file_name}: these corrections are set aside" in result.stderr
    assert [file_name in reason for reason in list_page_flags(output)] == [True]
    assert find_corrected_pages(output) == []

    read_archive(write_scans(scans, {"b/p2.tif": 2}), output, *TEXT_FORMATS)
    assert find_corrected_pages(output) == ["b/p2"]
    assert list_unused_corrections(output) == list_page_flags(output) == []


def test_corrections_never_pass_to_a_similar_page_of_the_same_archive(tmp_path):
    scans = make_scans(make_scans(tmp_path / "scans", "1.png", word="London"), "2.png", word="Dublin")
    output = tmp_path / "out"
    read_archive(scans, output)
    correct_page(output, "1")
    (scans / "2.png").replace(scans / "1.png")
    read_archive(scans, output)
    assert find_corrected_pages(output) == []
    assert len(list_unused_corrections(output)) == 1


def test_identical_page_in_another_issue_is_a_page_of_its_own(scans, output, tmp_path):
    other_scans = write_scans(tmp_path / "other", {"c/p1.tif": 1, "c/p2.tif": 8})
    assert read_archive(other_scans, output).processed_pages == ["c/p1", "c/p2"]
    assert len(load_pages(output)) == 6


def test_changed_scan_is_noticed_although_its_size_and_time_are_the_same(scans, output):
    shutil.copy2(scans / "a/p1.tif", scans.parent / "old.tif")
    write_scans(scans, {"a/p1.tif": 9})
    shutil.copystat(scans.parent / "old.tif", scans / "a/p1.tif")
    assert read_archive(scans, output).processed_pages == ["a/p1"]


def test_restored_corrections_reach_search_and_backups_are_left_alone(scans, output):
    backup_path = output / "backup/p2.corrections"
    backup_path.parent.mkdir()
    (output / "a/p2.corrections").rename(backup_path)
    assert "warning" not in read_archive(scans, output).stderr
    assert run_cli_in_process("search", output, "corrected").stdout == ""
    shutil.copy(backup_path, output / "a/p2.corrections")
    assert "Corrected" in run_cli_in_process("search", output, "corrected").stdout
    (output / "a/p2.corrections").write_text(backup_path.read_text().replace("Corrected", "Amended"))
    assert "Amended" in run_cli_in_process("search", output, "amended").stdout


def test_deleted_issue_is_reported_and_can_be_dropped(scans, output):
    shutil.rmtree(scans / "a")
    assert "All the files of 1 issue are gone, such as a/a" in read_archive(scans, output, *TEXT_FORMATS).stderr
    assert [entry["name"] for entry in get_status(output)["missing"]] == ["a/a"]
    assert "broadsheet drop --missing" in run_cli_in_process("export", output, "-f", "pdf").stderr
    assert "Dropped issue a/a." in run_cli_in_process("drop", output, "--missing").stderr
    assert run_cli_in_process("export", output, "-f", "pdf").exit_code == 0
    assert list_visible_files(output) == ["a/p2.corrections", "b/p1.md", "b/p1.searchable.pdf", "b/p1.txt"]
    assert list_unused_corrections(output) == ["a/p2.corrections"]


def test_deleted_page_keeps_its_results_until_it_returns_or_is_dropped(scans, output, tmp_path):
    for name in "p2", "p3":
        (scans / f"a/{name}.tif").rename(tmp_path / f"{name}.tif")
    read_archive(scans, output, *TEXT_FORMATS)
    assert [entry["name"] for entry in get_status(output)["missing"]] == ["a/p2", "a/p3"]
    (tmp_path / "p2.tif").rename(scans / "b/p2.tif")
    assert read_archive(scans, output, *TEXT_FORMATS).processed_pages == []
    assert find_corrected_pages(output) == ["b/p2"]
    assert (output / "a/p3.txt").exists()
    assert "Dropped page a/p3." in run_cli_in_process("drop", output, "--missing").stderr
    assert not (output / "a/p3.txt").exists()


def test_drop_takes_names_and_refuses_unknown_ones(output):
    assert [run_cli_in_process("drop", output, *names).exit_code for names in ([], ["b", "z"], ["b/"])] == [2, 2, 0]
    assert list(load_pages(output)) == ["a/p1", "a/p2", "a/p3"]


def test_copied_layout_files_are_not_ordered_again(scans, tmp_path):
    read_archive(scans, tmp_path / "one/in", "-f", "page")
    run_cli_in_process("order", tmp_path / "one/in", "-o", tmp_path / "one/out")
    correct_page(tmp_path / "one/out", "a/p2")
    copy_like_tar(tmp_path / "one", tmp_path / "two")
    result = run_cli_in_process("order", tmp_path / "two/in", "-o", tmp_path / "two/out")
    assert (result.exit_code, result.processed_pages) == (0, [])
    assert find_corrected_pages(tmp_path / "two/out") == ["a/p2"]
