"""Lay out articles in an area of the column grid."""

from broadsheet.geometry import Box
from broadsheet.model import Kind
from broadsheet.train.synth.blocks import draw_figure, shrink_box
from broadsheet.train.synth.canvas import Alignment
from broadsheet.train.synth.grid import ColumnGrid, GridArea
from broadsheet.train.synth.headlines import draw_headline, draw_lead_headline
from broadsheet.train.synth.line_breaking import draw_text_block
from broadsheet.train.synth.separators import draw_frame
from broadsheet.train.synth.style import PageStyle
from broadsheet.train.synth.text_flow import TextFlow

UNLIMITED_PARAGRAPHS = 10_000
"""More paragraphs than any area can hold."""
BYLINE_ALIGNMENTS = Alignment.END, Alignment.END, Alignment.CENTER


def draw_short_articles(grid: ColumnGrid, column_boxes: list[Box], lead_scale: float | None = None) -> None:
    """Fill `column_boxes` with short articles that continue from column to column.

    With a `lead_scale`, the first article has a lead headline of that size relative to the body font.
    """
    canvas = grid.canvas
    style = grid.style
    grid.draw_column_separators(column_boxes)
    flow = TextFlow(canvas, style, column_boxes)
    if lead_scale is None:
        if style.sample_bool(0.25):
            flow.draw_classifieds()
        elif style.sample_bool(0.25):  # The end of an article from the previous page.
            canvas.start_part()
            flow.draw_article(style.random.randint(1, 7), is_continuation=True)
            flow.finish_article()
    while flow.columns:
        canvas.start_part()
        if lead_scale is not None:
            body_top = draw_lead_headline(canvas, style, flow.columns[0], lead_scale)
            flow.columns[0] = flow.columns[0]._replace(top=body_top)
            lead_scale = None
        paragraph_count = style.random.randint(1, 7)
        flow.draw_article(paragraph_count, has_headline=style.sample_bool(0.9), is_signed=style.sample_bool(0.3))
        flow.finish_article()


def draw_long_article(grid: ColumnGrid, area: GridArea, first_column_bottom: int | None = None) -> GridArea | None:
    """Fill `area` with one article under a spanning headline. Its first column may end at `first_column_bottom`.

    The text may wrap around a picture, or form an L shape. Return the corner that an L shape leaves empty, if any.
    """
    canvas = grid.canvas
    style = grid.style
    random = style.random
    canvas.start_part()
    headline_columns = _sample_headline_columns(style, area.columns)
    headline_bottom = ((first_column_bottom or area.bottom) + area.top) // 2
    headline_box = grid.get_box(GridArea(headline_columns or area.columns, area.top, headline_bottom))
    body = area
    if headline_columns:
        body = area._replace(top=_draw_article_header(grid, headline_box, is_spanning=len(headline_columns) > 1))

    column_boxes = grid.split_columns(body, first_column_bottom)
    corner = None
    obstacles = []
    corner_top = round(body.top + body.height * random.uniform(0.25, 0.6))
    if first_column_bottom is None:
        if len(area.columns) > 1 and body.height > 25 * style.em and style.sample_bool(0.3):
            corner_index = random.randrange(1, len(area.columns))
            corner = GridArea(area.columns[corner_index:], corner_top, area.bottom)
            column_boxes[corner_index:] = [box._replace(bottom=corner_top) for box in column_boxes[corner_index:]]
        elif body.height > 16 * style.em and style.sample_bool(0.4 if headline_columns else 0.6):
            picture_probability = 0.8 if headline_columns else 0.2
            obstacles.append(_draw_inset(grid, grid.get_box(body), picture_probability))
    if not obstacles:
        grid.draw_column_separators(column_boxes)

    column_boxes = [
        box if column_index in headline_columns else box._replace(top=area.top)
        for column_index, box in zip(area.columns, column_boxes, strict=True)
    ]
    flow = TextFlow(canvas, style, column_boxes, obstacles)
    is_continuation = not headline_columns and not obstacles
    flow.draw_article(UNLIMITED_PARAGRAPHS, is_signed=style.sample_bool(0.4), is_continuation=is_continuation)
    canvas.add_zone([headline_box._replace(bottom=body.top), *flow.filled_boxes])
    if corner:
        corner = grid.draw_top_separator(corner)
        grid.draw_left_separator(corner, probability=0.6)
    return corner


def draw_overflowing_article(grid: ColumnGrid, area: GridArea) -> GridArea | None:
    """Draw an article that fills the first columns of `area` and continues at the bottom of the next ones.

    Return the rectangle that remains empty, if any.
    """
    canvas = grid.canvas
    style = grid.style
    random = style.random
    column_count = random.randint(1, min(2, len(area.columns) - 1))
    main_area = area._replace(columns=area.columns[:column_count])
    other_area = area._replace(columns=area.columns[column_count:])
    overflow_columns = other_area.columns[:1] if style.sample_bool(0.6) else other_area.columns
    overflow_top = round(area.bottom - area.height * random.uniform(0.12, 0.55))

    canvas.start_part()
    headline_box = grid.get_box(main_area._replace(bottom=(area.top + area.bottom) // 2))
    if column_count == 1 and style.sample_bool(0.5):
        body_top = draw_lead_headline(canvas, style, headline_box, random.uniform(1.2, 2.6))
    else:
        body_top = _draw_article_header(grid, headline_box, is_spanning=column_count > 1)
    overflow_area = grid.draw_top_separator(GridArea(overflow_columns, overflow_top, area.bottom))
    grid.draw_left_separator(other_area)
    main_boxes = grid.split_columns(main_area._replace(top=body_top))
    overflow_boxes = grid.split_columns(overflow_area)
    grid.draw_column_separators(main_boxes)
    grid.draw_column_separators(overflow_boxes)
    flow = TextFlow(canvas, style, main_boxes + overflow_boxes)
    flow.draw_article(UNLIMITED_PARAGRAPHS, is_signed=style.sample_bool(0.4))
    canvas.add_zone([headline_box._replace(bottom=body_top), *flow.filled_boxes])

    if overflow_columns == other_area.columns:
        return other_area._replace(bottom=overflow_top)
    # The remainder is not a rectangle, so it is filled here.
    if style.sample_bool(0.6):
        return draw_long_article(grid, other_area, first_column_bottom=overflow_top)
    column_boxes = grid.split_columns(other_area, first_column_bottom=overflow_top)
    draw_short_articles(grid, column_boxes, lead_scale=random.uniform(1.2, 2.6))
    return None


def _sample_headline_columns(style: PageStyle, columns: range) -> range:
    """Return the columns that a headline spans. The range is empty for a continuation from another page."""
    weighted_spans = [(columns, 14), (columns[:0], 2)]
    if len(columns) > 1:
        weighted_spans += [(columns[:-1], 3), (columns[:1], 2)]
    if len(columns) > 2:
        weighted_spans.append((columns[1:-1], 2))
    spans, weights = zip(*weighted_spans, strict=True)
    return style.random.choices(spans, weights)[0]


def _draw_article_header(grid: ColumnGrid, box: Box, is_spanning: bool) -> int:
    """Draw a headline, optionally with a byline or a figure under it, and return the y coordinate below them."""
    canvas = grid.canvas
    style = grid.style
    random = style.random
    y = draw_headline(canvas, style, box)
    if style.sample_bool(0.3 if is_spanning else 0.1):
        font = style.sample_display_font(random.uniform(0.85, 1.2))
        alignment = random.choice(BYLINE_ALIGNMENTS)
        words = style.sample_words(2, 3, uppercase_probability=0.5)
        lines, y = draw_text_block(canvas, words, font, box._replace(top=y), alignment, max_lines=1)
        canvas.add_region(random.choice([Kind.TITLE, Kind.TITLE, Kind.SIGNATURE]), lines)
        y += style.em // 2
    if box.bottom - y > 12 * style.em and style.sample_bool(0.1):
        draw_figure(canvas, style, box._replace(top=y))
        y = box.bottom + style.em // 2
    return y


def _draw_inset(grid: ColumnGrid, body_box: Box, picture_probability: float) -> Box:
    """Draw a figure or a framed headline inside `body_box`, and return the box that text must wrap around."""
    style = grid.style
    random = style.random
    is_picture = style.sample_bool(picture_probability)
    width_columns = random.choice([0.5, 0.55, 1, 1.5, 2])
    width = min(body_box.width, round(grid.column_width * width_columns) + grid.gutter_width)
    height = min(body_box.height // 2, style.sample_length(8, 28) if is_picture else style.sample_length(5, 8))
    centering_offset = (body_box.width - width) // 2 if body_box.width > 1.5 * grid.column_width else 0
    left = random.choice([body_box.left, body_box.right - width, body_box.left + centering_offset])
    vertical_offset = round((body_box.height - height) * random.random())
    top = body_box.top + vertical_offset if style.sample_bool(0.6) else body_box.top
    inset_box = Box(left, top, left + width, top + height)
    padding = style.em // 2
    content_box = shrink_box(inset_box, padding)
    if is_picture:
        draw_figure(grid.canvas, style, content_box)
    else:
        draw_frame(grid.canvas, random, content_box)
        draw_headline(grid.canvas, style, shrink_box(content_box, padding))
    return inset_box
