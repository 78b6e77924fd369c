"""Test the values that users' training checkpoints store. The expected hashes are from version 0.2.0."""

import pytest

from broadsheet.train.base_trainer import compute_fingerprint
from broadsheet.train.layout.trainer import LayoutTrainer
from broadsheet.train.pix2pix.trainer import GeneratorTrainer
from broadsheet.train.yolo.presets import YOLO_PRESETS


@pytest.mark.parametrize(
    ("preset_name", "expected"),
    [
        ("cpu", "273c6ed89c19380894b9441ef782b2369d220c468dfb01327b50b2770018e0d6"),
        ("paper", "27c751e34721a98bf3afc4e7fb698ead8a4592af920a093ef0b134c23c1b7010"),
    ],
)
def test_yolo_preset_fingerprint_is_stable(preset_name, expected):
    assert compute_fingerprint("yolo11", YOLO_PRESETS[preset_name], 20, None, 0, ("regions", ["page"])) == expected


@pytest.mark.parametrize(
    ("trainer_class", "expected"),
    [
        (LayoutTrainer, "09df76dd1daf3ed3bc0cae5522e42e42ce13f0a5e5246abd31ae1d547e8d241c"),
        (GeneratorTrainer, "b0f0eba4245913c876384e511f5f46b74a95a2a432e25c29ee7d27341c3e8456"),
    ],
)
def test_weight_names_and_shapes_are_stable(trainer_class, expected):
    weights = trainer_class(1, 0, "cpu").network.state_dict()
    assert compute_fingerprint([(name, tuple(tensor.shape)) for name, tensor in weights.items()]) == expected


def test_checkpoint_keys_are_stable(tmp_path):
    trainer = GeneratorTrainer(1, 0, "cpu")
    trainer.save_checkpoint(tmp_path / "checkpoint.pt", "fingerprint")
    state = trainer.load_checkpoint(tmp_path / "checkpoint.pt", "fingerprint")
    assert state.keys() == {"network", "optimisers", "step", "fingerprint"}
