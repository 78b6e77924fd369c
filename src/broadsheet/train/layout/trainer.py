"""Train the layout network, and export it to ONNX."""

from collections.abc import Sequence
from pathlib import Path
from typing import override

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError

from broadsheet.errors import InputError
from broadsheet.execution.pool import count_cores
from broadsheet.geometry import Array
from broadsheet.layout.network.channels import INPUT_SIZE_MULTIPLE
from broadsheet.layout.network.segmenter import BUNDLED_LAYOUT_MODEL
from broadsheet.train.base_trainer import (
    StepTrainer,
    compute_fingerprint,
    configure_torch,
    enable_mixed_precision,
    export_network_to_onnx,
)
from broadsheet.train.labels import LabeledPage
from broadsheet.train.layout.dataset import LayoutExample, build_layout_example
from broadsheet.train.layout.network import LayoutNetwork, compute_losses
from broadsheet.train.layout.options import DEFAULT_NETWORK_STEPS, LayoutTrainingOptions
from broadsheet.train.layout.targets import sample_training_crop
from broadsheet.train.progress import OpenProgress, prepare_examples
from broadsheet.utils.paths import ensure_writable, write_atomically

BATCH_SIZE = 6
REAL_CROPS_PER_BATCH = 2
LEARNING_RATE = 3e-3
FINE_TUNING_LEARNING_RATE = 6e-4
WARMUP_STEPS = 100
MAX_GRADIENT_NORM = 3


def train_layout_network(
    pages: Sequence[LabeledPage], options: LayoutTrainingOptions, open_progress: OpenProgress
) -> Path | None:
    """Train on `pages`, or resume, and write `options.model_path`. Return the path of the base model, if any."""
    ensure_writable(options.output_directory)
    device = configure_torch(options.device, count_cores(options.jobs))
    trainer = LayoutTrainer(options.steps or DEFAULT_NETWORK_STEPS, options.seed, device)
    base = options.base or "bundled"
    base_path = {"none": None, "bundled": BUNDLED_LAYOUT_MODEL}.get(base, Path(base))
    if base_path:
        trainer.load_base_weights(base_path)
    fingerprint = compute_fingerprint(options.seed, base, [labeled_page.page.source.name for labeled_page in pages])
    trainer.load_checkpoint(options.network_checkpoint_path, fingerprint)
    examples = prepare_examples(build_layout_example, pages, options.jobs, open_progress)
    trainer.run_steps_with_progress(examples, options.network_checkpoint_path, fingerprint, open_progress)
    write_atomically(options.model_path, trainer.export_onnx())
    return base_path


class LayoutTrainer(StepTrainer):
    def __init__(self, steps: int, seed: int, device: str) -> None:
        super().__init__(steps, seed, device)
        self.network = LayoutNetwork().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._peak_learning_rate = LEARNING_RATE
        parameters = list(self.network.parameters())
        self._kernels = [parameter for parameter in parameters if parameter.shape[2:] == (3, 3)]
        other_parameters = [parameter for parameter in parameters if parameter.shape[2:] != (3, 3)]
        # Muon, which converges well in short runs, accepts only matrices. These are views of the kernels' memory.
        self._kernel_matrices = [torch.nn.Parameter(_view_as_matrix(kernel.data)) for kernel in self._kernels]
        self.optimizers = [
            torch.optim.Muon(self._kernel_matrices, weight_decay=0.05, ns_steps=4, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(other_parameters, weight_decay=0, fused=True),
        ]

    def load_base_weights(self, model_path: Path) -> None:
        """Load the weights of an exported network, and switch to the fine-tuning learning rate."""
        try:
            weights = _read_onnx_weights(model_path)
            state = self.network.state_dict()
            # The scalars are the step counters of batch normalization, which are not exported.
            self.network.load_state_dict(
                {name: weights[name] if value.ndim else value for name, value in state.items()}
            )
        except (OSError, KeyError, RuntimeError, DecodeError) as error:
            raise InputError(model_path, f"not a layout model that --base can use ({error!r})") from error
        self._peak_learning_rate = FINE_TUNING_LEARNING_RATE

    @override
    def train_on_batch(self, examples: Sequence[LayoutExample], random: np.random.Generator) -> dict[str, torch.Tensor]:
        arrays = _sample_batch(examples, random)
        batch = {name: torch.from_numpy(array).to(self.device) for name, array in arrays.items()}
        with enable_mixed_precision(self.device):
            output = self.network(batch["image"])
        losses = compute_losses(output.float().contiguous(), batch)
        torch.stack(list(losses.values())).sum().backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT_NORM)
        for matrix, kernel in zip(self._kernel_matrices, self._kernels, strict=True):
            matrix.grad = None if kernel.grad is None else _view_as_matrix(kernel.grad)
        warmup_factor = (self.step + 1) / WARMUP_STEPS
        decay_factor = 1.5 * (1 - self.step / self.total_steps)  # This falls below 1 after a third of the run.
        self.apply_gradients(self._peak_learning_rate * min(1, warmup_factor, decay_factor))
        return losses

    def export_onnx(self) -> bytes:
        example_inputs = {"view": torch.zeros(1, 1, INPUT_SIZE_MULTIPLE, INPUT_SIZE_MULTIPLE)}
        return export_network_to_onnx(self.network, example_inputs, "cells", {2: "height", 3: "width"})


def _read_onnx_weights(model_path: Path) -> dict[str, torch.Tensor]:
    graph = onnx.load_model_from_string(model_path.read_bytes()).graph
    weights = {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in graph.initializer}
    # The exporter stores equal tensors once, and refers to them through Identity nodes.
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]]
    return weights


def _sample_batch(examples: Sequence[LayoutExample], random: np.random.Generator) -> dict[str, Array]:
    real_examples = [example for example in examples if not example.is_synthetic]
    synthetic_examples = [example for example in examples if example.is_synthetic]
    crops = []
    for crop_index in range(BATCH_SIZE):
        candidates = (real_examples if crop_index < REAL_CROPS_PER_BATCH else synthetic_examples) or examples
        crops.append(sample_training_crop(candidates[int(random.integers(len(candidates)))], random))
    return {name: np.stack([crop[name] for crop in crops]) for name in crops[0]}


def _view_as_matrix(kernel: torch.Tensor) -> torch.Tensor:
    """Return a view of a channels-last `kernel` with one row per output channel."""
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
