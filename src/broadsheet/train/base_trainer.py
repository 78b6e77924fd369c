"""Provide what all PyTorch trainers need: device selection, the step loop, checkpoints and ONNX export."""

import copy
import hashlib
import io
import logging
import pickle
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import torch

from broadsheet.errors import InputError, UsageError
from broadsheet.train.progress import OpenProgress, report_losses
from broadsheet.utils.paths import write_atomically

logger = logging.getLogger(__name__)

CHECKPOINT_INTERVAL_STEPS = 200
OPTIMIZERS_CHECKPOINT_KEY = "optimisers"
"""Users' checkpoints store this spelling."""
ONNX_OPSET_VERSION = 17


def configure_torch(device: str, threads: int) -> str:
    """Set PyTorch's thread count, and return `device` with "auto" resolved to "cuda" or "cpu"."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if device not in ("cpu", "cuda") or (device == "cuda" and not torch.cuda.is_available()):
        raise UsageError(f"PyTorch cannot use --device {device!r} on this machine: choose auto or cpu.")
    torch.set_num_threads(threads)
    logger.debug("PyTorch uses the device %s and %d threads.", device, threads)
    return device


def enable_mixed_precision(device: str) -> torch.autocast:
    """Return a context manager that computes in bfloat16 if the hardware supports it."""
    has_bfloat16 = torch.cuda.is_bf16_supported() if device == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device, torch.bfloat16, enabled=has_bfloat16)


def export_network_to_onnx(
    network: torch.nn.Module, example_inputs: dict[str, torch.Tensor], output_name: str, dynamic_axes: dict[int, str]
) -> bytes:
    """Return `network` as an ONNX file. `dynamic_axes` names the axes whose sizes may vary.

    Batch normalization is not folded into the convolutions, so that training can start from the file.
    """
    output_axes = {axis: f"{output_name}_{name}" for axis, name in dynamic_axes.items()}
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            copy.deepcopy(network).cpu().eval(),
            tuple(example_inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(example_inputs),
            output_names=[output_name],
            dynamic_axes={**dict.fromkeys(example_inputs, dynamic_axes), output_name: output_axes},
            opset_version=ONNX_OPSET_VERSION,
            dynamo=False,
            do_constant_folding=False,
        )
    return buffer.getvalue()


def compute_fingerprint(*settings: object) -> str:
    """Return a hash that identifies a training run. Checkpoints store it, so the repr of `settings` must be stable."""
    return hashlib.sha256(repr(settings).encode()).hexdigest()


def create_fingerprint_mismatch_error(checkpoint: Path) -> UsageError:
    return UsageError(f"{checkpoint} is from a run with other pages or options: choose another output directory.")


class StepTrainer(ABC):
    """A resumable training loop. A subclass sets `network` and `optimizers`, and implements `train_on_batch`.

    Each batch depends only on the seed and the step number, so a resumed run sees the same data as a continuous one.
    """

    network: torch.nn.Module
    optimizers: list[torch.optim.Optimizer]

    def __init__(self, steps: int, seed: int, device: str) -> None:
        self.step = 0
        self.total_steps = steps
        self.device = device
        self._seed = seed
        torch.manual_seed(seed)

    @abstractmethod
    def train_on_batch(self, examples: Any, random: np.random.Generator) -> dict[str, torch.Tensor]:
        """Sample a batch from `examples`, update the weights, and return the losses by name."""

    def run_step(self, examples: Any) -> dict[str, float]:
        losses = self.train_on_batch(examples, np.random.default_rng([self._seed, self.step]))
        self.step += 1
        return {name: loss.item() for name, loss in losses.items()}

    def run_steps(self, examples: Any, checkpoint: Path, fingerprint: str) -> Iterator[dict[str, float]]:
        """Run the remaining steps, saving `checkpoint` at intervals, and yield the losses of each."""
        while self.step < self.total_steps:
            losses = self.run_step(examples)
            if self.step % CHECKPOINT_INTERVAL_STEPS == 0 or self.step == self.total_steps:
                self.save_checkpoint(checkpoint, fingerprint)
            yield losses

    def run_steps_with_progress(
        self, examples: Any, checkpoint: Path, fingerprint: str, open_progress: OpenProgress
    ) -> None:
        with report_losses(self.step, self.total_steps, open_progress) as record_step:
            for losses in self.run_steps(examples, checkpoint, fingerprint):
                record_step(losses)

    def apply_gradients(self, *learning_rates: float) -> None:
        """Step the optimizers and clear the gradients. Pass one learning rate per optimizer, or one for all."""
        for optimizer, learning_rate in zip(self.optimizers, cycle(learning_rates)):
            optimizer.param_groups[0]["lr"] = learning_rate
            optimizer.step()
        self.network.zero_grad()

    def save_checkpoint(self, checkpoint: Path, fingerprint: str, **extra_state: Any) -> None:
        state = {
            "network": self.network.state_dict(),
            OPTIMIZERS_CHECKPOINT_KEY: [optimizer.state_dict() for optimizer in self.optimizers],
            "step": self.step,
            **extra_state,
            "fingerprint": fingerprint,
        }
        buffer = io.BytesIO()
        torch.save(state, buffer)
        write_atomically(checkpoint, buffer.getvalue())

    def load_checkpoint(self, checkpoint: Path, fingerprint: str) -> dict[str, Any]:
        """Resume from `checkpoint` and return its contents, or return an empty dict if it does not exist."""
        if not checkpoint.exists():
            return {}
        try:
            state = torch.load(checkpoint, self.device, weights_only=True)
            if state["fingerprint"] != fingerprint:
                raise create_fingerprint_mismatch_error(checkpoint)
            self.network.load_state_dict(state["network"])
            for optimizer, optimizer_state in zip(self.optimizers, state[OPTIMIZERS_CHECKPOINT_KEY], strict=True):
                optimizer.load_state_dict(optimizer_state)
            self.step = state["step"]
        except (OSError, RuntimeError, KeyError, EOFError, pickle.UnpicklingError) as error:
            raise InputError(checkpoint, "not a usable checkpoint: delete it to restart training") from error
        return state
