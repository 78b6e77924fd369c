"""Run `broadsheet synth`: write synthetic pages with their labels, by typesetting or by image-to-image translation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from broadsheet.errors import UsageError, check_choice
from broadsheet.execution.pool import count_cores, parallel_map
from broadsheet.formats.registry import Format, resolve_formats, save_issue
from broadsheet.model import Issue
from broadsheet.train.progress import OpenProgress, prepare_examples, track_progress
from broadsheet.train.synth.degradation import SyntheticPage
from broadsheet.train.synth.pages import TypesetConfig, load_typeset_resources, typeset_page
from broadsheet.utils.optional_dependencies import require_torch
from broadsheet.utils.paths import ensure_writable, write_atomically

type PageFactory = Callable[[], SyntheticPage]


class SynthesisMethod(StrEnum):
    TYPESET = auto()
    TRANSLATE = auto()


@dataclass(frozen=True, kw_only=True)
class SynthesisOptions:
    """`method` is a value of SynthesisMethod, and `formats` is a comma-separated list of label formats.

    `generator_steps` and `device` apply only when a generator is trained.
    """

    output_directory: Path
    page_count: int
    method: str
    seed: int
    text_paths: tuple[Path, ...]
    layout_paths: tuple[Path, ...]
    formats: str
    generator_path: Path | None
    generator_steps: int
    device: str
    jobs: int | None

    @property
    def page_numbers(self) -> range:
        return range(1, self.page_count + 1)


class _SynthesisPlan(NamedTuple):
    page_factories: list[PageFactory]
    description: str


def write_synthetic_pages(options: SynthesisOptions, open_progress: OpenProgress) -> str:
    """Write the pages to `options.output_directory`, and return a phrase that names the fonts or generator."""
    _check_options(options)
    formats = resolve_formats(options.formats)
    if options.method == SynthesisMethod.TYPESET:
        plan = _plan_typesetting(options)
    else:
        plan = _plan_translation(options, open_progress)
    ensure_writable(options.output_directory)
    write_page = partial(_write_page, options.output_directory, formats)
    written_pages = parallel_map(write_page, plan.page_factories, options.jobs)
    list(track_progress(written_pages, options.page_count, "pages", open_progress))
    return plan.description


def _check_options(options: SynthesisOptions) -> None:
    check_choice("--method", options.method, list(SynthesisMethod))
    if options.method == SynthesisMethod.TYPESET:
        if options.generator_path:
            raise UsageError("--generator needs --method translate.")
    elif options.text_paths:
        raise UsageError("--text needs --method typeset, because translated pages have no legible text.")
    elif not options.layout_paths and not options.generator_path:
        raise UsageError(
            "--method translate needs --layouts, a directory of labeled scans to train on, or a trained --generator."
        )


def _plan_typesetting(options: SynthesisOptions) -> _SynthesisPlan:
    config = TypesetConfig(options.seed, options.text_paths, options.layout_paths)
    script_names = ", ".join(script.name for script in load_typeset_resources(config).scripts)
    page_factories: list[PageFactory] = [partial(typeset_page, config, number) for number in options.page_numbers]
    return _SynthesisPlan(page_factories, f"typeset with fonts for: {script_names}")


def _plan_translation(options: SynthesisOptions, open_progress: OpenProgress) -> _SynthesisPlan:
    """Train a generator unless `options` names one. Typesetting needs none of these imports, which are slow."""
    from broadsheet.train.labels import load_labeled_pages
    from broadsheet.train.pix2pix.inference import GeneratorSession
    from broadsheet.train.pix2pix.masks import build_mask_image_pair
    from broadsheet.train.pix2pix.pages import translate_random_layout, translate_real_layout

    # These checks come before the slow preparation of the pages.
    generator_path = options.generator_path
    if generator_path:
        GeneratorSession(generator_path)
    else:
        require_torch()

    pairs = []
    if options.layout_paths:
        labeled_pages, _ = load_labeled_pages(options.layout_paths)
        pairs = prepare_examples(build_mask_image_pair, labeled_pages, options.jobs, open_progress)
    if not generator_path:
        from broadsheet.train.base_trainer import configure_torch
        from broadsheet.train.pix2pix.trainer import train_generator

        ensure_writable(options.output_directory)
        device = configure_torch(options.device, count_cores(options.jobs))
        generator_path = train_generator(
            pairs, options.output_directory, options.generator_steps, options.seed, device, open_progress
        )

    page_factories: list[PageFactory]
    if pairs:
        translate_page = partial(translate_real_layout, generator_path, options.seed)
        numbered_pairs = zip(options.page_numbers, cycle(pairs))
        page_factories = [partial(translate_page, number, pair) for number, pair in numbered_pairs]
    else:
        page_factories = [
            partial(translate_random_layout, generator_path, options.seed, number) for number in options.page_numbers
        ]
    return _SynthesisPlan(page_factories, f"translated by {generator_path}")


def _write_page(directory: Path, formats: Sequence[Format], create_page: PageFactory) -> None:
    jpeg, labels = create_page()
    write_atomically(directory / labels.source.path, jpeg)
    save_issue(Issue((labels,)), directory, formats)
