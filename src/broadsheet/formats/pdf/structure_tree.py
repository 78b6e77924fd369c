"""Build the structure tree of a tagged PDF, which gives the reading order and groups regions into articles."""

from collections.abc import Iterable

import pikepdf
from pikepdf import Dictionary, Name

from broadsheet.formats.output_fields import get_language_tag
from broadsheet.model import Issue, Kind, Region

STRUCTURE_TYPES_BY_KIND = {Kind.TITLE: "/H1", Kind.CAPTION: "/Caption"}


class StructureTree:
    """Collects a structure element for each region, page by page, and then groups them by item."""

    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self._pdf = pdf
        self._elements_by_region_id: dict[str, pikepdf.Object] = {}
        self._elements_by_page: list[list[pikepdf.Object]] = []

    def tag_page_content(self, page_object: pikepdf.Object, region_contents: Iterable[tuple[Region, str]]) -> str:
        """Return the regions' content stream operators, each as a marked-content sequence with a structure element."""
        elements: list[pikepdf.Object] = []
        sequences = []
        for region, content in region_contents:
            if not content:
                continue
            structure_type = STRUCTURE_TYPES_BY_KIND.get(region.kind, "/P")
            content_id = len(elements)
            sequences.append(f"{structure_type} <</MCID {content_id}>> BDC\n{content}EMC\n")
            element = Dictionary(Type=Name.StructElem, S=Name(structure_type), Pg=page_object, K=content_id)
            if language := get_language_tag(region):
                element.Lang = language
            elements.append(self._pdf.make_indirect(element))
            self._elements_by_region_id[region.id] = elements[-1]
        page_object.StructParents = len(self._elements_by_page)
        self._elements_by_page.append(elements)
        return "".join(sequences)

    def build_root(self, issue: Issue) -> pikepdf.Object:
        """Return the StructTreeRoot. An item is one element, even if it spans several pages."""
        elements_by_id = self._elements_by_region_id
        item_elements = []
        for item in issue.items:
            children = [elements_by_id[region.id] for region in item.regions if region.id in elements_by_id]
            if children:
                item_elements.append(self._add_group(Name.Art if item.role == "article" else Name.Div, children))
        document = self._add_group(Name.Document, item_elements)
        parent_tree_entries: list[int | list[pikepdf.Object]] = []
        for page_index, elements in enumerate(self._elements_by_page):
            parent_tree_entries += [page_index, elements]
        root = Dictionary(Type=Name.StructTreeRoot, K=document, ParentTree=Dictionary(Nums=parent_tree_entries))
        document.P = self._pdf.make_indirect(root)
        return document.P

    def _add_group(self, structure_type: Name, children: list[pikepdf.Object]) -> pikepdf.Object:
        group = self._pdf.make_indirect(Dictionary(Type=Name.StructElem, S=structure_type, K=children))
        for child in children:
            child.P = group
        return group
