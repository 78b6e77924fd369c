"""Launch Chromium for the tests and benchmarks of the review desk."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager

from playwright.sync_api import Browser, sync_playwright

CHROMIUM_ARGUMENTS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-sync",
    "--disable-component-update",
]


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    """Use the executable in the variable CHROMIUM, or else the one on the PATH, or else Playwright's."""
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=path, args=CHROMIUM_ARGUMENTS)) as browser,
    ):
        yield browser
