"""Put an imported page's regions in the order in which a vision model reads its scan."""

from dataclasses import replace

import numpy as np

from broadsheet.engines.registry import LOCAL_ENGINE
from broadsheet.engines.second_pass import SecondPass
from broadsheet.model import Page
from broadsheet.model.transform import PageTransform
from broadsheet.outside.config import RemoteConfig
from broadsheet.pipeline.scan_features import load_normalized_page


def apply_vision_order(page: Page, order: str, remote_config: RemoteConfig) -> Page:
    """`page` must be in its local order already. Raises InputError if its scan cannot be decoded."""
    normalized_page = load_normalized_page(page) if page.regions else None
    if not normalized_page:
        return page
    to_normalized = PageTransform.from_matrix(np.linalg.inv(normalized_page.to_scan), normalized_page.size)
    regions = to_normalized.transform_page(page).ordered_regions
    second_pass = SecondPass(LOCAL_ENGINE, order, "", remote_config)(normalized_page, regions)
    return replace(page, parts=second_pass.reorder_parts(page.parts, regions))
