"""Split an ordered page into articles by the kinds of its regions, for the orders that do not predict boundaries."""

from collections.abc import Sequence

from broadsheet.model import NON_ARTICLE_KINDS, Kind, Part, Region

ILLUSTRATION_KINDS = {Kind.PICTURE, Kind.CAPTION}


def split_at_titles(regions: Sequence[Region]) -> tuple[Part, ...]:
    """Start a part at each title that follows other text.

    Pictures and captions stay in the part around them. A region of a non-article kind is a separate part.
    """
    parts: list[list[str]] = []
    previous_kind = None
    for region in regions:
        starts_part = (
            previous_kind is None
            or previous_kind in NON_ARTICLE_KINDS
            or region.kind in NON_ARTICLE_KINDS
            or (region.kind == Kind.TITLE and previous_kind != Kind.TITLE)
        )
        if starts_part:
            parts.append([])
        if starts_part or region.kind not in ILLUSTRATION_KINDS:
            previous_kind = region.kind
        parts[-1].append(region.id)
    return tuple(Part(tuple(region_ids)) for region_ids in parts)
