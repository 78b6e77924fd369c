"""The layout network's training targets, its trainer, and `broadsheet train layout`."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from cli_helpers import run_cli_in_process
from factories import make_region, read_image
from training_helpers import write_layout_dataset

import broadsheet
from broadsheet.layout.network.channels import CELL_KINDS
from broadsheet.layout.network.segmenter import BUNDLED_LAYOUT_MODEL
from broadsheet.model import Kind
from broadsheet.train.labels import LabeledPage, load_labeled_pages
from broadsheet.train.layout.dataset import build_layout_example
from broadsheet.train.layout.targets import sample_training_crop
from broadsheet.train.layout.trainer import LayoutTrainer


@pytest.fixture(scope="module")
def recognized_page(small_page, tmp_path_factory):
    return read_image(small_page, tmp_path_factory.mktemp("scan"))


@pytest.fixture
def dataset(small_page, recognized_page, tmp_path):
    return write_layout_dataset(tmp_path / "data", small_page, recognized_page)


@pytest.fixture
def example(dataset):
    return build_layout_example(load_labeled_pages([dataset]).pages[0])


def run_training(trainer, example, checkpoint, max_steps=None):
    """Return the total loss of each step."""
    steps = islice(trainer.run_steps([example], checkpoint, ""), max_steps)
    return [sum(losses.values()) for losses in steps]


def test_regions_without_lines_get_pseudo_labeled_lines(example, recognized_page):
    assert len(example.baselines) == sum(len(region.lines) for region in recognized_page.regions)
    assert example.line_attributes[:, 2].sum() == len(recognized_page.regions)


def test_unlabeled_content_is_masked_from_loss(recognized_page):
    paragraph = next(region for region in recognized_page.regions if region.kind == Kind.PARAGRAPH)
    page = replace(recognized_page, regions=(make_region("r", paragraph.box),), rules=(), zones=())
    example = build_layout_example(LabeledPage(page, "", frozenset([Kind.PARAGRAPH])))
    assert len(example.unlabeled_areas) > 2
    assert example.allowed_kinds[1, CELL_KINDS.index(Kind.TITLE)]
    assert example.allowed_kinds[0, CELL_KINDS.index(Kind.PICTURE)]
    for seed in range(5):
        crop = sample_training_crop(example, np.random.default_rng(seed))
        assert not crop["zone_weight"].any()
        assert not crop["rules"].any()
        assert (crop["core_weight"] == 0).any()
        assert crop["rules_weight"][:, crop["allowed"][0]].sum() == 0


def test_loss_decreases_and_resumed_run_matches_uninterrupted_run(example, tmp_path, monkeypatch):
    monkeypatch.setattr("broadsheet.train.base_trainer.CHECKPOINT_INTERVAL_STEPS", 4)
    monkeypatch.setattr("broadsheet.train.layout.trainer.WARMUP_STEPS", 1)
    expected = run_training(LayoutTrainer(8, 0, "cpu"), example, tmp_path / "uninterrupted.pt")
    assert expected[-1] < 0.8 * expected[0]

    checkpoint = tmp_path / "interrupted.pt"
    run_training(LayoutTrainer(8, 0, "cpu"), example, checkpoint, max_steps=5)
    resumed_trainer = LayoutTrainer(8, 0, "cpu")
    resumed_trainer.load_checkpoint(checkpoint, "")
    assert run_training(resumed_trainer, example, checkpoint) == pytest.approx(expected[4:])


def test_command_writes_usable_model_and_resumes_only_with_same_options(dataset, tmp_path):
    command = ("train", "layout", dataset, "-o", tmp_path / "model", "--split", "50/50/0", "-j", 1)
    result = run_cli_in_process(*command, "--steps", 2)
    assert result.exit_code == 0
    assert "val:" in result.stdout
    assert "paragraph" in result.stdout
    page = broadsheet.read(dataset / "courier_1901.png", layout=str(tmp_path / "model/layout.onnx")).pages[0]
    assert "fishing boats" in page.text
    assert "Resuming after step 2" in run_cli_in_process(*command, "--steps", 3).stderr
    assert run_cli_in_process(*command, "--steps", 3, "--seed", 1).exit_code == 2
    assert "another architecture" in run_cli_in_process(*command, "--steps", 3, "--arch", "yolo11").stderr


def test_bundled_layout_model_is_under_8_megabytes():
    assert BUNDLED_LAYOUT_MODEL.stat().st_size < 8_000_000
