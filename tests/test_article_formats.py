"""Markdown and JSON Lines, which hold an issue's whole articles."""

import json
from dataclasses import replace

from factories import make_column_region, make_page

import broadsheet
from broadsheet.model import Issue, Kind


def make_line_region(region_id, row, text, kind=Kind.PARAGRAPH):
    region = make_column_region(region_id, 0, row, 1, text, kind=kind)
    return replace(region, lines=(replace(region.lines[0], text=text),))


def test_markdown_and_json_lines_hold_every_item_as_escaped_text(tmp_path):
    masthead = [make_line_region("r0", 0, "THE POST", Kind.TITLE)]
    article = [
        make_line_region("r1", 9, "# <b>NEWS</b>", Kind.TITLE),
        make_line_region("r2", 11, "By Ann Other"),
        make_line_region("r3", 12, "1. A *star* [x](y), at 5. Done."),
        make_line_region("r4", 13, "The crew", Kind.CAPTION),
    ]
    advertisement = [make_line_region("r5", 15, "Soap", Kind.ADVERTISEMENT)]
    broadsheet.save(Issue((make_page(masthead, article, advertisement),)), tmp_path, "md,jsonl")
    assert (tmp_path / "p1.md").read_text().split("\n\n") == [
        "# p1", r"## \# \<b\>NEWS\</b\>", "*Page 1*", "**By Ann Other**", r"1\. A \*star\* \[x\](y), at 5. Done.",
        "> The crew", "---", "## Advertisements", "*Page 1*", "Soap", "---", "## Mastheads", "*Page 1*", "THE POST\n",
    ]  # fmt: skip
    first_record, *other_records = map(json.loads, (tmp_path / "p1.jsonl").read_text().splitlines())
    assert (first_record["byline"], first_record["captions"]) == ("By Ann Other", ["The crew"])
    assert [(box["page"], box["box"]) for box in first_record["boxes"]] == [(1, list(region.box)) for region in article]
    assert [record["role"] for record in other_records] == ["masthead", "advertisement"]
