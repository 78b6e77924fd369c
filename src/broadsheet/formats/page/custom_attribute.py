"""Read and write the tags in PAGE's `custom` attribute, which Transkribus defines as `name {key:value; ...}`."""

import re
from collections.abc import Iterator
from functools import lru_cache

from broadsheet.formats.xml_parser import Element
from broadsheet.model import LabelOrigin

TAGS_BY_LABEL_ORIGIN = {
    origin: f"labels {{{origin}:true;}}" for origin in (LabelOrigin.TYPESET, LabelOrigin.TRANSLATED)
}
"""The tags on the Page element of a synthetic page."""
READING_ORDER_TAG_PATTERN = re.compile(r"readingOrder *\{[^{}]*\}")
ARTICLE_TAG_PATTERN = re.compile(r"structure *\{(?=[^{}]*type: *article)[^{}]*\}")


@lru_cache(256)
def format_reading_order_tag(index: int) -> str:
    return f"readingOrder {{index:{index};}}"


def format_article_tag(article_id: str | None) -> str:
    return f"structure {{id:{article_id}; type:article;}}" if article_id else ""


def parse_custom_tags(element: Element, tag_name: str) -> Iterator[dict[str, str]]:
    """Yield the properties of every tag with this name in the element's `custom` attribute."""
    custom = element.get("custom", "")
    if tag_name not in custom:
        return
    for body in re.findall(rf"\b{tag_name} *\{{([^{{}}]*)\}}", custom):
        pairs = (pair.partition(":") for pair in body.split(";"))
        yield {key.strip(): value.strip() for key, _, value in pairs}


def find_article_id(region: Element) -> str | None:
    """Return the article id that is tagged on the region, on one of its lines, or on an enclosing region."""
    for element in (region, *region.iterchildren("{*}TextLine"), *region.iterancestors("{*}TextRegion")):
        for structure in parse_custom_tags(element, "structure"):
            if structure.get("type") == "article":
                return structure.get("id")
    return None


def set_custom_tags(element: Element, *tags: str) -> None:
    """Replace the element's `custom` attribute with the non-empty `tags`, or remove it if there are none."""
    if custom := " ".join(filter(None, map(str.strip, tags))):
        element.set("custom", custom)
    else:
        element.attrib.pop("custom", "")
