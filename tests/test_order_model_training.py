"""Training, exporting and loading a reading-order model."""

import json
from dataclasses import replace

import numpy as np
import pytest
from factories import make_column_region, make_page, run_cli

import broadsheet
from broadsheet.errors import InputError
from broadsheet.model import Issue, Kind, Rule
from broadsheet.reading_order.continuity.gbdt import Forest
from broadsheet.reading_order.continuity.model_file import BUNDLED_ORDER_MODEL, load_order_model
from broadsheet.reading_order.ordering.registry import resolve_order


def make_column_article(column_index, section_count):
    """Return the regions of an article that fills one column, in which every section has a title."""
    regions = []
    for section_index in range(section_count):
        row = 14 * section_index
        id_suffix = f"{column_index}{section_index}"
        regions.append(make_column_region(f"t{id_suffix}", column_index, row, 1, "Words", kind=Kind.TITLE))
        regions.append(make_column_region(f"p{id_suffix}", column_index, row + 3, 10, "It", "end."))
    return regions


def test_training_learns_that_titles_inside_a_column_are_subheadings(tmp_path):
    data_directory = tmp_path / "data"
    separator = Rule((1020, 0), (1020, 2800))
    for day in range(8):
        articles = [make_column_article(column_index, 4 + day % 3) for column_index in range(3)]
        page = replace(make_page(*articles, rules=(separator,)), size=(3200, 4000))
        broadsheet.save(Issue((page,)), data_directory / f"post-{day}", "page")

    result = run_cli("train", "order", data_directory, "-o", tmp_path / "model", "-j", 1)
    table = [[cell.strip() for cell in line.split("|")] for line in result.stdout.splitlines() if line.startswith("|")]
    header, _, row_before, row_after = table
    f1_column = header.index("article_f1")
    assert float(row_before[f1_column]) < 0.5 < float(row_after[f1_column])

    result = run_cli("evaluate", data_directory, "--order", tmp_path / "model/order.npz", "-j", 1, "--json")
    assert json.loads(result.stdout)["article_f1"] == 1


def test_forest_scores_match_lightgbm():
    import lightgbm

    from broadsheet.train.order.boosting import LIGHTGBM_PARAMETERS, PairDataset, train_forest

    row_count = 600
    tree_count = 20
    max_depth = 4
    feature_names = list("abcdefgh")
    features = np.random.default_rng(0).normal(size=(row_count, len(feature_names))).astype(np.float32)
    labels = features[:, 0] * features[:, 1] > features[:, 2]
    weights = np.ones(row_count)
    overrides = {"max_depth": max_depth, "seed": 1, "num_threads": 1, "monotone_constraints": [0] * len(feature_names)}
    lightgbm_dataset = lightgbm.Dataset(features, labels, weight=weights)
    booster = lightgbm.train(LIGHTGBM_PARAMETERS | overrides, lightgbm_dataset, tree_count)
    expected = booster.predict(features, raw_score=True)

    dataset = PairDataset(feature_names, features, labels, weights, np.zeros(row_count))
    actual = train_forest(dataset, tree_count, max_depth, None, 1, 1).score_table(features)
    assert np.allclose(actual, expected, atol=1e-4)


def test_truncated_model_file_is_rejected_by_name(tmp_path):
    model_path = tmp_path / "order.npz"
    model_path.write_bytes(BUNDLED_ORDER_MODEL.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"order\.npz: not a model"):
        resolve_order(str(model_path))


def test_model_file_with_missing_stages_is_rejected_by_name(tmp_path):
    model_path = tmp_path / "order.npz"
    np.savez(model_path, **Forest.from_arrays(load_order_model(BUNDLED_ORDER_MODEL), "down").to_arrays("down"))
    with pytest.raises(InputError, match=r"order\.npz: not a model .* of this version"):
        resolve_order(str(model_path))
