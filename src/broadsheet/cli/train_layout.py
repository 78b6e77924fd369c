"""Define the command `broadsheet train layout`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from broadsheet.cli import options
from broadsheet.cli.detection_table import format_detection_scores
from broadsheet.train.layout.options import DEFAULT_NETWORK_STEPS, NETWORK_ARCHITECTURE, LayoutTrainingOptions


def train_layout(
    data: options.Data,
    output_directory: Annotated[
        Path, Option("--out", "-o", help="Directory for the model. An interrupted run resumes from it.")
    ],
    architecture: Annotated[
        str, Option("--arch", help="network (built in), yolo11 or doclayout-yolo.")
    ] = NETWORK_ARCHITECTURE,
    steps: Annotated[
        int | None,
        Option("--steps", min=1, help=f"Training steps.  [default: {DEFAULT_NETWORK_STEPS}, or the preset's]"),
    ] = None,
    base: Annotated[
        str | None,
        Option("--base", help="Initial weights: bundled, none or a layout.onnx; for YOLO, none or a .pt file."),
    ] = None,
    preset_name: Annotated[
        str | None, Option("--preset", help="For YOLO: cpu, or paper, which needs a GPU in practice.  [default: cpu]")
    ] = None,
    detector_role: Annotated[
        str | None, Option("--detect", help="For YOLO: regions, zones or separators.  [default: regions]")
    ] = None,
    split: options.Split = "80/10/10",
    seed: options.Seed = 0,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Train the network that detects lines, regions, separators and zones, or a YOLO detector."""
    from broadsheet.cli.progress import console, open_progress
    from broadsheet.train.layout_training import train_layout_model

    training_options = LayoutTrainingOptions(
        data_directories=data,
        output_directory=output_directory,
        architecture=architecture,
        steps=steps,
        base=base,
        preset_name=preset_name,
        detector_role=detector_role,
        split=split,
        seed=seed,
        device=device,
        jobs=jobs,
    )
    result = train_layout_model(training_options, open_progress)
    for split_name, base_scores, trained_scores in result.split_scores:
        if base_scores is not None:
            print(f"{split_name}, before:")
            print(format_detection_scores(base_scores))
        print(f"{split_name}:")
        print(format_detection_scores(trained_scores))
    console.print(f"Use the model with: broadsheet read --layout {result.layout_option}")
