"""Noise, dither and very large pages: bounded allocations, no spurious words, and unchanged text."""

import tracemalloc

import cv2
import numpy as np
import pytest
from factories import compute_error_rate, read_image
from PIL import Image

from broadsheet.imaging import skew_estimation
from broadsheet.imaging.binarization import smooth_bilevel
from broadsheet.imaging.decode import Scan
from broadsheet.imaging.dither import smooth_dither
from broadsheet.imaging.normalized_page import (
    MAX_AREA_SQUARE_LETTER_HEIGHTS,
    NORMALIZED_LETTER_HEIGHT,
    NormalizedPage,
    normalize_page,
)
from broadsheet.imaging.skew_estimation import SkewEstimate, estimate_skew
from broadsheet.imaging.tiling import crop_box, iterate_tiles
from broadsheet.layout.network import segmenter
from broadsheet.layout.network.channels import VIEW_LETTER_HEIGHT
from broadsheet.layout.rlsa import detector as rlsa_detector
from broadsheet.ocr import line_model

SHAPE = 1600, 600


def generate_noise(shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def generate_speckles(shape):
    return (generate_noise(shape) > 75) * np.uint8(255)


def generate_coarse_noise(shape):
    return cv2.resize(generate_noise((shape[0] // 3, shape[1] // 3)), shape[::-1], interpolation=cv2.INTER_CUBIC)


def generate_gradient_dither(shape):
    gradient = np.linspace(0, 255, shape[0]).astype(np.uint8)[:, None].repeat(shape[1], axis=1)
    return np.array(Image.fromarray(gradient).convert("1").convert("L"))


TEXTURE_GENERATORS = [generate_noise, generate_speckles, generate_coarse_noise, generate_gradient_dither]


@pytest.fixture(scope="module")
def text_pixels(front_page):
    return np.array(front_page.convert("L"))


@pytest.mark.parametrize("generate_texture", TEXTURE_GENERATORS)
def test_texture_is_not_enlarged(generate_texture):
    pixels = generate_texture(SHAPE)
    normalized_page = normalize_page(Scan(pixels))
    assert normalized_page is None or normalized_page.get_view(VIEW_LETTER_HEIGHT).size < pixels.size / 2


@pytest.mark.parametrize("generate_texture", TEXTURE_GENERATORS)
def test_texture_has_no_words(generate_texture, tmp_path):
    assert not read_image(Image.fromarray(generate_texture(SHAPE)), tmp_path).text.strip()


@pytest.mark.parametrize("generate_texture", TEXTURE_GENERATORS)
def test_letter_height_ignores_texture(generate_texture, text_pixels):
    pixels = np.vstack([text_pixels, generate_texture(text_pixels.shape)])
    expected = normalize_page(Scan(text_pixels)).pixels_per_unit
    assert normalize_page(Scan(pixels)).pixels_per_unit == pytest.approx(expected, rel=0.15)


def test_text_next_to_dither_is_read(small_page, tmp_path):
    pixels = np.array(small_page.convert("L"))
    expected = read_image(small_page, tmp_path).text
    image = Image.fromarray(np.vstack([pixels, generate_gradient_dither(pixels.shape)]))
    assert compute_error_rate(read_image(image, tmp_path).text, expected) < 0.02


def test_faint_text_on_dither_is_not_blurred(text_pixels):
    dithered = np.array(Image.fromarray(text_pixels // 3 + 110).convert("1").convert("L"))
    is_stroke = text_pixels < 128
    is_unchanged = smooth_dither(dithered) == smooth_bilevel(dithered)
    assert is_unchanged[is_stroke].mean() > 0.9


def test_page_without_dither_is_not_copied(text_pixels):
    assert smooth_dither(text_pixels) is text_pixels


def test_area_bound_includes_rotation(monkeypatch):
    monkeypatch.setattr("broadsheet.imaging.normalized_page.estimate_skew", lambda *_: SkewEstimate(5, 12, 0))
    width, height = normalize_page(Scan(np.full((50, 40_000), 255, np.uint8))).size
    assert width * height / NORMALIZED_LETTER_HEIGHT**2 == pytest.approx(MAX_AREA_SQUARE_LETTER_HEIGHTS, rel=0.01)


@pytest.mark.parametrize("shape", [(10, 10), (1000, 777), (3, 50_000), (641, 129)])
def test_tile_cores_partition_image(shape):
    coverage = np.zeros(shape, int)
    for core, window in iterate_tiles(shape, max_pixels=40_000, margin_pixels=32, alignment_pixels=16):
        crop_box(coverage, core)[:] += 1
        assert window.width * window.height <= 40_000
        assert window.left % 16 == window.top % 16 == 0
    assert (coverage == 1).all()


def test_tiled_skew_estimation_allocates_less_for_same_result(text_pixels, monkeypatch):
    def trace_estimation():
        tracemalloc.start()
        try:
            return estimate_skew(pixels), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    pixels = np.tile(text_pixels, (2, 1))
    expected, untiled_peak_bytes = trace_estimation()
    monkeypatch.setattr(skew_estimation, "MAX_LABELING_TILE_PIXELS", 500_000)
    actual, tiled_peak_bytes = trace_estimation()
    assert actual == expected
    assert tiled_peak_bytes < 0.6 * untiled_peak_bytes


def test_tiled_segmentation_matches_untiled(text_pixels, monkeypatch):
    normalized_page = normalize_page(Scan(np.tile(text_pixels, (2, 2))))
    segment_page = segmenter.Segmenter().segment_page
    expected = segment_page(normalized_page).line_probabilities
    monkeypatch.setattr(segmenter, "MAX_TILE_PIXELS", 900**2)
    assert normalized_page.get_view(VIEW_LETTER_HEIGHT).size > segmenter.MAX_TILE_PIXELS
    assert abs(segment_page(normalized_page).line_probabilities - expected).max() < 0.1


def test_rlsa_skips_component_analysis_of_large_page_without_text(monkeypatch):
    monkeypatch.setattr(rlsa_detector, "MIN_LARGE_VIEW_PIXELS", 1000)
    monkeypatch.setattr(rlsa_detector.Foreground, "from_page", lambda _: pytest.fail("components were analyzed"))
    blank_page = NormalizedPage(np.full((100, 100), 255, np.uint8), 1, np.diag([0.1, 0.1, 1]), (1000, 1000), 0)
    assert not rlsa_detector.RlsaLayoutDetector(segmenter.BUNDLED_LAYOUT_MODEL, 1)(blank_page, "ltr").regions


def test_chunked_recognition_reads_every_line(small_page, tmp_path, monkeypatch):
    expected = read_image(small_page, tmp_path).text
    monkeypatch.setattr(line_model, "MAX_CROPS_IN_MEMORY", 2)
    assert compute_error_rate(read_image(small_page, tmp_path).text, expected) < 0.01
