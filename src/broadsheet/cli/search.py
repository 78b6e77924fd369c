"""The `search` command."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from broadsheet.cli import options
from broadsheet.utils.messages import format_count

if TYPE_CHECKING:
    from broadsheet.index.search import Hit, SearchResult

MAX_HEADLINE_CHARACTERS = 80


def search_output(
    output_directory: Annotated[Path, Argument(metavar="out", help="The output directory of a run.", readable=False)],
    query_words: Annotated[
        list[str], Argument(metavar="query", help='Words, a "phrase", a prefix*, this|that. All must match.')
    ],
    title: Annotated[str, Option("--title", help="Only newspapers whose title contains this.")] = "",
    since: Annotated[str, Option("--from", help="The first year, month or day: 1901, 1901-05, 1901-05-03.")] = "",
    until: Annotated[str, Option("--to", help="The last year, month or day.")] = "",
    limit: Annotated[int, Option("--limit", min=1, max=10**9, help="How many articles to list.")] = 20,
    as_json: Annotated[bool, Option("--json", help="Print JSON Lines.")] = False,
    jobs: options.Jobs = None,
) -> None:
    """Search all articles, whatever their case, accents, long s and line-end hyphens."""
    from broadsheet.cli.progress import console, escape_control_characters, open_progress
    from broadsheet.index.query import parse_query
    from broadsheet.index.refresh import open_index
    from broadsheet.index.search import search_articles

    query = parse_query(" ".join(query_words), title, since, until)  # first, because indexing may take long
    index = open_index(output_directory, jobs, partial(open_progress, "issues indexed"))
    result = search_articles(index, query, limit)
    for hit in result.hits:
        if as_json:
            print(json.dumps(hit.to_json()))
        else:
            print(*map(escape_control_characters, _format_hit(hit)), sep="\n")
    console.print(_format_summary(result))


def _format_hit(hit: Hit) -> list[str]:
    citation = ", ".join(filter(None, [hit.issue.title, hit.issue.date, f"page {hit.page_number}"]))
    heading = f"{hit.page_name} ({citation}) {hit.headline[:MAX_HEADLINE_CHARACTERS]}"
    return [heading.rstrip(), f"    {hit.snippet.before}[{hit.snippet.match}]{hit.snippet.after}"]


def _format_summary(result: SearchResult) -> str:
    count = format_count(result.match_count, "article")
    summary = f"Found more than {count}." if result.is_truncated else f"Found {count}."
    if result.is_truncated or len(result.hits) < result.match_count:
        summary += f" The best {len(result.hits)} are listed."
    return summary
