"""Archives of earlier releases migrate with their files, metadata, corrections and links.

Each of `stored_archives/` has the scans a/p1, a/p2 (blank), a/p3 and b/p1, read with --metadata in every format. Then
p1 was linked to p3, p2 approved and p3 corrected.
"""

import os
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from archive_helpers import (
    edit_page,
    find_corrected_pages,
    list_linked_pages,
    list_unused_corrections,
    load_pages,
    read_archive,
    write_scans,
)
from cli_helpers import list_visible_files, run_cli_in_process

import broadsheet
from broadsheet.review.edits import Reset

ARCHIVES = sorted((Path(__file__).parent / "stored_archives").iterdir())
KILL_SCRIPT = """
import os, signal, sys
from unittest.mock import patch

from broadsheet.execution.pool import InProcessWorkers
from broadsheet.runner.context import RunContext
from broadsheet.runner.migration import prepare_store
from broadsheet.store.locks import Shard, lock_store
from pathlib import Path

def kill_at_rename(rename_count, replace=os.replace):
    def replace_or_die(*arguments):
        nonlocal rename_count
        if not rename_count:
            os.kill(os.getpid(), signal.SIGKILL)
        rename_count -= 1
        replace(*arguments)
    return replace_or_die

for rename_count, directory in enumerate(sys.argv[1:]):
    if not (pid := os.fork()):
        with patch("os.replace", kill_at_rename(rename_count)), lock_store(Path(directory), Shard()) as store:
            prepare_store(store, RunContext(InProcessWorkers()))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
"""
MAX_MIGRATION_RENAMES = 14


def extract_archive(path, directory):
    with tarfile.open(path) as archive:
        archive.extractall(directory, filter="data")
    return directory


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name.removesuffix(".tar.gz"))
def root(request, tmp_path):
    return extract_archive(request.param, tmp_path)


def insert_page(scans):
    (scans / "a/p3.png").rename(scans / "a/p4.png")
    (scans / "a/p2.png").rename(scans / "a/p3.png")
    write_scans(scans, {"a/p2.png": 2})


def test_moved_archive_keeps_its_names_metadata_and_corrections(root):
    expected_files = list_visible_files(root / "out")
    result = read_archive(root / "scans", root / "out")
    assert (result.exit_code, "warning" in result.stderr) == (0, False)
    assert list_visible_files(root / "out") == expected_files
    assert [issue.metadata["date"] for issue in broadsheet.load_issues(root / "out")] == ["1901-05-03", "1901-05-04"]
    assert [page.review for page in load_pages(root / "out").values()] == ["corrected", "approved", "corrected", ""]
    assert list_linked_pages(root / "out/a") == [(1, 3)]


def test_copy_that_lost_its_times_is_recognized(root):
    for path in (root / "scans").rglob("*.png"):
        path.touch()
    assert read_archive(root / "scans", root / "out").exit_code == 0
    assert list(load_pages(root / "out")) == ["a/p1", "a/p2", "a/p3", "b/p1"]
    assert list_unused_corrections(root / "out") == []


def test_page_that_is_inserted_before_the_migration_misplaces_nothing(root):
    insert_page(root / "scans")
    assert read_archive(root / "scans", root / "out").exit_code == 0
    assert [page.review for page in broadsheet.load(root / "out/a").pages] == ["corrected", "", "approved", "corrected"]
    assert find_corrected_pages(root / "out") == ["a/p4"]
    assert list_linked_pages(root / "out/a") == [(1, 4)]


def test_files_that_were_edited_before_the_migration_are_kept(root):
    edited_paths = [root / "out/a" / name for name in ("p1.txt", "p3.page.xml", "Post_1901-05-03.searchable.pdf")]
    for path in edited_paths:
        path.write_bytes(path.read_bytes() + b"edited")
    os.utime(edited_paths[0], (0, 0))
    result = read_archive(root / "scans", root / "out")
    assert result.exit_code == 5
    assert all(path.name in result.stderr and path.read_bytes().endswith(b"edited") for path in edited_paths)


def test_corrections_that_change_before_the_migration_are_exported(root):
    edit_page(root / "out", load_pages(root / "out")["a/p3"], Reset())
    run_cli_in_process("export", root / "out", "-f", "txt")
    assert "Corrected" not in (root / "out/a/p3.txt").read_text()


def test_store_of_a_later_version_is_refused(root):
    (root / "out/.broadsheet/version").write_text("99")
    assert "needs a newer Broadsheet" in read_archive(root / "scans", root / "out").stderr


def test_migration_survives_a_kill_before_each_of_its_writes(tmp_path):
    roots = [extract_archive(ARCHIVES[-1], tmp_path / str(index)) for index in range(MAX_MIGRATION_RENAMES)]
    command = [sys.executable, "-c", KILL_SCRIPT, *(root / "out" for root in roots)]
    exit_codes = list(map(int, subprocess.check_output(command).split()))
    assert (exit_codes[0], exit_codes[-1]) == (-signal.SIGKILL, 0)
    for root in roots:
        insert_page(root / "scans")
        assert read_archive(root / "scans", root / "out").exit_code == 0
        assert find_corrected_pages(root / "out") == ["a/p4"]
        assert list_linked_pages(root / "out/a") == [(1, 4)]
        assert broadsheet.load(root / "out/a").metadata["title"] == "Post"
