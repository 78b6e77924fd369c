"""The `review` command."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from broadsheet.cli import options


def review_output(
    output_directory: Annotated[Path, Argument(metavar="out", help="The output directory of a run.", readable=False)],
    port: Annotated[
        int, Option("--port", min=0, max=65535, help="On 127.0.0.1.  [default: any that is free]", show_default=False)
    ] = 0,
    lang: Annotated[
        str | None, Option("--lang", "-l", help="For reading regions again.  [default: the page's]")
    ] = None,
    jobs: options.Jobs = None,
) -> None:
    """Check, correct and search the results in a browser."""
    from broadsheet.cli.progress import console, open_progress
    from broadsheet.review.startup import start_review

    def print_url(url: str) -> None:
        console.print("Open this address, and keep it to yourself. Each edit is saved at once. Ctrl-C ends.")
        print(url, flush=True)

    start_review(output_directory, port, lang, jobs, partial(open_progress, "issues indexed"), print_url)
