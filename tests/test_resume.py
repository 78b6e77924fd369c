"""The same command again does only what is missing or has changed, and loses nothing."""

import json
import shutil
from dataclasses import replace

import pytest
from cli_helpers import (
    ALL_FORMATS,
    get_modification_times,
    get_status,
    hash_files,
    hash_visible_files,
    list_visible_files,
    make_scans,
    run_cli_in_process,
)
from PIL import Image

import broadsheet
from broadsheet.model import Issue, Link, Part


@pytest.fixture
def scans(tmp_path):
    return make_scans(tmp_path / "scans", "a/1.png", "a/2.png", "b/1.png")


@pytest.fixture
def output(scans, tmp_path):
    """The output directory of a finished run on `scans`."""
    assert read_into(scans, tmp_path / "out").processed_pages == ["a/1", "a/2", "b/1"]
    return tmp_path / "out"


def read_into(scans, output, *options):
    return run_cli_in_process("read", scans, "-o", output, *options)


def run_from_scratch(scans, *options):
    """Return the output directory of an uninterrupted first run."""
    read_into(scans, scans.parent / "fresh", *options)
    return scans.parent / "fresh"


def test_finished_run_modifies_no_file(scans, output):
    times_before = {name: time for name, time in get_modification_times(output).items() if "lock" not in name}
    result = read_into(scans, output)
    assert (result.exit_code, result.processed_pages) == (0, [])
    assert "3 had been done already" in result.stderr
    assert times_before.items() <= get_modification_times(output).items()


def test_only_a_missing_file_is_written(scans, output):
    (output / "a/2.txt").unlink()
    (output / "a/1.txt").write_text("corrected by hand")
    assert read_into(scans, output).processed_pages == []
    assert "London" in (output / "a/2.txt").read_text()
    assert (output / "a/1.txt").read_text() == "corrected by hand"


def test_changed_scan_is_read_again_and_every_format_is_updated(scans, output):
    run_cli_in_process("export", output, "-f", "hocr")
    make_scans(scans, "a/2.png", word="Dublin")
    assert read_into(scans, output, "-f", "txt").processed_pages == ["a/2"]
    assert all("Dublin" in (output / name).read_text() for name in ("a/2.txt", "a/2.hocr", "a/a.md"))


def test_changed_settings_read_every_page_again(scans, output):
    assert len(read_into(scans, output, "--layout", "rlsa").processed_pages) == 3
    assert hash_files(output) == hash_files(run_from_scratch(scans, "--layout", "rlsa"))


def test_inserted_page_renumbers_the_others_without_reading_them(scans, output):
    make_scans(scans, "a/0.png")
    assert read_into(scans, output).processed_pages == ["a/0"]
    assert hash_visible_files(output) == hash_visible_files(run_from_scratch(scans))


def test_new_metadata_regroups_without_reading_and_deletes_the_old_issue(scans, output, tmp_path):
    (tmp_path / "m.csv").write_text("file,title,date\na/1.png,T,1901-01-01\na/2.png,T,1901-01-02\n")
    result = read_into(scans, output, "--metadata", tmp_path / "m.csv")
    assert result.processed_pages == []
    assert "No metadata is given for 1 of the scans" in result.stderr
    markdown_names = [name for name in list_visible_files(output) if name.endswith(".md")]
    assert markdown_names == ["a/T_1901-01-01.md", "a/T_1901-01-02.md", "b/1.md"]


def test_moved_scans_are_not_read_again(scans, output, tmp_path):
    moved_scans = scans.rename(tmp_path / "moved")
    assert run_cli_in_process("export", output, "-f", "pdf,alto").exit_code == 3
    assert (output / "a/1.alto.xml").exists()
    assert not list(output.rglob("*.pdf"))
    assert "the scan is gone" in get_status(output)["failures"][0]["reason"]
    assert read_into(moved_scans, output, "-f", "pdf").processed_pages == []
    assert get_status(output)["issues"] == {"total": 2, "done": 2, "failed": 0, "pending": 0}


def test_one_page_is_read_again_within_its_issue(scans, output):
    assert read_into(scans / "a/2.png", output, "--layout", "rlsa").processed_pages == ["a/2"]
    assert [page.settings["layout"] for page in broadsheet.load(output / "a").pages] == ["network", "rlsa"]
    assert get_status(output)["pages"]["done"] == 3


def test_separate_runs_never_overwrite_each_other(tmp_path):
    output = tmp_path / "out"
    for name, word in (("x/a.tif", "London"), ("x/a.jpg", "Dublin"), ("y/a.tif", "Paris")):
        read_into(make_scans(tmp_path, name, word=word) / name, output, "-f", "txt,md")
        (tmp_path / name).rename(tmp_path / f"{word}.gone")
    for name, word in (("a", "London"), ("a.jpg", "Dublin"), ("a~2", "Paris")):
        assert word in (output / f"{name}.txt").read_text()
        assert word in (output / f"{name}.md").read_text()


def test_results_beside_the_scans_replace_none_and_are_not_taken_for_scans(tmp_path):
    scans = make_scans(tmp_path / "scans", "issue.pdf", "more/1.jpg")
    hashes_before = hash_files(scans)
    assert len(read_into(scans, scans, "-f", ALL_FORMATS).processed_pages) == 2
    assert read_into(scans, scans, "-f", ALL_FORMATS).processed_pages == []
    assert hashes_before.items() < hash_files(scans).items()


def test_corrupted_or_deleted_scan_keeps_its_results(scans, output):
    hashes_before = hash_files(output / "a")
    (scans / "a/2.png").write_bytes(b"half a copy")
    assert read_into(scans, output).exit_code == 5
    assert hash_files(output / "a") == hashes_before
    assert get_status(output)["pages"] == {"total": 3, "done": 2, "failed": 1, "pending": 0}
    (scans / "a/2.png").unlink()
    assert "2.png is gone" in read_into(scans, output).stderr
    assert (output / "a/2.txt").exists()


def test_failed_page_is_retried(scans, tmp_path):
    output = tmp_path / "out"
    (scans / "a/2.png").write_bytes(b"")
    assert read_into(scans, output, "-f", ALL_FORMATS).exit_code == 5
    assert "the file is empty" in run_cli_in_process("status", output).stdout
    make_scans(scans, "a/2.png")
    assert read_into(scans, output, "-f", ALL_FORMATS).processed_pages == ["a/2"]
    assert hash_files(output) == hash_files(run_from_scratch(scans, "-f", ALL_FORMATS))


def test_damaged_store_is_repaired(scans, output):
    page_path = output / ".broadsheet/pages/a/1.jsonl.gz"
    page_path.write_bytes(page_path.read_bytes()[:-20])
    (output / ".broadsheet/issues/a/a.record").write_text("{")
    assert read_into(scans, output).exit_code == 5
    assert read_into(scans, output).processed_pages == ["a/1"]
    assert hash_files(output) == hash_files(run_from_scratch(scans))


def test_links_and_relinked_parts_are_stored_and_exported(scans, tmp_path, monkeypatch):
    def link_first_pages(issue, jump_notes, model):
        if len(issue.pages) == 1:
            return issue
        first_page, second_page = issue.pages
        first_page = replace(first_page, parts=(Part(("r1_1",), (0.25,)),))
        return Issue((first_page, second_page), (Link("r1_1", "r2_1", "note"),), issue.metadata)

    monkeypatch.setattr("broadsheet.pipeline.issue_linking.link_issue", link_first_pages)
    read_into(scans, tmp_path / "out", "-f", "txt")
    monkeypatch.undo()
    assert run_cli_in_process("export", tmp_path / "out", "-f", "json").processed_pages == []
    result = json.loads((tmp_path / "out/a/1.json").read_bytes())
    assert (result["links"][0]["target"], result["page"]["parts"][0]["joins"]) == ("r2_1", [0.25])


def test_export_from_the_store_or_from_json_matches_read(scans, output, tmp_path):
    expected = hash_visible_files(run_from_scratch(scans, "-f", ALL_FORMATS))
    assert run_cli_in_process("export", output, "-f", ALL_FORMATS, "-o", tmp_path / "elsewhere").exit_code == 0
    assert hash_visible_files(tmp_path / "elsewhere") == expected
    shutil.rmtree(output / ".broadsheet")
    (output / "notes.json").write_text('{"format": "another"}')
    assert run_cli_in_process("export", output, "-f", ALL_FORMATS).exit_code == 0
    (output / "notes.json").unlink()
    assert hash_visible_files(output) == expected


def test_show_needs_neither_json_files_nor_a_finished_run(scans, tmp_path):
    read_into(scans, tmp_path / "out", "-f", "txt", "--shard", "2/2")
    result = run_cli_in_process("show", tmp_path / "out", "-o", tmp_path / "out")
    assert (result.exit_code, result.processed_pages) == (0, [])
    assert (tmp_path / "out/b/1.overlay.png").exists()


def test_iiif_urls_persist_until_they_are_changed(scans, output):
    def get_manifest_id():
        return json.loads((output / "a/a.iiif.json").read_bytes())["id"]

    run_cli_in_process("export", output, "-f", "iiif", "--base-url", "https://example.org/one")
    make_scans(scans, "a/2.png", word="Dublin")
    read_into(scans, output)
    assert get_manifest_id() == "https://example.org/one/a/a.iiif.json"
    run_cli_in_process("export", output, "-f", "iiif", "--base-url", "https://example.org/two")
    assert get_manifest_id() == "https://example.org/two/a/a.iiif.json"


def test_shards_split_by_issue_and_together_match_one_run(scans, tmp_path):
    output = tmp_path / "out"
    assert read_into(scans, output, "--shard", "1/3").processed_pages == ["a/1", "a/2"]
    status = get_status(output)
    assert status["pages"] == {"total": 3, "done": 2, "failed": 0, "pending": 1}
    assert status["seconds_left"] == pytest.approx(1 / status["pages_per_second"], abs=0.1)
    assert "b/1: the issue is not finished" in run_cli_in_process("export", output, "-f", "txt").stderr
    assert [read_into(scans, output, "--shard", shard).exit_code for shard in ("2/3", "3/3", "0/3")] == [0, 0, 2]
    assert hash_files(output) == hash_files(run_from_scratch(scans))


def test_status_lists_the_worst_page_first(scans, output, small_page):
    small_page.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(scans / "b/[red]mirrored.png")
    read_into(scans, output)
    assert get_status(output)["doubtful"][0]["name"] == "b/[red]mirrored"
    assert "b/[red]mirrored" in run_cli_in_process("status", output).stdout
    assert run_cli_in_process("status", scans).exit_code == 3
