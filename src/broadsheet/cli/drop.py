"""The `drop` command."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from broadsheet.errors import UsageError


def drop_results(
    output_directory: Annotated[Path, Argument(metavar="OUT", help="The output directory of a run.", readable=False)],
    names: Annotated[
        list[str] | None, Argument(metavar="[ISSUE]...", help="Issues, or directories of them, as named inside OUT.")
    ] = None,
    drop_missing: Annotated[
        bool, Option("--missing", help="Drop the issues and pages whose scans are gone, as `status` lists them.")
    ] = False,
) -> None:
    """Remove issues and their results from an output directory. Corrections and edited files are kept."""
    from broadsheet.cli.progress import print_message
    from broadsheet.cli.run_report import RunReport
    from broadsheet.cli.run_session import open_workers
    from broadsheet.runner.context import RunContext
    from broadsheet.runner.drop import drop_issues

    if not names and not drop_missing:
        raise UsageError("Name the issues to drop, or give --missing.")
    with closing(open_workers(None, None)) as workers, RunReport() as report:
        descriptions = drop_issues(output_directory, names or [], drop_missing, RunContext(workers, report))
    for description in descriptions:
        print_message(f"Dropped {description}.")
    if not descriptions:
        print_message("Nothing is missing. If single scans were deleted, run `broadsheet read` first.")
