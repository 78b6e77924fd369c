"""Generate a random page layout by recursively dividing a column grid, and fill it with content."""

import numpy as np

from broadsheet.geometry import Box
from broadsheet.model import Kind
from broadsheet.train.synth.article_layout import draw_long_article, draw_overflowing_article, draw_short_articles
from broadsheet.train.synth.blocks import draw_figure, draw_notice, draw_table
from broadsheet.train.synth.canvas import Canvas
from broadsheet.train.synth.grid import ColumnGrid, GridArea
from broadsheet.train.synth.headers import draw_page_header
from broadsheet.train.synth.marginalia import draw_marginalia
from broadsheet.train.synth.style import PageStyle

PAGE_COLUMN_COUNTS = 2, 3, 3, 3, 4, 4, 4, 5, 5, 6, 7, 8, 9
SPREAD_COLUMN_COUNTS = 2, 2, 3
MIN_CONTENT_HEIGHT_EMS = 50
MAX_CONTENT_HEIGHT_EMS = 120


def draw_random_page(style: PageStyle) -> Canvas:
    """Return a canvas with one page, or with a spread of two facing pages."""
    random = style.random
    em = style.em
    is_spread = style.sample_bool(0.12)
    column_count = random.choice(SPREAD_COLUMN_COUNTS if is_spread else PAGE_COLUMN_COUNTS)
    column_width = style.sample_length(11, 27 - 1.4 * column_count)
    gutter_widths = [style.sample_length(0.3, 0.6), style.sample_length(0.5, 1), style.sample_length(0.8, 2)]
    gutter_width = random.choice(gutter_widths)
    margin = style.sample_length(2.5, 8)
    width = column_count * (column_width + gutter_width) - gutter_width
    height = round(np.clip(width * random.uniform(1.2, 1.6), MIN_CONTENT_HEIGHT_EMS * em, MAX_CONTENT_HEIGHT_EMS * em))

    page_width = width + 2 * margin
    canvas_width = 2 * page_width if is_spread else page_width
    canvas = Canvas(np.zeros((height + 2 * margin, canvas_width), np.uint8), style.script.direction)
    bottom = margin + height
    for left in range(margin, canvas_width, page_width):
        body_top = draw_page_header(canvas, style, Box(left, margin, left + width, bottom))
        grid = ColumnGrid(canvas, style, left, column_width, gutter_width)
        _fill_page_body(grid, GridArea(range(column_count), body_top, bottom))
        for margin_top in (em // 3, bottom + em // 2):
            if style.sample_bool(0.5):
                draw_marginalia(canvas, style, Box(left, margin_top, left + width, margin_top + margin - em * 2 // 3))
    return canvas


def _fill_page_body(grid: ColumnGrid, area: GridArea) -> None:
    random = grid.style.random
    selector = random.random()
    if selector < 0.2:  # A feuilleton: one article along the bottom of the page, under a full-width separator.
        split_y = round(area.bottom - area.height * random.uniform(0.2, 0.35))
        _fill_area(grid, area._replace(bottom=split_y))
        if remainder := draw_long_article(grid, grid.draw_top_separator(area._replace(top=split_y))):
            _fill_area(grid, remainder)
    elif selector < 0.35:
        _draw_advertisement_pyramid(grid, area)
    else:
        _fill_area(grid, area)


def _fill_area(grid: ColumnGrid, area: GridArea) -> None:
    """Divide `area` further, or fill it with one kind of content."""
    style = grid.style
    column_count = len(area.columns)
    height_ems = area.height / style.em
    split_selector = style.random.random()
    remainder = None
    if column_count > 1 and style.sample_bool(0.14):
        _draw_headline_row(grid, area)
    elif 1 < column_count < 6 and height_ems > 35 and style.sample_bool(0.17):
        remainder = draw_overflowing_article(grid, area)
    elif column_count > 1 and split_selector < 0.12 * column_count:
        _fill_left_and_right(grid, area)
    elif height_ems > 28 and style.sample_bool(height_ems / 110):
        _fill_top_and_bottom(grid, area)
    elif height_ems < 45 and style.sample_bool(0.3):
        _draw_standalone_block(grid, grid.get_box(area), advertisement_probability=0.55)
    elif style.sample_bool(0.35):
        draw_short_articles(grid, grid.split_columns(area))
    else:
        remainder = draw_long_article(grid, area)
    if remainder:
        _fill_area(grid, remainder)


def _fill_left_and_right(grid: ColumnGrid, area: GridArea) -> None:
    split_index = grid.style.random.randrange(1, len(area.columns))
    right_area = area._replace(columns=area.columns[split_index:])
    _fill_area(grid, area._replace(columns=area.columns[:split_index]))
    grid.draw_left_separator(right_area, probability=0.3)
    _fill_area(grid, right_area)


def _fill_top_and_bottom(grid: ColumnGrid, area: GridArea) -> None:
    style = grid.style
    split_y = round(area.top + area.height * style.random.uniform(0.25, 0.75))
    _fill_area(grid, area._replace(bottom=split_y))
    width_fraction = style.random.choice([1, 1, 1, None])
    if style.sample_bool(0.8):
        bottom_area = grid.draw_top_separator(area._replace(top=split_y), width_fraction)
    else:
        bottom_area = area._replace(top=split_y + style.em)
    _fill_area(grid, bottom_area)


def _draw_headline_row(grid: ColumnGrid, area: GridArea) -> None:
    """Start every column with a lead headline of a similar size, so that only the gutters separate the headlines."""
    random = grid.style.random
    column_boxes = grid.split_columns(area)
    grid.draw_column_separators(column_boxes)
    scale = random.uniform(1.2, 2.8)
    for box in column_boxes:
        draw_short_articles(grid, [box], lead_scale=scale * random.uniform(0.9, 1.1))


def _draw_standalone_block(grid: ColumnGrid, box: Box, advertisement_probability: float) -> None:
    """Draw an advertisement, a figure or a table as a separate part and zone."""
    canvas = grid.canvas
    style = grid.style
    canvas.start_part()
    if style.sample_bool(advertisement_probability):
        draw_notice(canvas, style, box, Kind.ADVERTISEMENT)
    elif style.sample_bool(0.75):
        draw_figure(canvas, style, box)
    else:
        draw_table(canvas, style, box)
    canvas.add_zone([box])


def _draw_advertisement_pyramid(grid: ColumnGrid, area: GridArea) -> None:
    """Stack advertisements to a height that increases toward the outer edge, with short articles above them."""
    style = grid.style
    stack_tops = [round(area.bottom - area.height * style.random.uniform(0.1, 0.85)) for _ in area.columns]
    stacks = list(zip(grid.split_columns(area), sorted(stack_tops, reverse=True), strict=True))
    draw_short_articles(grid, [column_box._replace(bottom=top) for column_box, top in stacks])
    for column_box, top in stacks:
        while top < area.bottom:
            bottom = top + style.sample_length(6, 25)
            if bottom > area.bottom - 6 * style.em:
                bottom = area.bottom
            _draw_standalone_block(grid, column_box._replace(top=top, bottom=bottom), advertisement_probability=1)
            top = bottom
