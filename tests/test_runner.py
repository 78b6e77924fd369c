"""Finding pages, naming their results, and running them in worker processes."""

import logging
import os
import subprocess
import sys
from contextlib import closing
from functools import partial

import pytest
from PIL import Image

import broadsheet
from broadsheet.discovery.scans import find_pages
from broadsheet.errors import InputError, UsageError
from broadsheet.execution.pool import LocalWorkers, parallel_map
from broadsheet.execution.scheduler import Failure, Task, run_jobs, run_single_task


def make_blank_scans(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), 255).save(directory / name, "PNG")


def list_page_names(*inputs):
    return [source.name for source in find_pages(inputs)]


def run_in_workers(function, values):
    jobs = (run_single_task(Task(f"page{value}", partial(function, value), None)) for value in values)
    with closing(LocalWorkers(2)) as workers:
        return dict(run_jobs(jobs, workers))


def test_directories_are_searched_in_natural_order_without_system_files(tmp_path):
    make_blank_scans(tmp_path, "b/p10.png", "b/p2.PNG", "a/1.tif", "b/._p2.png", "b/Thumbs.db", "b/p2.overlay.png")
    make_blank_scans(tmp_path, ".git/x.png", "a/@eaDir/1.tif/THUMB.jpg", "$RECYCLE.BIN/old.png")
    (tmp_path / "b/loop").symlink_to(tmp_path)
    assert list_page_names(tmp_path) == ["a/1", "b/p2", "b/p10"]


def test_page_names_are_unique(tmp_path):
    make_blank_scans(tmp_path, "a.tif", "a.jpg", "b_0001.png", "x/1.png", "y/1.png")
    Image.new("L", (8, 8)).save(tmp_path / "b.tif", save_all=True, append_images=[Image.new("L", (8, 8))])
    assert list_page_names(tmp_path) == ["a.jpg", "a.tif", "b_0001", "b_0002", "b_0001~2", "x/1", "y/1"]
    assert list_page_names(tmp_path / "x/1.png", tmp_path / "y/1.png") == ["x/1", "y/1"]
    assert list_page_names(tmp_path / "x", tmp_path / "y", tmp_path / "x") == ["x/1", "y/1"]


def test_directory_without_scans_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no TIFF"):
        broadsheet.read(tmp_path)


def test_task_that_kills_its_worker_fails_alone():
    def exit_on_two(value):
        if value == 2:
            os._exit(1)
        return value

    assert run_in_workers(exit_on_two, [1, 2, 3]) == {0: 1, 1: Failure("its worker died (exit code 1)"), 2: 3}


def test_worker_log_records_reach_the_caller_tagged_by_page(caplog, monkeypatch):
    def log_and_divide(value):
        logging.getLogger("broadsheet.example").debug("Dividing by %d", value)
        return 1 / value

    monkeypatch.setattr(logging.getLogger("broadsheet"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("broadsheet"), "propagate", False)
    with caplog.at_level(logging.DEBUG, "broadsheet"):
        run_in_workers(log_and_divide, [0, 1])
    messages = {(record.subject, record.getMessage()) for record in caplog.records}
    assert {("page0", "Dividing by 0"), ("page1", "Dividing by 1")} <= messages
    [failure] = [record for record in caplog.records if record.exc_text]
    assert failure.subject == "page0"
    assert "return 1 / value" in failure.exc_text


def test_exception_from_a_worker_carries_its_traceback():
    def divide(value):
        return 1 / value

    with pytest.raises(ZeroDivisionError, match="return 1 / value"):
        list(parallel_map(divide, [1, 0], 2))


def test_read_warns_of_an_unreadable_page_and_returns_the_others(small_page, tmp_path):
    small_page.save(tmp_path / "1.png")
    (tmp_path / "2.png").touch()
    with pytest.warns(UserWarning, match="2.png: the file is empty"):
        issue = broadsheet.read(tmp_path, jobs=1)
    assert "fishing boats" in issue.text
    assert [path.name for path in broadsheet.save(issue, tmp_path / "out", ["txt"])] == ["1.txt"]
    with pytest.raises(InputError, match=r"2\.png: the file is empty"):
        broadsheet.read(tmp_path / "2.png")
    with pytest.raises(UsageError, match="at least 1"):
        broadsheet.read(tmp_path, jobs=0)


def test_import_disables_onnx_runtime_telemetry(tmp_path):
    environment = {"PYTHONPATH": os.pathsep.join(sys.path), "HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", "import broadsheet.utils.onnx_session"], env=environment, check=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_workers_are_forked_only_from_a_single_threaded_process():
    script = """
import sys, threading
from broadsheet.execution.pool import parallel_map

def check_inheritance():
    return list(parallel_map(lambda _: hasattr(sys, "marker"), [1, 2], 2))

sys.marker = True
print(check_inheritance())
threading.Thread(target=threading.Event().wait, daemon=True).start()
print(check_inheritance())
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output == "[True, True]\n[False, False]\n"


def test_script_without_main_guard_gets_the_same_result_from_workers(small_page, tmp_path):
    for name in ("1.png", "2.png"):
        small_page.save(tmp_path / name)
    script = "import broadsheet\nprint(broadsheet.read('.', jobs=2) == broadsheet.read('.', jobs=1))"
    (tmp_path / "script.py").write_text(script)
    assert subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True) == "True\n"
