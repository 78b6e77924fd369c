"""Synthesize one labeled page: translate a semantic mask to an image, then simulate scanning and degrade it."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from random import Random

import numpy as np

from broadsheet.geometry import Array, make_scale_matrix
from broadsheet.imaging.line_crop import measure_line_extent
from broadsheet.layout.network.channels import VIEW_LETTER_HEIGHT
from broadsheet.model import LabelOrigin, Page, Source
from broadsheet.model.transform import PageTransform
from broadsheet.train.pix2pix.degradations import apply_random_degradations
from broadsheet.train.pix2pix.inference import GeneratorSession
from broadsheet.train.pix2pix.masks import MaskImagePair, draw_semantic_mask
from broadsheet.train.synth.degradation import SyntheticPage, encode_jpeg, simulate_scanning
from broadsheet.train.synth.pages import TypesetConfig, create_page_random, render_clean_page

BODY_ASCENT_PIXELS = 1.35 * VIEW_LETTER_HEIGHT
"""The typical ascent of body text in the masks of real pages."""
FULL_FOREGROUND_INTENSITY = 0.7
"""The generator's output for fully printed pixels. It learns from illumination-corrected scans, whose text is pale."""


def translate_real_layout(generator_path: Path, seed: int, page_number: int, pair: MaskImagePair) -> SyntheticPage:
    """Translate the mask of a real page.

    The result is named after its newspaper, so that it is excluded from training when that newspaper is held out.
    """
    name = f"{pair.title}-{seed}-{page_number:05}"
    return _translate_page(generator_path, pair.mask, pair.page, name, create_page_random(seed, page_number))


def translate_random_layout(generator_path: Path, seed: int, page_number: int) -> SyntheticPage:
    """Translate the mask of a randomly typeset page."""
    random = create_page_random(seed, page_number)
    _, page = render_clean_page(TypesetConfig(seed), page_number, random)
    ascents = [measure_line_extent(line)[0] for region in page.regions for line in region.lines]
    scale = BODY_ASCENT_PIXELS / np.median(ascents)
    width, height = (round(side * scale) for side in page.size)
    page = PageTransform.from_matrix(make_scale_matrix(scale, scale), (width, height)).transform_page(page)
    return _translate_page(generator_path, draw_semantic_mask(page), page, f"translated{seed}-{page_number:05}", random)


def _translate_page(generator_path: Path, mask: Array, page: Page, name: str, random: Random) -> SyntheticPage:
    generator = _load_generator(generator_path, generator_path.stat().st_mtime_ns)
    foreground = generator.translate_mask(mask, np.random.default_rng(random.getrandbits(32)))
    # The generated text is illegible, so the labels have no lines.
    regions = tuple(replace(region, lines=()) for region in page.regions)
    source = Source(f"{name}.jpg", 0, 1, name)
    page = replace(page, source=source, regions=regions, settings={}, labels=LabelOrigin.TRANSLATED)
    gray = simulate_scanning((foreground / FULL_FOREGROUND_INTENSITY).clip(0, 1), random)
    gray, page = apply_random_degradations(gray, page, random)
    return SyntheticPage(encode_jpeg(gray, random), page)


@lru_cache(1)
def _load_generator(path: Path, modification_time_ns: int) -> GeneratorSession:
    """Load the generator once per process. `modification_time_ns` invalidates the cache when the file changes."""
    return GeneratorSession(path)
