"""The `broadsheet train ocr` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from broadsheet.cli import options
from broadsheet.utils.optional_dependencies import require_torch


def train_ocr_model(
    output_path: Annotated[
        Path, Option("--out", "-o", help="The .traineddata file to write. An interrupted run resumes.")
    ],
    data: Annotated[
        list[Path] | None, Argument(help="Scans, with or without PAGE or ALTO text, and line images with .gt.txt.")
    ] = None,
    base: Annotated[
        str, Option("--base", help="Start from: auto, a language code, a .traineddata file, none, or a [VGSL spec].")
    ] = "auto",
    step_count: Annotated[int, Option("--steps", min=1, help="Number of batches to train on.")] = 2000,
    text_paths: Annotated[
        list[Path] | None, Option("--text", help="Text for synthetic lines: .txt or PAGE files. Repeatable.")
    ] = None,
    font_paths: Annotated[
        list[Path] | None, Option("--fonts", help="Fonts, or directories of them, to render --text in. Repeatable.")
    ] = None,
    word_list_paths: Annotated[
        list[Path] | None, Option("--words", help="A word list that replaces the base model's. Repeatable.")
    ] = None,
    extend_alphabet: Annotated[
        bool, Option("--extend/--no-extend", help="Add new characters to the base model's alphabet.")
    ] = True,
    self_train: Annotated[
        bool, Option("--self-train/--no-self-train", help="Also train on lines that the model recognizes confidently.")
    ] = True,
    validation_percent: Annotated[
        int, Option("--validation", min=0, max=90, help="Percentage of the transcribed lines to hold out.")
    ] = 10,
    learning_rate: Annotated[float | None, Option("--rate", min=0, max=0.1, help="Peak learning rate.")] = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Train a recognizer that both Broadsheet and Tesseract can use."""
    require_torch()
    from broadsheet.cli.progress import console, open_progress
    from broadsheet.train.ocr.options import OcrTrainingOptions
    from broadsheet.train.ocr.workflow import train_recognizer

    training_options = OcrTrainingOptions(
        output_path=output_path,
        input_paths=data or (),
        base=base,
        step_count=step_count,
        text_paths=text_paths or (),
        font_paths=font_paths or (),
        word_list_paths=word_list_paths or (),
        extend_alphabet=extend_alphabet,
        self_train=self_train,
        validation_fraction=validation_percent / 100,
        learning_rate=learning_rate,
        seed=seed,
        device=device,
        jobs=jobs,
    )
    for model_name, error_rate in train_recognizer(training_options, open_progress):
        print(f"Validation CER of {model_name}: {error_rate:.4f}")
    console.print(f"Use the model with: broadsheet read --lang {training_options.model_path}")
