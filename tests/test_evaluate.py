"""The metrics, and the `evaluate` command."""

import json

import pytest
from factories import make_column_region, make_page, run_cli

import broadsheet
from broadsheet.evaluation.metrics.order import compute_footrule, compute_kendall_tau
from broadsheet.evaluation.metrics.text import normalize_for_comparison
from broadsheet.model import Issue, Link

# Each page is a 2x2 grid: a, b | c, d on the first, and e, f | g, h on the second.
REGIONS = {
    letter: make_column_region(f"r{letter}", index % 2, 10 * (index % 4 // 2), 9, end=f"text {letter}.")
    for index, letter in enumerate("acbdegfh")
}


def write_issue(directory, page_specs, link_specs=()):
    """Write PAGE files. The page spec "ab cd" is two parts of two regions, and the link spec "ae" joins a to e."""
    pages = []
    for page_number, page_spec in enumerate(page_specs, 1):
        parts = [[REGIONS[letter] for letter in part_spec] for part_spec in page_spec.split()]
        pages.append(make_page(*parts, number=page_number))
    links = tuple(Link(f"r{source}", f"r{target}", "") for source, target in link_specs)
    broadsheet.save(Issue(tuple(pages), links), directory, "page")
    return directory


def run_evaluate(*arguments):
    return [json.loads(line) for line in run_cli("evaluate", *arguments, "--json").stdout.splitlines()]


@pytest.fixture
def ground_truth_directory(tmp_path):
    return write_issue(tmp_path / "truth", ["ab cd", "ef gh"], ["ae"])


@pytest.mark.parametrize(
    ("ranks", "expected_tau", "expected_footrule"),
    [([0, 1, 2, 3], 0, 0), ([3, 2, 1, 0], 1, 1), ([1, 0, 2, 3], 1 / 6, 2 / 8)],
)
def test_rank_distances_match_published_definitions(ranks, expected_tau, expected_footrule):
    assert compute_kendall_tau(ranks) == expected_tau
    assert compute_footrule(ranks) == expected_footrule


def test_normalization_ignores_transcription_conventions():
    assert normalize_for_comparison("„Geſell⸗\nschaft“ , ﬁn։") == normalize_for_comparison('"Gesellschaft", fin:')


def test_ground_truth_scores_perfectly_against_itself(ground_truth_directory):
    [row] = run_evaluate(ground_truth_directory, "--results", ground_truth_directory)
    labels = {"set": "truth", "from": "results", "order": ""}
    errors = dict.fromkeys(["missed", "tau", "footrule", "breaks", "issue_tau", "issue_footrule", "cer"], 0)
    accuracies = dict.fromkeys(["article_f1", "jump_recall", "jump_precision", "similarity"], 1)
    assert row == labels | errors | accuracies


def test_missing_link_affects_issue_metrics_but_not_page_order(ground_truth_directory, tmp_path):
    results_directory = write_issue(tmp_path / "results", ["ab cd", "ef gh"])
    [row] = run_evaluate(ground_truth_directory, "--results", results_directory)
    assert row["tau"] == 0
    assert row["jump_recall"] == 0
    assert row["issue_tau"] == round(4 / 28, 4)


def test_wrong_order_missed_region_and_wrong_link_are_scored(ground_truth_directory, tmp_path):
    results_directory = write_issue(tmp_path / "results", ["acbd", "ef h"], ["ah"])
    first_page, second_page, summary = run_evaluate(ground_truth_directory, "--results", results_directory, "--pages")
    assert first_page["tau"] == round(1 / 6, 4)
    assert first_page["breaks"] == 1
    assert first_page["article_f1"] == 0
    assert second_page["missed"] == 0.25
    assert summary["breaks"] == 0.75
    assert summary["jump_precision"] == 0
    assert summary["similarity"] == 0.875


def test_each_order_is_evaluated_from_regions_and_from_scans(tmp_path, front_page):
    scan_path = tmp_path / "p.png"
    front_page.save(scan_path)
    broadsheet.save(broadsheet.read(scan_path, lang="eng", jobs=1), tmp_path, "page")
    rows = run_evaluate(tmp_path, "--order", "learned,zones", "--lang", "eng", "-j", 1)
    actual_labels = [(row["from"], row["order"]) for row in rows]
    assert actual_labels == [("regions", "learned"), ("regions", "zones"), ("scans", "learned"), ("scans", "zones")]
    from_regions, _, from_scans, _ = rows
    assert from_regions["breaks"] == from_scans["breaks"] == 0
    assert from_scans["cer"] == 0


def test_evaluation_from_scans_requires_every_scan(ground_truth_directory):
    assert "not every PAGE file has its scan" in run_cli("evaluate", ground_truth_directory, "--from", "scans").stderr
