"""Typeset one labeled page from a seed and a page number."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from broadsheet.errors import InputError
from broadsheet.formats.page.reader import read_page_xml
from broadsheet.geometry import Array, make_scale_matrix, make_translation_matrix
from broadsheet.model import Page
from broadsheet.model.transform import PageTransform
from broadsheet.train.synth.degradation import SyntheticPage, degrade_page
from broadsheet.train.synth.page_layout import draw_random_page
from broadsheet.train.synth.scripts import Script, load_scripts
from broadsheet.train.synth.style import PageStyle
from broadsheet.train.synth.templates import draw_page_from_template

TEMPLATE_PROBABILITY = 0.2


@dataclass(frozen=True)
class TypesetConfig:
    """`text_paths` and `template_paths` are files or directories."""

    seed: int = 0
    text_paths: tuple[Path, ...] = ()
    template_paths: tuple[Path, ...] = ()


class TypesetResources(NamedTuple):
    scripts: list[Script]
    templates: list[Page]


def create_page_random(seed: int, page_number: int) -> Random:
    """Return a random generator for one page, so that the page does not depend on which worker makes it."""
    return Random(f"{seed}/{page_number}")


def typeset_page(config: TypesetConfig, page_number: int) -> SyntheticPage:
    """Return a simulated scan with its labels. It depends only on `config` and `page_number`."""
    random = create_page_random(config.seed, page_number)
    foreground, page = render_clean_page(config, page_number, random)
    return degrade_page(foreground, page, random)


def render_clean_page(config: TypesetConfig, page_number: int, random: Random) -> tuple[Array, Page]:
    """Return the uint8 foreground image of shape (height, width), before any degradation, and its labels."""
    scripts, templates = load_typeset_resources(config)
    [script] = random.choices(scripts, [script.page_fraction for script in scripts])
    style = PageStyle.from_random(random, script)
    if templates and style.sample_bool(TEMPLATE_PROBABILITY):
        canvas = draw_page_from_template(random.choice(templates), style)
    else:
        canvas = draw_random_page(style)
    page = canvas.to_page(f"synth{config.seed}-{page_number:05}.jpg")
    if page.direction == "rtl":
        return np.ascontiguousarray(canvas.foreground[:, ::-1]), _reverse_baselines(mirror_page_horizontally(page))
    return canvas.foreground, page


@lru_cache(1)
def load_typeset_resources(config: TypesetConfig) -> TypesetResources:
    templates = []
    for path in config.template_paths:
        xml_paths = sorted(path.rglob("[!.]*.xml")) if path.is_dir() else [path]
        pages = [page for page in map(read_page_xml, xml_paths) if page.regions and min(page.size) > 0]
        if not pages:
            raise InputError(path, "contains no PAGE files with regions")
        templates += pages
    return TypesetResources(load_scripts(config.text_paths), templates)


def mirror_page_horizontally(page: Page) -> Page:
    matrix = make_translation_matrix(page.size[0] - 1, 0) @ make_scale_matrix(-1, 1)
    return PageTransform.from_matrix(matrix, page.size).transform_page(page)


def _reverse_baselines(page: Page) -> Page:
    """Restore the order of the baseline points of a mirrored page, which is left to right in any script."""
    regions = []
    for region in page.regions:
        lines = tuple(replace(line, baseline=line.baseline[::-1]) for line in region.lines)
        regions.append(replace(region, lines=lines))
    return replace(page, regions=tuple(regions))
