"""The command line. Each command imports its machinery only when it runs, so that help is instant."""

import atexit
import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

from broadsheet.cli.drop import drop_results
from broadsheet.cli.evaluate import run_evaluation
from broadsheet.cli.export import export_formats
from broadsheet.cli.labels import labels_app
from broadsheet.cli.log_output import add_verbose_option
from broadsheet.cli.order import order_layout_files
from broadsheet.cli.read import read_scans
from broadsheet.cli.review import review_output
from broadsheet.cli.search import search_output
from broadsheet.cli.show import show_overlays
from broadsheet.cli.status import show_status
from broadsheet.cli.synth import synthesize_pages
from broadsheet.cli.train import train_app
from broadsheet.errors import BroadsheetError
from broadsheet.version import __version__

GC_THRESHOLD_OBJECTS = 50_000

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("read")(read_scans)
app.command("order")(order_layout_files)
app.command("export")(export_formats)
app.command("drop")(drop_results)
app.command("status")(show_status)
app.command("review")(review_output)
app.command("search")(search_output)
app.command("show")(show_overlays)
app.command("evaluate")(run_evaluation)
app.command("synth")(synthesize_pages)
app.add_typer(labels_app, name="labels")
app.add_typer(train_app, name="train")
for group in (app, labels_app, train_app):
    for command in group.registered_commands:
        command.callback = command.callback and add_verbose_option(command.callback)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"broadsheet {__version__}")
        raise typer.Exit


@app.callback()
def _handle_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Turn scans of historical newspapers into text in reading order."""


def main() -> None:
    # Our matrices are small: BLAS threads would only spin beside the workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Modules and pages are many small objects with no cycles, which are not worth searching, least of all at the end.
    gc.set_threshold(GC_THRESHOLD_OBJECTS)
    # PyTorch imports Triton, whose nanobind types are reported as leaks unless the last collection frees them.
    atexit.register(lambda: None if "triton" in sys.modules else gc.freeze())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # the locale's may have no Armenian
    try:
        app(prog_name="broadsheet")
    except BroadsheetError as error:
        logging.getLogger(__name__).debug("The command failed", exc_info=True)
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
