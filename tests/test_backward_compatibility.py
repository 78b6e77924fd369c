"""Results and corrections that earlier releases wrote open whole. `stored/` has a corrected run of each release."""

import json
import shutil
from pathlib import Path

import pytest
from cli_helpers import get_status, run_cli_in_process

import broadsheet
from broadsheet.store.file_store import Store

STORED_RUNS = Path(__file__).parent / "stored"


def is_subset(old_value, new_value):
    """Later releases may add keys, and may change nothing else."""
    if isinstance(old_value, dict):
        return all(is_subset(value, new_value[key]) for key, value in old_value.items())
    if isinstance(old_value, list):
        return len(old_value) == len(new_value) and all(map(is_subset, old_value, new_value, strict=True))
    return old_value == new_value


@pytest.fixture(params=sorted(path.name for path in STORED_RUNS.iterdir()))
def output_directory(request, tmp_path):
    return shutil.copytree(STORED_RUNS / request.param, tmp_path / "out")


def test_run_keeps_its_text_links_and_corrections(output_directory, tmp_path):
    articles = broadsheet.load(output_directory).articles
    assert [article.pages for article in articles if "<Michaelmas>" in article.text] == [(1, 2)]
    old_path = next(output_directory.rglob("1.json"))
    assert "<Michaelmas>" in broadsheet.load(old_path).text
    assert run_cli_in_process("export", output_directory, "-f", "json", "-o", tmp_path / "new").exit_code == 0
    new_path = next((tmp_path / "new").rglob("1.json"))
    assert is_subset(json.loads(old_path.read_bytes()), json.loads(new_path.read_bytes()))


def test_run_works_with_status_and_search(output_directory):
    pages = get_status(output_directory)["pages"]
    assert (pages["done"], pages["pending"]) == (2, 0)
    hit = json.loads(run_cli_in_process("search", output_directory, "michaelmas", "--json").stdout)
    assert (hit["title"], hit["page"]) == ("Courier", 1)


def test_plan_and_record_keep_their_values_through_decoding(output_directory):
    store = Store(output_directory)
    [issue] = store.load_plan()
    record = store.load_record(issue.name)
    assert record.current_formats == record.formats != ()
    assert [page.fingerprint for page in record.pages[:2]] == [page.fingerprint for page in issue.pages[:2]]
    store.save_plan([issue])
    store.save_record(issue.name, record)
    assert (list(store.load_plan()), store.load_record(issue.name)) == ([issue], record)


def test_run_of_0_2_0_keeps_its_review_states_and_its_failure(tmp_path):
    output_directory = shutil.copytree(STORED_RUNS / "0.2.0", tmp_path / "out")
    assert [page.review for page in broadsheet.load(output_directory).pages] == ["corrected", "approved", ""]
    assert [failure["reason"] for failure in get_status(output_directory)["failures"]] == ["the file is empty"]
