"""Real processes that crash, hang, are killed, or run out of disk space."""

import os
import re
import resource
import signal
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest
from cli_helpers import (
    ALL_FORMATS,
    get_status,
    hash_files,
    hash_visible_files,
    list_visible_files,
    make_fault_environment,
    make_scans,
    run_cli_in_process,
    start_cli,
    wait_until,
)
from helpers import start_cluster
from layout_samples import PAGE_XML

ISSUE_COUNT = 8
PAGES_PER_ISSUE = 3
PAGE_COUNT = ISSUE_COUNT * PAGES_PER_ISSUE


@pytest.fixture(scope="module")
def reference_run(tmp_path_factory):
    """A command without its output directory, and the hashes of the files that it writes when nothing fails."""
    directory = tmp_path_factory.mktemp("archive")
    names = [f"{issue}/{page}.png" for issue in range(ISSUE_COUNT) for page in range(PAGES_PER_ISSUE)]
    command = "read", make_scans(directory / "scans", *names), "-f", ALL_FORMATS, "-o"
    assert run_cli_in_process(*command, directory / "out").exit_code == 0
    return command, hash_files(directory / "out")


def count_stored_pages(output_directory):
    return len(list(output_directory.glob(".broadsheet/pages/*/*.gz")))


def has_exited(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def make_inputs(command, directory, *stems):
    if command != "order":
        return make_scans(directory, *(f"{stem}.png" for stem in stems))
    directory.mkdir()
    for stem in stems:
        (directory / f"{stem}.xml").write_text(PAGE_XML)
    return directory


@pytest.mark.parametrize("command", ["read", "order", "show"])
def test_page_that_crashes_hangs_or_raises_fails_alone(tmp_path, command):
    inputs = make_inputs(command, tmp_path / "inputs", "crash", "good", "hang", "raise")
    arguments = command, inputs, "-o", tmp_path / "out"
    with start_cli(*arguments, "-j", 1, "--timeout", 4, env=make_fault_environment(tmp_path)) as process:
        stderr = process.communicate()[1]
    suffix = "xml" if command == "order" else "png"
    assert process.returncode == 5
    assert f"crash.{suffix}: its worker died (segmentation fault)" in stderr
    assert f"hang.{suffix}: it took more than 4 s" in stderr
    assert f"raise.{suffix}: it failed with ZeroDivisionError: injected" in stderr
    assert "Traceback" not in stderr
    assert {name.partition(".")[0] for name in list_visible_files(tmp_path / "out")} - {"inputs"} == {"good"}
    if command != "show":
        failed_names = [failure["name"] for failure in get_status(tmp_path / "out")["failures"]]
        assert failed_names == run_cli_in_process(*arguments).processed_pages == ["crash", "hang", "raise"]


def test_verbose_shows_where_a_worker_raised_crashed_or_hung(tmp_path):
    inputs = make_inputs("order", tmp_path / "inputs", "crash", "hang", "raise")
    arguments = "order", inputs, "-o", tmp_path / "out", "-j", 1, "--timeout", 2, "--verbose"
    with start_cli(*arguments, env=make_fault_environment(tmp_path)) as process:
        stderr = process.communicate()[1]
    assert "debug: [raise] process_and_store_page failed\nTraceback" in stderr
    assert 'raise ZeroDivisionError("injected")' in stderr
    assert len(set(re.findall(r"line (\d+),? in inject_fault", stderr))) == 3  # one stack for each fault


@pytest.mark.parametrize(("signal_number", "expected_code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_stopped_run_leaves_no_worker(tmp_path, signal_number, expected_code):
    scans = make_scans(tmp_path / "inputs", "hang.png")
    pid_path = tmp_path / "hanging"
    with start_cli("read", scans, "-o", tmp_path / "out", "-j", 1, env=make_fault_environment(tmp_path)) as process:
        worker_pid = int(wait_until(lambda: pid_path.exists() and pid_path.read_text()))
        assert get_status(tmp_path / "out")["running"]
        process.send_signal(signal_number)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == expected_code
    wait_until(lambda: has_exited(worker_pid), 10)
    status = get_status(tmp_path / "out")
    assert (status["running"], status["pages"]["pending"]) == (False, 1)


def test_kills_and_a_full_disk_do_not_change_the_final_files(reference_run, tmp_path):
    command, expected_hashes = reference_run
    for min_page_count in (2, 7):
        with start_cli(*command, tmp_path, "-j", 2):
            wait_until(lambda: count_stored_pages(tmp_path) >= min_page_count)  # noqa: B023

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}  # bytecode would be truncated, and kept
    with start_cli(*command, tmp_path, "-j", 1, preexec_fn=limit_file_size, env=environment) as process:
        assert "cannot be written: File too large" in process.communicate()[1]
    assert process.returncode == 1
    assert hash_visible_files(tmp_path).items() < expected_hashes.items()
    assert len(run_cli_in_process(*command, tmp_path).processed_pages) <= PAGE_COUNT - min_page_count
    assert hash_files(tmp_path) == expected_hashes


def test_concurrent_runs_and_shards_do_not_corrupt_the_output(reference_run, tmp_path):
    command, expected_hashes = reference_run
    with ExitStack() as exit_stack:
        processes = [
            exit_stack.enter_context(start_cli(*command, tmp_path, "-j", 1, "--shard", shard))
            for shard in ("1/2", "2/2", "1/1")
        ]
        summaries = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert sum(int(summary.split("Read ")[1].split()[0]) for summary in summaries) == PAGE_COUNT
    assert hash_files(tmp_path) == expected_hashes


def test_cluster_that_loses_a_worker_writes_the_files_of_a_local_run(reference_run, tmp_path):
    command, expected_hashes = reference_run
    output_directory = tmp_path / "out"
    with start_cluster(2) as (address, workers):
        with start_cli(*command, output_directory, "--scheduler", address) as process:
            wait_until(lambda: count_stored_pages(output_directory) >= 3 and psutil.Process(workers[0].pid).children())
            workers[0].kill()
            stderr = process.communicate(timeout=120)[1]
        assert process.returncode == 0, stderr
        assert hash_files(output_directory) == expected_hashes

        layout_files = make_inputs("order", tmp_path / "layouts", "p")
        with start_cli("order", layout_files, "-o", tmp_path / "ordered", "--scheduler", address, "-v") as process:
            assert "debug: [p] Ordered 3 regions" in process.communicate(timeout=120)[1]
        assert "The engines arrived." in (tmp_path / "ordered/p.txt").read_text()


def test_dask_is_needed_only_with_a_scheduler(tmp_path):
    scan_path = make_scans(tmp_path, "1.png") / "1.png"
    script = "import sys; sys.modules.update(distributed=None, dask=None); from broadsheet.cli import main; main()"
    command = [sys.executable, "-c", script, "read", scan_path]
    assert "London" in subprocess.check_output(command, text=True)
    result = subprocess.run([*command, "--scheduler", "tcp://127.0.0.1:1"], capture_output=True, text=True, check=False)
    assert result.returncode == 4
    assert "pip install" in result.stderr
    assert " 'distributed>=" in result.stderr
