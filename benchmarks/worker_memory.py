"""Peak memory, CPU time and word count of `read` on large pages of noise, dither, patterns and tiny type.

python benchmarks/worker_memory.py [NAME...] [--megapixels N] [--layout METHOD]

A worker should stay under 1,000 MB up to 70 megapixels, and only the cases named "text" should have words.
The known exceptions are untiled color JPEG 2000, and tiny type with --layout rlsa.
"""

import argparse
import math
import tempfile
from collections.abc import Callable
from multiprocessing import Process
from pathlib import Path

import cv2
import numpy as np
from helpers import BROADSHEET, EXAMPLE, format_markdown_row, format_markdown_table, measure_process
from PIL import Image, ImageDraw, ImageFont

from broadsheet.geometry import Array

type Shape = tuple[int, int]

PAGE_ASPECT_RATIO = 1.4
BAYER_MATRIX = np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]])
SENTENCE = "The harvest has begun in the farms of the valley."
TINY_FONT_PIXELS = 22


def generate_noise(shape: tuple[int, ...]) -> Array:
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def generate_gaussian_noise(shape: Shape) -> Array:
    return cv2.randn(np.empty(shape, np.uint8), 180, 40)


def generate_coarse_noise(shape: Shape) -> Array:
    """Return blobs of about the size of letters."""
    return cv2.resize(generate_noise((shape[0] // 4, shape[1] // 4)), shape[::-1], interpolation=cv2.INTER_CUBIC)


def generate_photograph(shape: Shape) -> Array:
    """Return tones that vary at several scales."""
    random = np.random.default_rng(0)
    octaves = [cv2.resize(random.normal(0, 80 / side**0.4, (side, side)), (1024, 1024)) for side in (5, 17, 61, 200)]
    return cv2.resize((150 + sum(octaves)).clip(0, 255).astype(np.uint8), shape[::-1])


def repeat_tile(tile: Array, shape: Shape) -> Array:
    repeat_counts = [math.ceil(side / tile_side) for side, tile_side in zip(shape, tile.shape, strict=True)]
    return np.tile(tile, repeat_counts)[: shape[0], : shape[1]]


def generate_diffusion_dither(shape: Shape) -> Array:
    return np.array(Image.fromarray(generate_photograph(shape)).convert("1"))


def generate_gradient_dither(shape: Shape) -> Array:
    """The dither of a smooth gradient forms rows, like text."""
    gradient = np.linspace(0, 255, shape[0]).astype(np.uint8)[:, None].repeat(shape[1], axis=1)
    return np.array(Image.fromarray(gradient).convert("1"))


def generate_ordered_dither(shape: Shape) -> Array:
    return generate_photograph(shape) > repeat_tile((16 * BAYER_MATRIX + 8).astype(np.uint8), shape)


def generate_halftone(shape: Shape) -> Array:
    wave = np.cos(np.linspace(0, 2 * np.pi, 10, endpoint=False))
    return generate_photograph(shape) > repeat_tile((128 + 127 * np.outer(wave, wave)).astype(np.uint8), shape)


def generate_text(shape: Shape) -> Array:
    """Return the example page, twice side by side, above a blank half."""
    page = np.full(shape, 255, np.uint8)
    example = np.tile(Image.open(EXAMPLE).convert("L"), (1, 2))
    page[: shape[0] // 2] = cv2.resize(example, (shape[1], shape[0] // 2))
    return page


def generate_text_with(generate_picture: Callable[[Shape], Array], shape: Shape) -> Array:
    page = generate_text(shape)
    picture = page[shape[0] // 2 :]
    picture[:] = Image.fromarray(generate_picture(picture.shape)).convert("L")
    return page


def generate_tiny_text(shape: Shape) -> Array:
    font = ImageFont.load_default(TINY_FONT_PIXELS)
    line = Image.new("L", (round(font.getlength(SENTENCE)) + 2 * TINY_FONT_PIXELS, TINY_FONT_PIXELS + 3), 255)
    ImageDraw.Draw(line).text((TINY_FONT_PIXELS, 0), SENTENCE, 0, font)
    return repeat_tile(np.array(line), shape)


CASES: dict[str, Callable[[Shape], Array]] = {
    "uniform-noise.tif": generate_noise,
    "gaussian-noise.jpg": generate_gaussian_noise,
    "coarse-noise.tif": generate_coarse_noise,
    "bilevel-noise.png": lambda shape: generate_noise(shape) > 127,
    "salt-and-pepper.png": lambda shape: generate_noise(shape) > 25,
    "diffusion-dither.png": generate_diffusion_dither,
    "gradient-dither.png": generate_gradient_dither,
    "ordered-dither.png": generate_ordered_dither,
    "halftone.png": generate_halftone,
    "checkerboard.png": lambda shape: repeat_tile(np.kron(np.eye(2), np.ones((3, 3))) > 0, shape),
    "stripes.png": lambda shape: repeat_tile(np.arange(6)[:, None] > 2, shape),
    "rgba-noise.tif": lambda shape: generate_noise((*shape, 4)),
    "16-bit-noise.tif": lambda shape: generate_noise(shape) * np.uint16(257),
    "rgb-photograph.jp2": lambda shape: np.dstack([generate_photograph(shape)] * 3),
    "rgb-noise.webp": lambda shape: generate_noise((*shape, 3)),
    "rgb-noise.pdf": lambda shape: generate_noise((*shape, 3)),
    "text.tif": generate_text,
    "text-and-dither.tif": lambda shape: generate_text_with(generate_diffusion_dither, shape),
    "text-and-gradient.tif": lambda shape: generate_text_with(generate_gradient_dither, shape),
    "text-and-noise.tif": lambda shape: generate_text_with(generate_noise, shape),
    "tiny-text.tif": generate_tiny_text,
}


def write_case(path: Path, megapixels: float) -> None:
    width = round(math.sqrt(megapixels * 1e6 / PAGE_ASPECT_RATIO))
    Image.fromarray(CASES[path.name]((round(width * PAGE_ASPECT_RATIO), width))).save(path)


def measure_case(name: str, megapixels: float, layout: str) -> list[str]:
    """A child process starts with its parent's peak memory, so the scan is generated in a process of its own."""
    with tempfile.TemporaryDirectory() as directory:
        scan_path = Path(directory, name)
        output_directory = Path(directory, "out")
        writer = Process(target=write_case, args=(scan_path, megapixels))
        writer.start()
        writer.join()
        options = ["-o", str(output_directory), "-f", "txt", "--jobs", "1", "--lang", "eng", "--layout", layout]
        cpu_seconds, peak_mb = measure_process([*BROADSHEET, "read", str(scan_path), *options])
        word_count = sum(len(path.read_text().split()) for path in output_directory.rglob("*.txt"))
    return [f"{peak_mb:.0f}", f"{cpu_seconds:.1f}", str(word_count)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name_filters", nargs="*", metavar="NAME")
    parser.add_argument("--megapixels", type=float, default=70)
    parser.add_argument("--layout", default="network")
    options = parser.parse_args()
    print(format_markdown_table(["Case", "Peak MB", "CPU seconds", "Words"], []))
    for name in CASES:
        if not options.name_filters or any(word in name for word in options.name_filters):
            print(format_markdown_row([name, *measure_case(name, options.megapixels, options.layout)]), flush=True)


if __name__ == "__main__":
    main()
