"""Build and serialize XML trees from text that may hold characters that XML forbids."""

import re

from lxml import etree

from broadsheet.formats.xml_parser import Element

SCHEMA_LOCATION_ATTRIBUTE = "{http://www.w3.org/2001/XMLSchema-instance}schemaLocation"
INVALID_CHARACTERS = "\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff"
RESERVED_CHARACTERS = '<>&"\t\n\r'
INVALID_PATTERN = re.compile(f"[{INVALID_CHARACTERS}]")
RESERVED_PATTERN = re.compile(f"[{RESERVED_CHARACTERS}]")
INVALID_OR_RESERVED_PATTERN = re.compile(f"[{INVALID_CHARACTERS}{RESERVED_CHARACTERS}]")


def sanitize_text(text: str) -> str:
    """Replace the control characters, surrogates and noncharacters that XML forbids with U+FFFD."""
    return INVALID_PATTERN.sub("\ufffd", text)


def escape_xml(text: str) -> str:
    """Return `text` as it must be written in element content or a quoted attribute for `add_markup`."""
    if not INVALID_OR_RESERVED_PATTERN.search(text):
        return text
    return RESERVED_PATTERN.sub(lambda match: f"&#{ord(match[0])};", sanitize_text(text))


def add_element(parent: Element, tag: str, text: str | None = None, /, **attributes: object) -> Element:
    """Append a child in the parent's namespace, unless `tag` has one. Attributes that are None are omitted."""
    if tag[0] != "{":
        parent_tag = str(parent.tag)
        tag = parent_tag[: parent_tag.find("}") + 1] + tag
    values = {
        name: sanitize_text(value) if isinstance(value, str) else str(value)
        for name, value in attributes.items()
        if value is not None
    }
    element = etree.SubElement(parent, tag, values)
    if text is not None:
        element.text = sanitize_text(text)
    return element


def add_markup(parent: Element, markup: str) -> None:
    """Parse `markup` in the parent's namespace, and append its elements.

    For the thousands of words on a page, this is several times faster than `add_element`.
    """
    parent.extend(etree.fromstring(f'<_ xmlns="{etree.QName(parent).namespace}">{markup}</_>'))


def serialize_new_tree(root: Element) -> bytes:
    """Return the indented UTF-8 document for a tree that was built here."""
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)


def serialize_parsed_tree(root: Element) -> bytes:
    """Return the UTF-8 document for a tree that was parsed from a file, with its comments and whitespace."""
    return etree.tostring(root.getroottree(), encoding="UTF-8", xml_declaration=True) + b"\n"
