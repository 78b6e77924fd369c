"""Define the command group `broadsheet train`."""

from typer import Typer

from broadsheet.cli.train_export import export_weights
from broadsheet.cli.train_layout import train_layout
from broadsheet.cli.train_ocr import train_ocr_model
from broadsheet.cli.train_order import train_order

train_app = Typer(no_args_is_help=True, help="Train a model on labeled pages.")
train_app.command("layout")(train_layout)
train_app.command("order")(train_order)
train_app.command("ocr")(train_ocr_model)
train_app.command("export")(export_weights)
