"""Map the layout class names of libraries, labeling tools and third-party detectors to Broadsheet's classes."""

import re
from functools import lru_cache

from broadsheet.model.region import Kind

H_RULE_CLASS = "h-rule"
V_RULE_CLASS = "v-rule"
ZONE_CLASS = "zone"
REGION_CLASSES = tuple(kind.value for kind in Kind)
LAYOUT_CLASSES = (*REGION_CLASSES, H_RULE_CLASS, V_RULE_CLASS, ZONE_CLASS)
CLASSES_BY_DETECTOR_ROLE = {
    "regions": REGION_CLASSES,
    "zones": (ZONE_CLASS,),
    "separators": (H_RULE_CLASS, V_RULE_CLASS),
}
"""The classes that a detector in each role is asked to find."""
ALIASES_BY_KIND = {
    Kind.PARAGRAPH: """text plain-text list list-item list-label toc-entry footnote footnote-continued endnote floating
        drop-capital formula isolate-formula""",
    Kind.TITLE: "heading headline subtitle subheadline paragraph-title section-header",
    Kind.RUNNING_TITLE: "header footer page-header page-footer catch-word signature-mark abandon running-title-zone",
    Kind.PAGE_NUMBER: "numbering-zone",
    Kind.SIGNATURE: "credit author byline",
    Kind.MARGINALIA: "margin-text-zone",
    Kind.METADATA: "title-section masthead",
    Kind.ADVERTISEMENT: "advert ad",
    Kind.PICTURE: "illustration image figure photo map chart graphic-zone",
    Kind.CAPTION: "figure-caption table-caption table-footnote formula-caption",
    Kind.TABLE: "table-zone",
}
"""The class names of PAGE, docWorks, SegmOnto, DocStructBench, DocLayNet and PubLayNet, separated by whitespace."""
CLASS_BY_LABEL_ALIAS = {
    "hrule": H_RULE_CLASS,
    "hseparator": H_RULE_CLASS,
    "vrule": V_RULE_CLASS,
    "vseparator": V_RULE_CLASS,
    "zone": ZONE_CLASS,
    "semanticzone": ZONE_CLASS,
    "box": Kind.ADVERTISEMENT,
}
"""The normalized names, from Broadsheet and HYEpress-RO, that apply only to YOLO labels and detectors."""


def normalize_class_name(name: str) -> str:
    """Return `name` case-folded, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", name).casefold()


_KIND_BY_ALIAS = {
    normalize_class_name(alias): kind for kind, aliases in ALIASES_BY_KIND.items() for alias in (kind, *aliases.split())
}


@lru_cache(256)
def find_kind_by_alias(name: str) -> Kind | None:
    return _KIND_BY_ALIAS.get(normalize_class_name(name))


def find_class_by_alias(name: str) -> str | None:
    """Return the member of `LAYOUT_CLASSES` for the class `name` of YOLO labels or of a detector, if there is one."""
    return CLASS_BY_LABEL_ALIAS.get(normalize_class_name(name)) or find_kind_by_alias(name)
