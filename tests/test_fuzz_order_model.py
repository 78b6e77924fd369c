"""Seeded mutation fuzzing of `order.npz`: a mutated model must work, or raise InputError.

For a longer search: BROADSHEET_FUZZ=20000 pytest tests/test_fuzz_order_model.py
"""

import io
import re
from random import Random

import numpy as np
import pytest
from factories import make_column_region, make_page
from test_fuzz_models import FUZZ_ITERATIONS, mutate_bytes

from broadsheet.errors import InputError
from broadsheet.model import Issue
from broadsheet.pipeline.layout_pipeline import order_page
from broadsheet.reading_order.continuity.model_file import BUNDLED_ORDER_MODEL, load_order_model
from broadsheet.reading_order.linking.linker import link_issue
from broadsheet.reading_order.ordering.registry import resolve_order

PAGE_COUNT = 2
COLUMN_COUNT = 3
MIN_SEED_COUNT = 50
ZIP_SIGNATURE_PATTERN = re.compile(b"PK[\1\3\5]")
ZIP_HEADER_BYTES = 140
"""Covers a ZIP header and the start of the `.npy` header that follows it."""


def order_and_link(model_path):
    """Order and link a small issue with the model, and assert that the result is well formed."""
    order = resolve_order(str(model_path))
    pages = []
    for number in range(1, PAGE_COUNT + 1):
        regions = [make_column_region(f"r{number}_{index}", index, 0, 9, "it", "and") for index in range(COLUMN_COUNT)]
        pages.append(order_page(make_page(regions, number=number), order))
    issue = link_issue(Issue(tuple(pages)), model=load_order_model(model_path))
    assert sum(len(item.regions) for item in issue.items) == PAGE_COUNT * COLUMN_COUNT
    assert all(0 <= join <= 1 for page in issue.pages for part in page.parts for join in part.joins)


def serialize_uncompressed(arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def mutate_array(array, random):
    """Return the array with extreme values, or with another shape or type."""
    with_extreme_values = array.copy()
    if array.dtype.kind != "U":
        with np.errstate(invalid="ignore"):
            extreme_value = np.array(random.choice([-1, 30000, np.nan, np.inf])).astype(array.dtype)
        with_extreme_values.flat[:: random.choice([1, 7])] = extreme_value
    reshaped = [array[:0], array[1:], array[..., 1:], array.T, array[None]]
    return random.choice([with_extreme_values, *reshaped, array.astype(str), np.array(1)])


def make_mutated_model(seed):
    """Return the bytes of the bundled model with mutated headers, one missing array, or one mutated array."""
    random = Random(seed)
    arrays = dict(load_order_model(BUNDLED_ORDER_MODEL))
    key = random.choice(sorted(arrays))
    if seed % 2 == 0:
        data = serialize_uncompressed(arrays)
        header_starts = [match.start() for match in ZIP_SIGNATURE_PATTERN.finditer(data)]
        positions = [start + offset for start in header_starts for offset in range(ZIP_HEADER_BYTES)]
        return mutate_bytes(data, positions, random)
    if seed % 10 == 1:
        del arrays[key]
    else:
        arrays[key] = mutate_array(arrays[key], random)
    return serialize_uncompressed(arrays)


@pytest.mark.filterwarnings("error")
def test_unmodified_model_is_accepted(tmp_path):
    model_path = tmp_path / "order.npz"
    model_path.write_bytes(serialize_uncompressed(load_order_model(BUNDLED_ORDER_MODEL)))
    order_and_link(model_path)


@pytest.mark.filterwarnings("error")
def test_mutated_model_works_or_raises_input_error(tmp_path):
    seed_count = max(MIN_SEED_COUNT, FUZZ_ITERATIONS // 3)
    accepted_count = 0
    for seed in range(seed_count):
        # Orderers are cached by path, so each model needs a new one.
        model_path = tmp_path / f"{seed}.npz"
        model_path.write_bytes(make_mutated_model(seed))
        try:
            order_and_link(model_path)
        except InputError as error:
            assert model_path.name in str(error)
        else:
            accepted_count += 1
        model_path.unlink()
    assert 0 < accepted_count < seed_count
