"""The public plug-in interface of docs/outside-models.md."""

import logging
import sys
import traceback

import pytest
from cli_helpers import run_cli_in_process
from engine_helpers import make_scan
from mock_servers import API_KEY, isolated_remote_environment  # noqa: F401

import broadsheet
from broadsheet.errors import UsageError

pytestmark = pytest.mark.usefixtures("isolated_remote_environment")

PLUGIN_SOURCE = """
import io

from mock_servers import API_KEY, detect_line_boxes
from PIL import Image

from broadsheet.engines.tiles import Limits
from broadsheet.geometry import Box
from broadsheet.model import Word
from broadsheet.outside.faults import BusyError, ServiceError


class EchoEngine:
    limits = Limits(width=4000, height=4000, image_bytes=4_000_000)
    version = "1"

    def __init__(self, remote_config):
        self.timeout = remote_config.timeout

    def words(self, image, languages):
        text = f"{languages[0]}:{self.timeout:g}"
        return [Word(text, Box(*box), 0.9) for box in detect_line_boxes(Image.open(io.BytesIO(image)))]


class BusyEngine(EchoEngine):
    def words(self, image, languages):
        raise BusyError(API_KEY)


class CrashingEngine(EchoEngine):
    def words(self, image, languages):
        raise RuntimeError(API_KEY)


class AbortingEngine(CrashingEngine):
    def words(self, image, languages):
        try:
            super().words(image, languages)
        except RuntimeError as error:
            raise ServiceError("wrong key") from error
"""
ENTRY_POINTS = """
[broadsheet.engines]
echo = example_plugin:EchoEngine
busy = example_plugin:BusyEngine
crashing = example_plugin:CrashingEngine
aborting = example_plugin:AbortingEngine
"""


@pytest.fixture(autouse=True)
def installed_plugin(tmp_path, monkeypatch):
    site_directory = tmp_path / "site"
    metadata_directory = site_directory / "example_plugin-1.dist-info"
    metadata_directory.mkdir(parents=True)
    (metadata_directory / "METADATA").write_text("Name: example_plugin\nVersion: 1\n")
    (metadata_directory / "entry_points.txt").write_text(ENTRY_POINTS)
    (site_directory / "example_plugin.py").write_text(PLUGIN_SOURCE)
    monkeypatch.syspath_prepend(site_directory)
    yield
    sys.modules.pop("example_plugin", None)


def read_with_plugin(directory, engine):
    """Return the page and the usage."""
    usages = []
    issue = broadsheet.read(
        make_scan(directory), engine=engine, lang="eng", call_timeout=7, jobs=1, on_usage=usages.append
    )
    return issue.pages[0], usages[0]


def test_plugin_receives_languages_and_timeout_and_is_cached(tmp_path):
    for expected_calls, expected_cached in (1, 0), (0, 1):
        page, usage = read_with_plugin(tmp_path, "echo")
        assert page.text.split() == ["en:7"] * 3
        assert (usage.calls, usage.cached) == (expected_calls, expected_cached)


def test_show_accepts_a_plugin_engine(tmp_path):
    options = "--engine", "echo", "--lang", "eng"
    result = run_cli_in_process("show", make_scan(tmp_path), "-o", tmp_path / "overlay.png", *options)
    assert result.exit_code == 0
    assert "Outside calls: 1" in result.stderr
    assert (tmp_path / "overlay.png").exists()


def test_unknown_engine_error_lists_plugins(tmp_path):
    with pytest.raises(UsageError, match=r"choose from lstm, tesseract, .*, echo"):
        read_with_plugin(tmp_path, "nonexistent")


@pytest.mark.parametrize(
    ("engine", "expected_reason", "expected_calls"), [("busy", "service unavailable", 3), ("crashing", "malformed", 1)]
)
def test_plugin_exception_falls_back_and_its_message_is_not_logged(
    tmp_path, caplog, engine, expected_reason, expected_calls
):
    caplog.set_level(logging.DEBUG, logger="broadsheet")
    _, usage = read_with_plugin(tmp_path, engine)
    assert usage.fallbacks == {expected_reason: 1}
    assert usage.calls == expected_calls
    assert expected_reason in caplog.text
    assert API_KEY not in caplog.text


def test_service_error_aborts_and_traceback_omits_third_party_cause(tmp_path):
    with pytest.raises(UsageError, match="wrong key") as error_info:
        read_with_plugin(tmp_path, "aborting")
    assert API_KEY not in "".join(traceback.format_exception(error_info.value))
