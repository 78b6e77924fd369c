"""Write an issue as a IIIF Presentation 3 manifest, with its articles as ranges and its lines as annotations."""

import html
import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from broadsheet.formats.output_fields import format_issue_label, get_issue_name, get_language_tag
from broadsheet.formats.urls import UrlConfig
from broadsheet.formats.xml_builder import sanitize_text
from broadsheet.geometry import Box
from broadsheet.model import Article, Issue, Page

IIIF_IMAGE_SUFFIX = ".iiif.jpg"
IIIF_MANIFEST_SUFFIX = ".iiif.json"
FALLBACK_LABEL_WORD_COUNT = 8
"""An article without a headline is labeled with this many of its first words."""

type JsonObject = dict[str, Any]


def write_iiif_manifest(urls: UrlConfig, issue: Issue) -> bytes:
    manifest_url = urls.build_file_url(get_issue_name(issue) + IIIF_MANIFEST_SUFFIX)
    id_prefix = manifest_url.removesuffix(".json")
    pages_by_number = {page.source.number: page for page in issue.pages if not page.is_unreadable}
    is_right_to_left = any(page.direction == "rtl" for page in pages_by_number.values())
    manifest: JsonObject = {
        "@context": "http://iiif.io/api/presentation/3/context.json",
        "id": manifest_url,
        "type": "Manifest",
        "label": _build_language_map(format_issue_label(issue)),
        "viewingDirection": "right-to-left" if is_right_to_left else "left-to-right",
    }
    if issue.metadata:
        manifest["metadata"] = [_build_metadata_entry(key.capitalize(), value) for key, value in issue.metadata.items()]
    date = issue.metadata.get("date", "")
    if len(date) == len("YYYY-MM-DD"):
        manifest["navDate"] = f"{date}T00:00:00Z"
    manifest["items"] = [_build_canvas(id_prefix, page, urls) for page in pages_by_number.values()]
    if ranges := [_build_range(id_prefix, article, pages_by_number) for article in issue.articles]:
        label = _build_language_map("Articles")
        manifest["structures"] = [{"id": f"{id_prefix}/range/all", "type": "Range", "label": label, "items": ranges}]
    return json.dumps(manifest, ensure_ascii=False, separators=(",", ":")).encode(errors="replace") + b"\n"


def _build_canvas(id_prefix: str, page: Page, urls: UrlConfig) -> JsonObject:
    canvas_id = _format_canvas_id(id_prefix, page)
    painting = _build_annotation(f"{canvas_id}/image", "painting", _build_image(page, urls), canvas_id)
    canvas = {
        "id": canvas_id,
        "type": "Canvas",
        "label": _build_language_map(str(page.source.number)),
        "width": page.size[0],
        "height": page.size[1],
        "items": [{"id": f"{canvas_id}/paintings", "type": "AnnotationPage", "items": [painting]}],
    }
    if annotations := _build_line_annotations(canvas_id, page):
        canvas["annotations"] = [{"id": f"{canvas_id}/text", "type": "AnnotationPage", "items": annotations}]
    return canvas


def _build_image(page: Page, urls: UrlConfig) -> JsonObject:
    """Return the image resource: that of the image service if there is one, and otherwise the exported JPEG."""
    image = {
        "id": urls.build_file_url(page.source.name + IIIF_IMAGE_SUFFIX),
        "type": "Image",
        "format": "image/jpeg",
        "width": page.size[0],
        "height": page.size[1],
    }
    if urls.image:
        service_url = urls.build_image_service_url(page.source)
        image["id"] = f"{service_url}/full/max/0/default.jpg"
        image["service"] = [{"id": service_url, "type": "ImageService3", "profile": "level1"}]
    return image


def _build_line_annotations(canvas_id: str, page: Page) -> list[JsonObject]:
    annotations: list[JsonObject] = []
    for region in page.ordered_regions:
        language = get_language_tag(region)
        for line in region.lines:
            if not line.text:
                continue
            body = {"type": "TextualBody", "value": line.text, "format": "text/plain"}
            if language:
                body["language"] = language
            annotation_id = f"{canvas_id}/line/{len(annotations) + 1}"
            target = canvas_id + _format_fragment(Box.from_points(line.polygon), page)
            annotations.append(_build_annotation(annotation_id, "supplementing", body, target))
    return annotations


def _build_annotation(annotation_id: str, motivation: str, body: JsonObject, target: str) -> JsonObject:
    return {"id": annotation_id, "type": "Annotation", "motivation": motivation, "body": body, "target": target}


def _build_range(id_prefix: str, article: Article, pages_by_number: Mapping[int, Page]) -> JsonObject:
    article_range: JsonObject = {
        "id": f"{id_prefix}/range/{quote(article.id)}",
        "type": "Range",
        "label": _build_language_map(article.headline or _format_fallback_label(article)),
    }
    if article.byline:
        article_range["metadata"] = [_build_metadata_entry("Byline", article.byline)]
    article_range["items"] = []
    for region, page_number in zip(article.regions, article.region_pages, strict=True):
        page = pages_by_number[page_number]
        target = _format_canvas_id(id_prefix, page) + _format_fragment(region.box, page)
        article_range["items"].append({"id": target, "type": "Canvas"})
    return article_range


def _format_fallback_label(article: Article) -> str:
    words = article.text.split(maxsplit=FALLBACK_LABEL_WORD_COUNT)
    if len(words) > FALLBACK_LABEL_WORD_COUNT:
        return " ".join(words[:FALLBACK_LABEL_WORD_COUNT]) + "…"
    return " ".join(words) or article.id


def _format_canvas_id(id_prefix: str, page: Page) -> str:
    return f"{id_prefix}/canvas/{page.source.number}"


def _format_fragment(box: Box, page: Page) -> str:
    """Return the `#xywh` fragment for `box`, clipped to the page and at least one pixel wide and high."""
    page_width, page_height = page.size
    left = min(max(0, box.left), page_width - 1)
    top = min(max(0, box.top), page_height - 1)
    width = max(1, min(box.right, page_width) - left)
    height = max(1, min(box.bottom, page_height) - top)
    return f"#xywh={left},{top},{width},{height}"


def _build_metadata_entry(label: str, value: str) -> JsonObject:
    # Viewers render a value, unlike a label, as HTML if it looks like HTML.
    if "<" in value:
        value = f"<span>{html.escape(value)}</span>"
    return {"label": {"en": [label]}, "value": _build_language_map(value)}


def _build_language_map(text: str) -> JsonObject:
    return {"none": [sanitize_text(text)]}
