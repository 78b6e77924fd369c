"""Pages with zones, for the tests of the orders that use a language model."""

from factories import make_page, make_region

from broadsheet.geometry import Box
from broadsheet.model import Zone


def make_zoned_page(*prefixes, page_number=1):
    """Return a page with one zone for each prefix, from top to bottom. Zone "a" has the paragraphs a0, a1 and a2."""
    parts = []
    zones = []
    for zone_index, prefix in enumerate(prefixes):
        zone_top = 200 * zone_index
        zones.append(Zone(Box(90, zone_top, 510, zone_top + 160).corners))
        regions = []
        for index in range(3):
            top = zone_top + 50 * index
            regions.append(
                make_region(f"r{page_number}_{zone_index}{index}", (100, top, 500, top + 40), f"{prefix}{index}")
            )
        parts.append(regions)
    return make_page(*parts, number=page_number, zones=tuple(zones))
