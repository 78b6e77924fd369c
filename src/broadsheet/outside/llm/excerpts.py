"""Extract the text that a comparator sees from regions and article parts."""

from collections.abc import Sequence

from broadsheet.model import Region
from broadsheet.outside.llm.comparator import Excerpt
from broadsheet.reading_order.linking.part_features import ArticlePart


def extract_regions_excerpt(regions: Sequence[Region]) -> Excerpt:
    """Return the text of the first and the last of `regions` that have any."""
    texts = [text for region in regions if (text := region.text.strip())] or [""]
    return Excerpt(tuple(region.id for region in regions), texts[0], texts[-1])


def extract_part_excerpt(part: ArticlePart) -> Excerpt:
    """Return the text of `part` with its headline and its markers, such as "continued on page 4", in printed order."""
    lines = [part.headline]
    if incoming_marker := part.markers.get("continued_from"):
        lines.append(incoming_marker.text)
    lines.append(part.text)
    if outgoing_marker := part.markers.get("continued_on"):
        lines.append(outgoing_marker.text)
    text = "\n".join(line for line in lines if line)
    return Excerpt((part.first_region_id,), text, text)
