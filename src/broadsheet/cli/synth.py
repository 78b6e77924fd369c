"""Define the command `broadsheet synth`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from broadsheet.cli import options

DEFAULT_GENERATOR_STEPS = 4000


def synthesize_pages(
    output_directory: Annotated[Path, Option("--out", "-o", help="Directory for the pages and their labels.")],
    page_count: Annotated[int, Option("--pages", "-n", min=1, help="Number of pages.")] = 10,
    method: Annotated[
        str, Option("--method", help="typeset, or translate: a generator turns semantic masks into images.")
    ] = "typeset",
    seed: options.Seed = 0,
    text_paths: Annotated[
        list[Path] | None, Option("--text", help="Text to typeset: .txt or PAGE files, or a directory. Repeatable.")
    ] = None,
    layout_paths: Annotated[
        list[Path] | None, Option("--layouts", help="Labeled pages whose layouts to reuse. Repeatable.")
    ] = None,
    formats: Annotated[str, Option("--format", "-f", help="Formats of the labels, separated by commas.")] = "page",
    generator_path: Annotated[
        Path | None, Option("--generator", help="A generator.onnx to translate with, instead of training one.")
    ] = None,
    generator_steps: Annotated[
        int, Option("--steps", min=1, help="Training steps for a new generator.")
    ] = DEFAULT_GENERATOR_STEPS,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Generate synthetic newspaper scans with exact labels, for training."""
    from broadsheet.cli.progress import console, open_progress
    from broadsheet.train.page_synthesis import SynthesisOptions, write_synthetic_pages

    synthesis_options = SynthesisOptions(
        output_directory=output_directory,
        page_count=page_count,
        method=method,
        seed=seed,
        text_paths=tuple(text_paths or ()),
        layout_paths=tuple(layout_paths or ()),
        formats=formats,
        generator_path=generator_path,
        generator_steps=generator_steps,
        device=device,
        jobs=jobs,
    )
    description = write_synthetic_pages(synthesis_options, open_progress)
    console.print(f"Made {page_count} pages in {output_directory}, {description}.")
