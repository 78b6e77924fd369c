"""Define the command `broadsheet train export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def export_weights(
    weights: Annotated[Path, Argument(help="A .pt file that you trust: loading one can execute code.")],
    output_path: Annotated[
        Path | None, Option("--out", "-o", help="The ONNX file.  [default: beside the weights]")
    ] = None,
    architecture: Annotated[str, Option("--arch", help="yolo11 or doclayout-yolo.")] = "yolo11",
) -> None:
    """Convert YOLO weights to an ONNX file for `read --layout`."""
    from broadsheet.cli.progress import console
    from broadsheet.train.yolo.weights import convert_yolo_weights

    model_path = convert_yolo_weights(architecture, weights, output_path)
    console.print(f"Use the model with: broadsheet read --layout yolo:{model_path}")
