"""A Dask scheduler that stops during a run."""

import signal

import psutil
import pytest
from cli_helpers import make_scans, start_cli, wait_until
from helpers import start_cluster


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM], ids=lambda value: value.name)
def test_lost_scheduler_gives_one_error_line(signal_number, tmp_path):
    scans = make_scans(tmp_path / "scans", *(f"{number}.png" for number in range(90)))
    with start_cluster(1) as (address, _):
        [scheduler] = [child for child in psutil.Process().children() if is_running_scheduler(child)]
        with start_cli("read", scans, "-o", tmp_path / "out", "--scheduler", address) as process:
            wait_until(lambda: any(tmp_path.glob("out/.broadsheet/pages/**/*.gz")))
            scheduler.send_signal(signal_number)
            stderr = process.communicate(timeout=60)[1]
    assert stderr == f"error: {address}: the Dask scheduler is gone. Run the same command again to resume.\n"
    assert process.returncode == 1


def is_running_scheduler(process):
    return process.status() != psutil.STATUS_ZOMBIE and "distributed.cli.dask_scheduler" in process.cmdline()
