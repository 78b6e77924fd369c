"""Read a page from its scan: decode, orient, detect the layout, recognize the lines and order the regions."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import cv2

from broadsheet.engines.second_pass import SecondPass, SecondPassResult
from broadsheet.geometry import IDENTITY
from broadsheet.imaging.decode import open_scan
from broadsheet.imaging.identification import compute_scan_identity
from broadsheet.layout.line_filter import FilteredLines, filter_lines
from broadsheet.layout.missed_lines import add_missed_lines
from broadsheet.layout.network.segmenter import BUNDLED_LAYOUT_MODEL
from broadsheet.layout.yolo.detector import YoloBoxDetector, YoloLayoutDetector
from broadsheet.model import Page, Problem, Region, Source
from broadsheet.model.transform import PageTransform
from broadsheet.ocr.lstm import LstmRecognizer
from broadsheet.ocr.unsupported_script import (
    diagnose_illegible_page,
    diagnose_missing_letters,
    diagnose_unsupported_region,
)
from broadsheet.outside.config import RemoteConfig
from broadsheet.pipeline.orientation import OrientationCandidate, OrientationDetector, sample_confident_lines
from broadsheet.pipeline.settings import LAYOUT_DETECTORS, PipelineSettings
from broadsheet.protocols import Layout, Recognizer
from broadsheet.reading_order.ordering.registry import load_orderer
from broadsheet.utils.onnx_session import require_cuda
from broadsheet.version import __version__

logger = logging.getLogger(__name__)

# With less text than either of these, a low legibility score says nothing about the page's language.
MIN_CHARACTERS_FOR_DIAGNOSIS = 60
MIN_UNREAD_AREAS_FOR_DIAGNOSIS = 4


class ScanPipeline:
    """Holds the loaded models, each of which may use `threads` threads."""

    def __init__(self, settings: PipelineSettings, threads: int = 1, remote_config: RemoteConfig | None = None) -> None:
        remote_config = remote_config or RemoteConfig()
        device = settings.device
        if device == "cuda":
            require_cuda(BUNDLED_LAYOUT_MODEL.read_bytes())
        layout_detector = LAYOUT_DETECTORS[settings.layout](settings.layout_model, threads, device)
        if settings.yolo_config:
            box_detector = YoloBoxDetector(settings.yolo_config, threads, device)
            layout_detector = YoloLayoutDetector(box_detector, layout_detector)
        self._recognizer: Recognizer = LstmRecognizer(settings.lang, settings.language_files, threads, device)
        self._detect_orientation = OrientationDetector(layout_detector, self._recognizer)
        self._run_second_pass = SecondPass(settings.engine, settings.order, settings.lang, remote_config, threads)
        self._order_regions = load_orderer(settings.order)
        self._lang = settings.lang
        models = [layout_detector.provenance, self._recognizer.provenance, *self._run_second_pass.provenances]
        self._provenance = {
            "broadsheet": __version__,
            "lang": settings.lang,
            "layout": settings.layout,
            "engine": settings.engine,
            "models": " ".join(models),
            "order": settings.order,
        }
        if remote_config.model:
            self._provenance["llm"] = remote_config.model

    def read_page(self, source: Source) -> Page:
        """Return the page in its scan's pixels. Raises InputError if the scan cannot be decoded."""
        scan = open_scan(Path(source.path), source.frame)
        logger.debug("Decoded %s: %dx%d pixels", source.label, *scan.size)
        page = Page(source, scan.size, direction=self._recognizer.direction, settings=dict(self._provenance))
        page = replace(page, identity=compute_scan_identity(scan.pixels))
        candidate = self._detect_orientation(scan)
        if not candidate:
            logger.debug("The scan has no letters")
            return page
        del scan  # its pixels may take hundreds of MB
        page = self._recognize_page(page, candidate)
        return PageTransform.from_matrix(candidate.normalized_page.to_scan, page.size).transform_page(page)

    def _recognize_page(self, empty_page: Page, candidate: OrientationCandidate) -> Page:
        """Return the page with its content, in normalized coordinates."""
        normalized_page = candidate.normalized_page
        detected_regions = add_missed_lines(normalized_page, candidate.layout).regions
        logger.debug("Detected %d regions, at %.2f degrees", len(detected_regions), normalized_page.orientation)
        local_regions = self._recognizer.recognize(normalized_page, detected_regions)
        second_pass = self._run_second_pass(normalized_page, local_regions)
        filtered_lines = filter_lines(normalized_page, detected_regions, second_pass.regions)
        text_regions, ornamental_rules, unread_problems = filtered_lines
        diagnosis = self._diagnose_language(candidate, detected_regions, local_regions, second_pass, filtered_lines)
        regions = tuple(
            replace(region, id=f"r{empty_page.source.number}_{number}") for number, region in enumerate(text_regions, 1)
        )
        layout = Layout(regions, (*candidate.layout.rules, *ornamental_rules), candidate.layout.zones)
        parts = second_pass.reorder_parts(self._order_regions(layout, empty_page.direction), regions)
        logger.debug("Ordered %d regions into %d parts", len(regions), len(parts))
        return replace(
            empty_page,
            orientation=normalized_page.orientation,
            to_normalized=IDENTITY,
            regions=regions,
            rules=layout.rules,
            zones=layout.zones,
            parts=parts,
            problems=(*filter(None, [diagnosis]), *unread_problems, *second_pass.problems),
        )

    def _diagnose_language(
        self,
        candidate: OrientationCandidate,
        detected_regions: Sequence[Region],
        local_regions: Sequence[Region],
        second_pass: SecondPassResult,
        filtered_lines: FilteredLines,
    ) -> Problem | None:
        """Return a problem if the page, or one region, does not read in the languages in use."""
        text_regions, _, unread_problems = filtered_lines
        character_count = sum(len(region.text) for region in text_regions)
        has_enough_text = (
            character_count >= MIN_CHARACTERS_FOR_DIAGNOSIS or len(unread_problems) >= MIN_UNREAD_AREAS_FOR_DIAGNOSIS
        )
        normalized_page = candidate.normalized_page
        if has_enough_text and not second_pass.is_confident and not self._detect_orientation.is_legible(candidate):
            return diagnose_illegible_page(self._lang, normalized_page, sample_confident_lines(candidate.layout))
        unchanged_regions = [
            local for local, final in zip(local_regions, second_pass.regions, strict=True) if local == final
        ]
        if problem := diagnose_missing_letters(self._lang, unchanged_regions):
            return problem
        return diagnose_unsupported_region(self._lang, normalized_page, detected_regions, second_pass.regions)


@lru_cache(1)
def get_scan_pipeline(settings: PipelineSettings, threads: int, remote_config: RemoteConfig) -> ScanPipeline:
    """Return this process's pipeline, and set the thread counts of its image libraries."""
    cv2.setNumThreads(threads)
    os.environ["OPJ_NUM_THREADS"] = str(threads if threads > 1 else 0)  # for JPEG 2000; 0 starts no thread
    return ScanPipeline(settings, threads, remote_config)
