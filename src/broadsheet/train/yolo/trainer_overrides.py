"""Adapt the trainer classes of the YOLO backends: memory format, optimizer, precision and validation."""

from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

import torch
from torch.utils._pytree import tree_map_only

from broadsheet.train.base_trainer import enable_mixed_precision
from broadsheet.train.yolo.backends import YOLO_BACKENDS, YoloBackend


def create_trainer_class(backend: YoloBackend) -> Any:
    return type("Trainer", (_TrainerOverrides, backend.import_attribute(backend.trainer_class_name)), {})


def patch_mixed_precision(backend: YoloBackend, device: str) -> AbstractContextManager[object]:
    """Run the network in bfloat16 but the loss in float32, because bfloat16 would round boxes by several pixels."""
    model_class = backend.import_attribute("nn.tasks.BaseModel")
    original_predict = model_class.predict

    def predict_in_mixed_precision(model: Any, images: torch.Tensor) -> Any:
        with enable_mixed_precision(device):
            outputs = original_predict(model, images)
        return tree_map_only(torch.Tensor, lambda tensor: tensor.float().contiguous(), outputs)

    return patch.object(model_class, "predict", predict_in_mixed_precision)


class _TrainerOverrides:
    """A mixin for either backend's trainer. The names of its methods and their parameters are the backends'."""

    args: Any

    def check_resume(self, overrides: dict[str, Any]) -> None:
        """Replace the output directory that a checkpoint stores, because the directory may have been moved."""
        super().check_resume(overrides)  # type: ignore[misc]
        self.args.save_dir = overrides["project"]

    def get_model(self, *args: Any, **kwargs: Any) -> torch.nn.Module:
        model = super().get_model(*args, **kwargs)  # type: ignore[misc]
        return model.to(memory_format=torch.channels_last)

    def preprocess_batch(self, batch: dict[str, Any]) -> dict[str, Any]:
        batch = super().preprocess_batch(batch)  # type: ignore[misc]
        batch["img"] = batch["img"].contiguous(memory_format=torch.channels_last)
        return batch

    def build_optimizer(self, model: Any, name: str, lr: float, momentum: float, decay: float, **kwargs: Any) -> Any:
        """Provide MuSGD to both backends. It converges much faster in a short run, but DocLayout-YOLO lacks it."""
        if name != "MuSGD":
            return super().build_optimizer(model, name, lr, momentum, decay, **kwargs)  # type: ignore[misc]
        vectors = [parameter for parameter in model.parameters() if parameter.ndim < 2]
        matrices = [parameter for parameter in model.parameters() if parameter.ndim >= 2]
        parameter_groups = [{"params": vectors}, {"params": matrices, "use_muon": True, "weight_decay": decay}]
        optimizer_class = YOLO_BACKENDS["yolo11"].import_attribute("optim.MuSGD")
        return optimizer_class(parameter_groups, lr, momentum, nesterov=True, muon=1.0, sgd=1.0)

    def validate(self) -> tuple[dict[str, float], float]:
        """Skip validation. Held-out pages are scored after training, with the ONNX file, as for any layout model."""
        return {}, 0.0

    def final_eval(self) -> None:
        pass
