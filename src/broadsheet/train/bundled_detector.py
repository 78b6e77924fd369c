"""The bundled layout detector, which finds the text lines of training scans."""

from functools import cache

from broadsheet.layout.network.detector import NetworkLayoutDetector
from broadsheet.layout.network.segmenter import BUNDLED_LAYOUT_MODEL


@cache
def get_bundled_layout_detector() -> NetworkLayoutDetector:
    """Return this process's detector. It uses one thread, because pages are prepared in parallel processes."""
    return NetworkLayoutDetector(BUNDLED_LAYOUT_MODEL, 1)
