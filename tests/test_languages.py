"""Test how --lang resolves to language files, with a local mirror for downloads."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from broadsheet.errors import MissingDependencyError
from broadsheet.ocr import language_files
from broadsheet.ocr.language_files import find_language_files, load_checksums

POLL_INTERVAL_SECONDS = 0.01
MAX_BUNDLED_MODEL_BYTES = 3_000_000


@pytest.fixture
def mirror_directory(tmp_path, monkeypatch):
    """The directory that a local mirror serves. Installed language files are hidden."""
    directory = tmp_path / "mirror"
    directory.mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory))
    threading.Thread(target=server.serve_forever, args=(POLL_INTERVAL_SECONDS,)).start()
    monkeypatch.setenv("BROADSHEET_TESSDATA_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("BROADSHEET_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("TESSDATA_PREFIX", raising=False)
    monkeypatch.setattr(language_files, "SYSTEM_TESSDATA_DIRECTORIES", ())
    yield directory
    server.shutdown()
    server.server_close()


def test_downloaded_language_file_is_cached(mirror_directory, monkeypatch):
    monkeypatch.setitem(load_checksums(), "tam", hashlib.sha256(b"model").hexdigest())
    mirror_path = mirror_directory / "tam.traineddata"
    mirror_path.write_bytes(b"model")
    (cached_path,) = find_language_files("tam")
    mirror_path.unlink()
    assert find_language_files("tam") == (cached_path,)
    assert cached_path.read_bytes() == b"model"


def test_download_with_wrong_checksum_is_discarded(mirror_directory, tmp_path):
    (mirror_directory / "tam.traineddata").write_bytes(b"tampered")
    with pytest.raises(MissingDependencyError, match="checksum"):
        find_language_files("tam")
    assert not (tmp_path / "cache").exists()


def test_download_error_names_the_status_and_tessdata_prefix(mirror_directory):
    with pytest.raises(MissingDependencyError, match=r"404.*TESSDATA_PREFIX"):
        find_language_files("tam")


def test_tessdata_prefix_takes_precedence_and_paths_combine_with_codes(tmp_path, monkeypatch):
    monkeypatch.setenv("TESSDATA_PREFIX", str(tmp_path))
    hebrew_path = tmp_path / "heb.traineddata"
    hebrew_path.touch()
    assert find_language_files(f"eng+heb+{hebrew_path}") == (language_files.LATIN_MODEL_PATH, hebrew_path)


def test_path_containing_a_plus_sign_is_not_split(tmp_path):
    path = tmp_path / "a+b.traineddata"
    path.touch()
    assert find_language_files(str(path)) == (path,)


@pytest.mark.parametrize("lang", ["auto", "hye", "eng", "fra", "deu", "frk", "deu_latf"])
def test_bundled_language_resolves_to_small_packaged_files(mirror_directory, lang):
    for path in find_language_files(lang):
        assert path.parent == language_files.WEIGHTS_DIRECTORY
        assert path.stat().st_size < MAX_BUNDLED_MODEL_BYTES
