"""Draw a library's handwritten or stamped call number in the margin of a page."""

from dataclasses import replace
from random import Random

import cv2
import numpy as np

from broadsheet.geometry import Array, Box
from broadsheet.model import Kind
from broadsheet.train.synth.canvas import FOREGROUND_COLOR, Alignment, Canvas
from broadsheet.train.synth.font import Font
from broadsheet.train.synth.line_breaking import draw_text_block
from broadsheet.train.synth.noise import generate_smooth_noise
from broadsheet.train.synth.style import PageStyle


def draw_marginalia(canvas: Canvas, style: PageStyle, margin_box: Box) -> None:
    random = style.random
    size = round(min(style.em * random.uniform(1.5, 6), margin_box.height / 1.6))
    is_stamped = style.sample_bool(0.3)
    if is_stamped:
        font = style.sample_display_font(size / style.em * 0.7)
    else:
        font = Font(random.choice(style.script.handwriting_fonts), size, slant=random.uniform(0, 0.3))
    left = random.randint(margin_box.left, max(margin_box.left, margin_box.right - 8 * size))
    words = [style.sample_number(5), random.choice(["-", "/", "A", "No"]), style.sample_number(3)]
    words = words[: random.randint(1, 3)]
    text_box = margin_box._replace(left=left, top=margin_box.top + size // 3)
    lines, _ = draw_text_block(canvas, words, replace(font, tracking=0.03), text_box, Alignment.START, max_lines=1)
    canvas.start_part()
    canvas.add_region(Kind.MARGINALIA, lines)
    if not lines:
        return
    box = canvas.regions[-1].box
    if style.sample_bool(0.3):
        center = (box.left + box.right) // 2, (box.top + box.bottom) // 2
        radii = box.width * 3 // 4 + 5, box.height
        cv2.ellipse(canvas.foreground, center, radii, 0, 0, 360, FOREGROUND_COLOR, 2)
    patch = canvas.foreground[max(0, box.top) : box.bottom + 1, box.left : box.right + 1]
    strokes = patch if is_stamped else _simulate_handwriting(patch, size, random)
    patch[:] = strokes * random.uniform(0.45, 1)


def _simulate_handwriting(patch: Array, font_size: int, random: Random) -> Array:
    """Distort and thin the strokes, because a pen draws finer and less regular lines than a font."""
    height, width = patch.shape
    grids = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
    map_x, map_y = (
        grid + font_size / 25 * generate_smooth_noise(random, width, height, font_size / 2) for grid in grids
    )
    kernel_size = random.randint(1, 1 + font_size // 40)
    distorted = cv2.remap(patch, map_x, map_y, cv2.INTER_LINEAR)
    return cv2.erode(distorted, np.ones((kernel_size, kernel_size), np.uint8))
