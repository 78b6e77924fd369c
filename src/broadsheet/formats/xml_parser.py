"""Parse untrusted XML layout files and their attribute values. No entity is expanded, and nothing is fetched."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from lxml import etree

from broadsheet import limits
from broadsheet.errors import wrap_input_errors
from broadsheet.geometry import Polygon
from broadsheet.utils.text_io import read_bytes

type Element = etree._Element

ENTITIES_MESSAGE = "it uses custom XML entities, which are never expanded: replace them with their characters"
NUMBER_CACHE_SIZE = 1 << 15
"""A page repeats the same few thousand coordinates, and a cache lookup is faster than parsing."""
MAX_QUOTED_CHARACTERS = 20


@contextmanager
def open_xml(path: Path, format_name: str) -> Iterator[Element]:
    """Yield the root element. A ValueError inside the block becomes an InputError that names `path`."""
    with wrap_input_errors(path, f"not usable as {format_name}"):
        yield _parse_xml(read_bytes(path))


def read_root_tag(path: Path) -> str:
    """Return the local name of the root element, without parsing the rest of the file."""
    with wrap_input_errors(path, "not usable as XML"), _translate_syntax_errors(), path.open("rb") as file:
        events = etree.iterparse(file, ("start",), resolve_entities=False, no_network=True)
        _, root = next(iter(events))
        return get_local_name(root)


def _parse_xml(data: bytes) -> Element:
    limits.XML_TAGS.check(data.count(b"<"))
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    with _translate_syntax_errors():
        root = etree.fromstring(data, parser)
    # Unexpanded entities would silently leave gaps in the text.
    dtd = root.getroottree().docinfo.internalDTD
    if (dtd and dtd.entities()) or any("ENTITY" in entry.type_name for entry in parser.error_log):
        raise ValueError(ENTITIES_MESSAGE)
    return root


@contextmanager
def _translate_syntax_errors() -> Iterator[None]:
    """Reword libxml2's errors, which explain its limits by parser options that users cannot set."""
    try:
        yield
    except etree.XMLSyntaxError as error:
        if "Excessive depth" in error.msg:
            raise limits.NESTING_DEPTH.create_error() from error
        if "entity amplification" in error.msg or "entity reference loop" in error.msg:
            raise ValueError(ENTITIES_MESSAGE) from error
        raise ValueError(error.msg.replace(", try XML_PARSE_HUGE\n", "")) from error


strip_namespace: Callable[[object], str] = lru_cache(256)(lambda tag: str(tag).rpartition("}")[2])
"""Returns the local name in a tag, which is not a string for a comment or a processing instruction."""


def get_local_name(element: Element) -> str:
    return strip_namespace(element.tag)


def get_text(element: Element | None) -> str:
    """Return the element's stripped text, including any that follows a comment inside it."""
    if element is None:
        return ""
    text = str(element.xpath("string()")) if len(element) else element.text or ""
    return text.strip()


def parse_number_attribute(element: Element, name: str, default: float = 0) -> float:
    """Return the attribute's value, or `default` if it is absent or empty."""
    text = element.get(name)
    if not text:
        return default
    try:
        return _parse_number(text)
    except ValueError:
        attribute = f"{name}={text[:MAX_QUOTED_CHARACTERS]!r}"
        message = f"line {element.sourceline}: {attribute} is not a number up to {limits.MAX_COORDINATE:,}"
        raise ValueError(message) from None


def parse_integer_attributes(element: Element, names: Sequence[str]) -> list[int]:
    """Return the attributes' values, rounded. An absent attribute is 0."""
    try:
        return list(map(_parse_integer, map(element.get, names)))
    except ValueError:
        # The slower path raises an error that names the attribute.
        return [round(parse_number_attribute(element, name)) for name in names]


def parse_confidence(element: Element, name: str) -> float:
    """Return the attribute's value, clamped to [0, 1]. An absent attribute is 1."""
    value = parse_number_attribute(element, name, 1.0)
    if value < 0:
        return 0.0
    return 1.0 if value > 1 else value


def parse_points(text: str, element: Element) -> Polygon:
    coordinates = parse_coordinates(text, element)
    return tuple(zip(coordinates[::2], coordinates[1::2], strict=True))


def parse_coordinates(text: str, element: Element) -> list[int]:
    """Return [x0, y0, x1, y1, ...] from numbers separated by commas or spaces. `element` locates an error."""
    try:
        coordinates = list(map(_parse_integer, text.replace(",", " ").split()))
        if len(coordinates) % 2 == 0:
            return coordinates
    except ValueError:
        pass
    raise ValueError(f"line {element.sourceline}: its points are not pairs of numbers up to {limits.MAX_COORDINATE:,}")


@lru_cache(NUMBER_CACHE_SIZE)
def _parse_number(text: str) -> float:
    value = float(text)
    if not abs(value) <= limits.MAX_COORDINATE:  # also rejects NaN
        raise ValueError
    return value


@lru_cache(NUMBER_CACHE_SIZE)
def _parse_integer(text: str | None) -> int:
    return round(_parse_number(text)) if text else 0
