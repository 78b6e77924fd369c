"""Generate issues of any size, with random words on a regular grid and no scans."""

from itertools import batched
from random import Random

from broadsheet.geometry import Box
from broadsheet.model import Issue, Kind, Line, Page, Part, Region, Source, Word, compute_bounding_polygon

COLUMN_WIDTH_PIXELS = 600
COLUMN_PITCH_PIXELS = 640
LINE_HEIGHT_PIXELS = 25
LINE_PITCH_PIXELS = 30
WORD_WIDTH_PIXELS = 85
REGIONS_PER_ARTICLE = 5


def generate_issue(
    page_count: int, column_count: int, regions_per_column: int, lines_per_region: int = 10, words_per_line: int = 6
) -> Issue:
    random = Random(0)
    vocabulary = ["".join(random.choices("etaoinshrdlué", k=random.randint(2, 9))) for _ in range(5000)]

    def generate_line(left: int, top: int) -> Line:
        texts = random.choices(vocabulary, k=words_per_line)
        texts[-1] += random.choice(["", "", "", "-", "."])
        bottom = top + LINE_HEIGHT_PIXELS
        word_lefts = range(left, left + COLUMN_WIDTH_PIXELS, COLUMN_WIDTH_PIXELS // words_per_line)
        words = tuple(
            Word(text, Box(x, top, x + WORD_WIDTH_PIXELS, bottom), round(random.random(), 3))
            for text, x in zip(texts, word_lefts, strict=True)
        )
        corners = Box(left, top, left + COLUMN_WIDTH_PIXELS, bottom).corners
        return Line(corners, (corners[3], corners[2]), " ".join(texts), words, 0.9)

    def generate_region(page_number: int, column: int, row: int) -> Region:
        line_indices = range(row * lines_per_region, (row + 1) * lines_per_region)
        lines = tuple(generate_line(column * COLUMN_PITCH_PIXELS, index * LINE_PITCH_PIXELS) for index in line_indices)
        kind = Kind.PARAGRAPH if row % REGIONS_PER_ARTICLE else Kind.TITLE
        return Region(
            f"r{page_number}_{column * regions_per_column + row}", kind, compute_bounding_polygon(lines), lines
        )

    def generate_page(number: int) -> Page:
        regions = tuple(
            generate_region(number, column, row) for column in range(column_count) for row in range(regions_per_column)
        )
        parts = tuple(map(Part, batched((region.id for region in regions), REGIONS_PER_ARTICLE, strict=False)))
        size = column_count * COLUMN_PITCH_PIXELS, regions_per_column * lines_per_region * LINE_PITCH_PIXELS
        return Page(Source(f"/absent/{number}.png", 0, number, f"p{number}", "day"), size, regions=regions, parts=parts)

    return Issue(tuple(map(generate_page, range(1, page_count + 1))))
