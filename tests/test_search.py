"""Full-text search, and the maintenance of its index."""

import json

import pytest
from cli_helpers import run_cli_in_process
from factories import make_page, make_region, run_cli
from helpers import store_issue
from review_helpers import apply_edits, find_hits

import broadsheet
from broadsheet.errors import ExitCode, UsageError
from broadsheet.index import database
from broadsheet.index.article_text import locate_words
from broadsheet.index.query import parse_query
from broadsheet.index.refresh import open_index
from broadsheet.model import Link
from broadsheet.review.edits import RetypeLine


def make_text_page(text, number=1):
    return make_page([make_region(f"r{number}_1", text=text)], number=number)


def join_issue_names(hits):
    return "".join(sorted(hit.issue.name for hit in hits))


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    """Three issues, named a, b and c."""
    directory = tmp_path_factory.mktemp("out")
    linked_pages = [
        make_text_page("The Congreſs met at the CAFÉ by the light-\nhouse, a well-\nknown place of the towns-"),
        make_text_page("people and their cœur. Anglo-\nSaxon O'Brien saw a zeppelin.", number=2),
    ]
    multilingual_page = make_text_page("Պատրա՞ստ ես և հայ -\nրենիք שָׁלוֹם 東京都 zeppelin")
    store_issue(directory, "a", linked_pages, [Link("r1_1", "r2_1", "")], title="Le Télégramme", date="1901-05-03")
    store_issue(directory, "b", [multilingual_page], title="Zank", date="1934")
    store_issue(directory, "c", [make_text_page("zeppelin near or not; drop table")])
    return directory


@pytest.mark.parametrize(
    ("query", "expected_issues"),
    [
        # Normalization
        ("congress", "a"),
        ("cafe", "a"),
        ("CAFÉ", "a"),
        ("coeur", "a"),
        ("o’brien", "a"),
        ("պատրաստ", "b"),
        ("եւ", "b"),
        ("שלום", "b"),
        ("京都", "b"),
        # Hyphens at line ends
        ("lighthouse", "a"),
        ("light", ""),
        ("well-known", "a"),
        ("townspeople", "a"),
        ("saxon", "a"),
        ("anglo-saxon", "a"),
        ("ՀԱՅՐԵՆԻՔ", "b"),
        # Operators
        ("zeppelin", "abc"),
        ("zeppelin cafe", "a"),
        ("congr*", "a"),
        ('"met at the"', "a"),
        ("“met at”", "a"),
        ('"the met"', ""),
        ('"the ligh*"', "a"),
        ('"the ligh"*', "a"),
        ("cafe|table", "ac"),
        ('"met at|near or" zeppelin', "ac"),
        ("tab*|שלום|", "bc"),
        # FTS5 and SQL syntax is plain text
        ("NEAR(zeppelin) OR NOT", ""),
        ("NEAR OR NOT", "c"),
        ("'; DROP TABLE --", "c"),
        ("tokens:zeppelin", ""),
    ],
)
def test_query_matches_expected_issues(output_directory, query, expected_issues):
    assert join_issue_names(find_hits(output_directory, query)) == expected_issues


@pytest.mark.parametrize(
    ("filters", "expected_issues"),
    [
        ({"title": "telegramme"}, "a"),
        ({"title": "x' OR 1=1"}, ""),
        ({"since": "1901-05-04"}, "b"),
        ({"since": "1934-06", "until": "1934-07-01"}, "b"),
        ({"until": "1901"}, "a"),
        ({"since": "1901-05", "until": "1901-05-03", "title": "le"}, "a"),
    ],
)
def test_filters_select_expected_issues(output_directory, filters, expected_issues):
    assert join_issue_names(find_hits(output_directory, "zeppelin", **filters)) == expected_issues


@pytest.mark.parametrize(
    ("text", "filters"),
    [('"open', {}), ("*", {}), ("a*b", {}), ("?!", {}), ("x", {"since": "1901-13"}), ("x", {"title": "?"})],
)
def test_malformed_query_is_rejected(text, filters):
    with pytest.raises(UsageError):
        parse_query(text, **filters)


def test_hit_has_the_page_of_its_first_match(output_directory):
    [hit] = find_hits(output_directory, "brien")
    assert (hit.page_number, hit.page_name, hit.snippet.match) == (2, "a/p2", "O'Brien")


def test_word_split_across_pages_is_located_on_both(output_directory):
    [hit] = find_hits(output_directory, "townspeople")
    article = next(broadsheet.load_issues(output_directory)).articles[0]
    actual = [(location.region_id, location.line_index) for location in locate_words(article, hit.spans)]
    assert actual == [("r1_1", 2), ("r2_1", 0)]


def test_command_prints_citation_snippet_and_count(output_directory):
    result = run_cli_in_process("search", output_directory, "lighthouse", "--from", "1901")
    assert "a/p1 (Le Télégramme, 1901-05-03, page 1)" in result.stdout
    assert "[lighthouse,]" in result.stdout
    limited = run_cli_in_process("search", output_directory, "zeppelin", "--limit", 2)
    assert "Found 3 articles. The best 2 are listed." in limited.stderr


def test_json_output_has_the_documented_keys(output_directory):
    expected = {
        "issue": "a",
        "title": "Le Télégramme",
        "date": "1901-05-03",
        "page": 1,
        "name": "a/p1",
        "article": "a1_1",
        "headline": "",
        "snippet": ["The ", "Congreſs", " met at the CAFÉ by the lighthouse, a wellknown place"],
    }
    actual = json.loads(run_cli_in_process("search", output_directory, "congress", "--json").stdout)
    assert actual == expected


def test_command_rejects_malformed_query_and_wrong_directory(output_directory):
    assert run_cli_in_process("search", output_directory, '"open').exit_code == ExitCode.USAGE
    assert "no run" in run_cli_in_process("search", output_directory / "missing", "x").stderr
    assert "part of an output" in run_cli_in_process("search", output_directory / ".broadsheet", "x").stderr


def test_hits_are_printed_as_utf8_in_any_locale(output_directory, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert "[Պատրա՞ստ]" in run_cli("search", output_directory, "պատրաստ").stdout


def test_search_on_current_index_imports_neither_linker_nor_opencv(output_directory, monkeypatch):
    open_index(output_directory)
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    import_log = run_cli("search", output_directory, "zeppelin").stderr
    modules = {line.rpartition("|")[2].strip() for line in import_log.splitlines()}
    assert "broadsheet.index.search" in modules
    assert not modules & {"cv2", "broadsheet.reading_order.linking", "broadsheet.index.rows"}


def test_index_is_updated_after_corrections_and_new_issues(tmp_path):
    store_issue(tmp_path, "a", [make_text_page("the rnarket")])
    assert find_hits(tmp_path, "rnarket")
    apply_edits(tmp_path, 1, RetypeLine("r1_1", 0, "the market"))
    store_issue(tmp_path, "b", [make_text_page("a market")])
    assert not find_hits(tmp_path, "rnarket")
    assert join_issue_names(find_hits(tmp_path, "market")) == "ab"


def test_issue_with_damaged_corrections_is_omitted_with_a_warning(tmp_path):
    for name in "ab":
        store_issue(tmp_path, name, [make_text_page("market")])
    (tmp_path / "a").mkdir(exist_ok=True)
    (tmp_path / "a/p1.corrections").write_text("{")
    result = run_cli_in_process("search", tmp_path, "market")
    assert "warning: left out 1 issue." in result.stderr
    assert "Found 1 article." in result.stderr


def test_new_schema_version_rebuilds_the_index_and_deletes_other_versions(tmp_path, monkeypatch):
    store_issue(tmp_path, "a", [make_text_page("market")])
    old_path = open_index(tmp_path).path
    obsolete_paths = [old_path.with_name(name) for name in ("0.2.0.sqlite", "0.2.0.sqlite-journal", "0.2.0.lock")]
    unrelated_path = old_path.with_name("backup.sqlite")
    for path in (*obsolete_paths, unrelated_path):
        path.touch()
    monkeypatch.setattr(database, "SCHEMA_VERSION", database.SCHEMA_VERSION + 1)
    assert find_hits(tmp_path, "market")
    assert not any(path.exists() for path in (old_path, *obsolete_paths))
    assert unrelated_path.exists()
