"""The output of `order` is a store like `read`'s: it resumes, and works with status, search, review and export."""

import json
import shutil

import pytest
from cli_helpers import get_status, hash_visible_files, list_visible_files, make_scans, run_cli_in_process
from layout_samples import PAGE_XML, write_mets_issue
from lxml import etree
from review_helpers import apply_edits

import broadsheet
from broadsheet.review.edits import ApprovePage, ArrangeRegions, RetypeLine


@pytest.fixture
def inputs(tmp_path):
    return write_mets_issue(tmp_path / "in")


@pytest.fixture
def output_directory(inputs, tmp_path):
    assert run_cli_in_process("order", inputs, "-o", tmp_path / "out").processed_pages == ["z", "a"]
    return tmp_path / "out"


def assert_mets_points_at_existing_ids(output_directory):
    mets = etree.parse(output_directory / "day.mets.xml")
    for file_id, name in (("ALTO00001", "z"), ("ALTO00002", "a")):
        referenced_ids = set(mets.xpath(f"//*[@FILEID='{file_id}']/@BEGIN"))
        assert len(referenced_ids) > 1
        assert referenced_ids <= set(etree.parse(output_directory / f"{name}.alto.xml").xpath("//@ID"))


def test_status_search_and_load_accept_the_output(output_directory):
    status = get_status(output_directory)
    assert (status["pages"]["done"], status["issues"]["done"]) == (2, 1)
    hit = json.loads(run_cli_in_process("search", output_directory, "began", "--json").stdout)
    assert (hit["title"], hit["date"], hit["name"], hit["headline"]) == ("Post", "1814-04-02", "z", "NEWS")
    assert broadsheet.load(output_directory) == broadsheet.load(sorted(output_directory.glob("*.json")))


def test_export_gives_the_files_that_order_would(inputs, tmp_path, output_directory):
    run_cli_in_process("order", inputs, "-o", tmp_path / "text", "-f", "txt")
    formats = "txt,page,json,md,jsonl,mets"
    assert run_cli_in_process("export", tmp_path / "text", "-f", formats, "-o", tmp_path / "copy").exit_code == 0
    assert run_cli_in_process("export", tmp_path / "text", "-f", formats).exit_code == 0
    expected = hash_visible_files(output_directory)
    assert hash_visible_files(tmp_path / "copy") == hash_visible_files(tmp_path / "text") == expected


def test_only_changed_pages_are_ordered_again(inputs, output_directory):
    assert run_cli_in_process("order", inputs, "-o", output_directory).processed_pages == []
    alto_path = inputs / "ALTO/a.xml"
    alto_path.write_text(alto_path.read_text().replace("soap", "candles"))
    assert run_cli_in_process("order", inputs, "-o", output_directory).processed_pages == ["a"]
    assert "Buy candles" in (output_directory / "day.md").read_text()
    mets_path = inputs / "day-METS.xml"
    mets_path.write_text(mets_path.read_text().replace("ADVERTISEMENT", "PARAGRAPH"))
    assert run_cli_in_process("order", inputs, "-o", output_directory).processed_pages == ["z", "a"]
    assert "advertisement" not in (output_directory / "day.jsonl").read_text()


def test_one_alto_file_is_ordered_again_within_its_mets_issue(inputs, output_directory):
    result = run_cli_in_process("order", inputs / "ALTO/a.xml", "-o", output_directory, "--order", "zones")
    assert result.processed_pages == ["a"]
    issue = broadsheet.load(output_directory)
    assert issue.metadata["title"] == "Post"
    assert [page.settings["order"] for page in issue.pages] == ["learned", "zones"]
    assert issue.pages[1].regions[0].kind == "advertisement"


def test_shards_split_layout_files_by_issue(tmp_path):
    for name in "ab":
        write_mets_issue(tmp_path / "in" / name)
    for shard, expected_pages in (("1/2", ["a/z", "a/a"]), ("2/2", ["b/z", "b/a"])):
        result = run_cli_in_process("order", tmp_path / "in", "-o", tmp_path / "out", "--shard", shard)
        assert result.processed_pages == expected_pages
    assert get_status(tmp_path / "out")["issues"] == {"total": 2, "done": 2, "failed": 0, "pending": 0}


def test_corrected_order_is_written_into_the_original_alto(output_directory):
    apply_edits(output_directory, 1, ArrangeRegions([["p1_b"], ["p1_h"]]), ApprovePage(True))
    assert run_cli_in_process("export", output_directory, "-f", "mets").exit_code == 0
    alto = etree.parse(output_directory / "z.alto.xml")
    assert [block.get("ID") for block in alto.iter("{*}TextBlock")] == ["b", "h"]
    assert alto.find(".//{*}String").get("STYLE") == "bold"
    assert_mets_points_at_existing_ids(output_directory)


def test_corrected_text_reaches_every_format_and_survives_another_run(inputs, output_directory):
    apply_edits(output_directory, 1, RetypeLine("p1_b", 0, "It ended."))
    assert run_cli_in_process("order", inputs, "-o", output_directory, "--order", "zones").exit_code == 0
    for name in ("z.txt", "z.alto.xml", "z.page.xml", "day.md"):
        assert "ended." in (output_directory / name).read_text()
    assert 'STYLE="bold"' in (output_directory / "a.alto.xml").read_text()
    assert_mets_points_at_existing_ids(output_directory)


def test_rewritten_alto_is_kept_when_its_input_is_gone(inputs, tmp_path, output_directory):
    shutil.rmtree(inputs)
    apply_edits(output_directory, 1, RetypeLine("p1_b", 0, "It ended."))
    result = run_cli_in_process("export", output_directory, "-f", "txt")
    assert "z.xml: it has changed or is gone" in result.stderr
    assert 'STYLE="bold"' in (output_directory / "z.alto.xml").read_text()
    assert "It ended." in (output_directory / "z.txt").read_text()
    assert run_cli_in_process("export", output_directory, "-f", "mets", "-o", tmp_path / "copy").exit_code == 0
    assert_mets_points_at_existing_ids(tmp_path / "copy")


def test_moved_layout_files_are_not_ordered_again(inputs, tmp_path, output_directory):
    result = run_cli_in_process("order", inputs.rename(tmp_path / "moved"), "-o", output_directory)
    assert (result.exit_code, result.processed_pages) == (0, [])
    assert get_status(output_directory)["pages"]["total"] == 2


def test_layout_file_replaces_the_results_of_its_own_scan_only(tmp_path):
    output_directory = tmp_path / "out"
    run_cli_in_process("read", make_scans(tmp_path / "scans", "p.tif", "q/p.png"), "-o", output_directory, "-f", "txt")
    (tmp_path / "layouts/q").mkdir(parents=True)
    for name in ("p.xml", "q/p.xml"):
        (tmp_path / "layouts" / name).write_text(PAGE_XML)  # it names p.tif
    assert run_cli_in_process("order", tmp_path / "layouts", "-o", output_directory, "-f", "txt").exit_code == 0
    assert list_visible_files(output_directory) == ["p.txt", "q/p.txt", "q/p.xml.txt"]
    assert "engines" in (output_directory / "p.txt").read_text()
    assert "London" in (output_directory / "q/p.txt").read_text()
    assert run_cli_in_process("read", tmp_path / "scans", "-o", output_directory, "-f", "txt").processed_pages == ["p"]
    assert "London" in (output_directory / "p.txt").read_text()


def test_show_draws_an_imported_page_over_its_scan(tmp_path):
    run_cli_in_process("read", make_scans(tmp_path / "in", "1.png"), "-o", tmp_path / "in", "-f", "page")
    run_cli_in_process("order", tmp_path / "in", "-o", tmp_path / "out", "-f", "txt")
    assert run_cli_in_process("show", tmp_path / "out", "-o", tmp_path / "out").exit_code == 0
    assert (tmp_path / "out/1.overlay.png").exists()
