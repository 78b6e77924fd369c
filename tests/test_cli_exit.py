"""What the command line does when the interpreter exits."""

import subprocess
import sys

import pytest

EXIT_SCRIPT = """
import atexit, gc, sys
atexit.register(lambda: print(gc.get_freeze_count() > 0))
gc.unfreeze()
from broadsheet.cli import main
try:
    main()
finally:
    {statement}
"""


def run_version_command(final_statement):
    command = [sys.executable, "-c", EXIT_SCRIPT.format(statement=final_statement), "--version"]
    return subprocess.run(command, capture_output=True, text=True, check=True)


def test_exit_skips_the_last_garbage_collection():
    assert run_version_command("pass").stdout.splitlines()[-1] == "True"


def test_exit_reports_no_leaks_after_triton_is_imported():
    pytest.importorskip("triton")
    assert run_version_command("import triton").stderr == ""
