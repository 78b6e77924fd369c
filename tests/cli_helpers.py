"""Make small archives, run commands on them, and inspect their output."""

import hashlib
import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple
from unittest.mock import patch

from PIL import Image, ImageDraw
from typer.testing import CliRunner
from typeset import load_font

from broadsheet.cli import app, run_session
from broadsheet.errors import BroadsheetError
from broadsheet.execution.pool import InProcessWorkers
from broadsheet.pipeline.page_processor import PageProcessor

ALL_FORMATS = "txt,page,json,md,jsonl,mets,hocr,pdf,iiif"
FAULT_INJECTION_SCRIPT = """
import ctypes, os, sys, time

def is_inside(function_name):
    frame = sys._getframe()
    while frame and frame.f_code.co_name != function_name:
        frame = frame.f_back
    return frame is not None

def inject_fault(event, arguments):
    if event != "open" or "inputs" not in os.path.dirname(str(arguments[0])):
        return
    stem = os.path.splitext(os.path.basename(str(arguments[0])))[0]
    if stem == "crash" and (is_inside("process_page") or is_inside("list_scan_frames")):
        ctypes.string_at(0)
    if stem == "raise" and is_inside("process_page"):
        raise ZeroDivisionError("injected")
    if stem == "hang" and is_inside("process_page"):
        with open(os.path.join(os.path.dirname(__file__), "hanging"), "w") as file:
            file.write(str(os.getpid()))
        time.sleep(600)

sys.addaudithook(inject_fault)
"""


class CliResult(NamedTuple):
    """`stderr` is the error's message if the command raised one. `processed_pages` were not skipped as up to date."""

    exit_code: int
    stdout: str
    stderr: str
    processed_pages: list[str]


@cache
def render_small_scan(word):
    image = Image.new("L", (520, 190), 255)
    lines = [f"The news from {word} is good,", "and the harvest has begun in", "all the farms of the valley."]
    ImageDraw.Draw(image).multiline_text((30, 30), "\n".join(lines), 0, load_font(26), spacing=14)
    return image


def make_scans(directory, *names, word="London"):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        render_small_scan(word).save(directory / name)
    return directory


def run_cli_in_process(*arguments):
    """Run a command without worker processes, which is quick."""
    processed_pages = []
    process_page = PageProcessor.process_page

    def record_page(processor, source, *other_arguments):
        processed_pages.append(source.name)
        return process_page(processor, source, *other_arguments)

    with (
        patch.object(run_session, "open_workers", lambda *_: InProcessWorkers()),
        patch.object(PageProcessor, "process_page", record_page),
    ):
        result = CliRunner().invoke(app, list(map(str, arguments)))
    if isinstance(result.exception, BroadsheetError):
        return CliResult(result.exception.exit_code, result.stdout, str(result.exception), processed_pages)
    if not isinstance(result.exception, SystemExit | None):
        raise result.exception
    return CliResult(result.exit_code, result.stdout, result.stderr, processed_pages)


def get_status(output_directory):
    return json.loads(run_cli_in_process("status", output_directory, "--json").stdout)


@contextmanager
def start_cli(*arguments, module="broadsheet", **popen_options):
    """Yield the running command, and kill it when the block ends."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    with subprocess.Popen(command, **{"stderr": subprocess.PIPE, "text": True} | popen_options) as process:
        try:
            yield process
        finally:
            process.kill()


def make_fault_environment(directory):
    """Return an environment in which the files crash.*, raise.* and hang.* below `inputs/` do that to their worker."""
    (directory / "sitecustomize.py").write_text(FAULT_INJECTION_SCRIPT)
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(directory), *sys.path])}


def wait_until(condition, timeout_seconds=90):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was not met in {timeout_seconds} s"
        time.sleep(0.01)
    return result


def hash_files(directory):
    """Hash every file without the timestamps in PAGE. Files of the store, which hold times, count by name only."""
    hashes = {}
    for path in directory.rglob("*"):
        if path.is_file() and (path.suffix == ".tmp" or "runs" not in path.parts):
            data = re.sub(rb"<(Created|LastChange)>[^<]*", b"", path.read_bytes())
            data = b"" if ".broadsheet" in path.parts else data
            hashes[path.relative_to(directory).as_posix()] = hashlib.sha256(data).hexdigest()
    return hashes


def hash_visible_files(directory):
    return {name: file_hash for name, file_hash in hash_files(directory).items() if not name.startswith(".")}


def get_modification_times(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.stat().st_mtime_ns for path in paths}


def list_visible_files(directory):
    return sorted(name for name in get_modification_times(directory) if not name.startswith("."))
