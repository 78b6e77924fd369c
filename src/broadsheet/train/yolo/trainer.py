"""Train a YOLO detector with its backend's trainer, and export it to ONNX."""

import json
import logging
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from broadsheet.errors import InputError
from broadsheet.execution.pool import count_cores
from broadsheet.model.class_aliases import CLASSES_BY_DETECTOR_ROLE
from broadsheet.train.base_trainer import compute_fingerprint, configure_torch, create_fingerprint_mismatch_error
from broadsheet.train.labels import LabeledPage
from broadsheet.train.layout.options import LayoutTrainingOptions
from broadsheet.train.progress import OpenProgress, report_losses, track_progress
from broadsheet.train.yolo.backends import get_yolo_backend
from broadsheet.train.yolo.config import YoloTrainingConfig
from broadsheet.train.yolo.dataset import (
    has_any_class,
    list_epoch_page_indices,
    write_dataset_config,
    write_dataset_pages,
)
from broadsheet.train.yolo.trainer_overrides import create_trainer_class, patch_mixed_precision
from broadsheet.train.yolo.weights import export_yolo_to_onnx, load_yolo_weights
from broadsheet.utils.paths import write_atomically

logger = logging.getLogger(__name__)


def train_yolo_detector(
    labeled_pages: Sequence[LabeledPage],
    options: LayoutTrainingOptions,
    config: YoloTrainingConfig,
    open_progress: OpenProgress,
) -> None:
    """Train on the pages that have labels for `config.role`, or resume, and write `options.model_path`."""
    preset = config.preset
    classes = CLASSES_BY_DETECTOR_ROLE[config.role]
    usable_pages = [labeled_page for labeled_page in labeled_pages if has_any_class(labeled_page.page, classes)]
    if not usable_pages:
        scan_directory = Path(labeled_pages[0].page.source.path).parent
        raise InputError(scan_directory, f"no training page has labels for --detect {config.role}")
    pages = [labeled_page.page for labeled_page in usable_pages]
    epoch_page_indices = list_epoch_page_indices(usable_pages, preset)
    steps_per_epoch = math.ceil(len(epoch_page_indices) / preset.batch_size)
    requested_steps = options.steps or preset.steps or preset.epochs * steps_per_epoch
    epochs = math.ceil(requested_steps / steps_per_epoch)

    run = YoloTrainingRun(options, config, epochs)
    run.check_or_write_fingerprint([page.source.name for page in pages])
    completed_epochs = run.count_completed_epochs()
    logger.info(
        "Training %s on the %d pages that have %s: %d epochs of %d steps.",
        options.architecture,
        len(pages),
        config.role,
        epochs,
        steps_per_epoch,
    )
    if completed_epochs < epochs:
        with TemporaryDirectory(prefix=".pages-", dir=options.output_directory) as temporary_directory:
            dataset_directory = Path(temporary_directory)
            written_pages = write_dataset_pages(pages, classes, preset.image_size, dataset_directory, options.jobs)
            list(track_progress(written_pages, len(pages), "pages prepared", open_progress))
            dataset_config_path = write_dataset_config(epoch_page_indices, classes, dataset_directory)
            with report_losses(completed_epochs * steps_per_epoch, epochs * steps_per_epoch, open_progress) as on_step:
                run.run_remaining_epochs(dataset_config_path, on_step)
    write_atomically(options.model_path, export_yolo_to_onnx(options.architecture, options.yolo_checkpoint_path))


@dataclass(frozen=True)
class YoloTrainingRun:
    """A resumable run of a backend's trainer in `options.output_directory`."""

    options: LayoutTrainingOptions
    config: YoloTrainingConfig
    epochs: int

    def check_or_write_fingerprint(self, page_names: list[str]) -> None:
        """Reject a checkpoint from a different run. If there is no checkpoint, store this run's fingerprint."""
        options = self.options
        config = self.config
        fingerprint = compute_fingerprint(
            options.architecture, config.preset, self.epochs, config.base_path, options.seed, (config.role, page_names)
        ).encode()
        fingerprint_path = options.output_directory / "fingerprint"
        if not options.yolo_checkpoint_path.exists():
            write_atomically(fingerprint_path, fingerprint)
        elif not fingerprint_path.exists() or fingerprint_path.read_bytes() != fingerprint:
            raise create_fingerprint_mismatch_error(options.yolo_checkpoint_path)

    def count_completed_epochs(self) -> int:
        checkpoint = self.options.yolo_checkpoint_path
        if not checkpoint.exists():
            return 0
        return load_yolo_weights(self.options.architecture, checkpoint).ckpt["epoch"] + 1

    def run_remaining_epochs(self, dataset_config_path: Path, on_step: Callable[[dict[str, float]], None]) -> None:
        """Train from the checkpoint, if there is one. `on_step` receives the mean losses of the epoch so far."""
        options = self.options
        preset = self.config.preset
        thread_count = count_cores(options.jobs)
        device = configure_torch(options.device, thread_count)
        checkpoint = options.yolo_checkpoint_path
        model_path = checkpoint if checkpoint.exists() else (self.config.base_path or self._write_model_config())
        arguments = {
            "model": str(model_path.absolute()),
            "resume": str(checkpoint) if model_path == checkpoint else False,
            "data": str(dataset_config_path),
            "project": str(options.output_directory.absolute()),
            "epochs": self.epochs,
            "imgsz": preset.image_size,
            "batch": preset.batch_size,
            "seed": options.seed,
            "device": "0" if device == "cuda" else device,
            "workers": thread_count,
            # The backends' check of mixed precision downloads a model, and their plots download a font.
            "amp": False,
            "plots": False,
            "patience": 0,
            "save_period": -1,
        }
        backend = get_yolo_backend(options.architecture)
        trainer_class = create_trainer_class(backend)
        with warnings.catch_warnings(action="ignore"), patch_mixed_precision(backend, device):
            trainer = trainer_class(overrides=arguments | preset.trainer_arguments)
            torch.set_num_threads(thread_count)
            trainer.add_callback("on_train_batch_end", lambda _: on_step(_get_mean_losses(trainer)))
            trainer.train()

    def _write_model_config(self) -> Path:
        """Write the backend's model definition at the preset's scale, and return its path."""
        backend = get_yolo_backend(self.options.architecture)
        load_model_config = backend.import_attribute("nn.tasks.yaml_model_load")
        model_config = load_model_config(backend.model_config_template.format("m"))
        scale = self.config.preset.scales_by_architecture[self.options.architecture]
        model_config["scales"] = {scale.letter: [scale.depth_multiple, scale.width_multiple, scale.max_channels]}
        # The backends also read the scale's letter from the file name.
        path = self.options.output_directory / backend.model_config_template.format(scale.letter)
        write_atomically(path, json.dumps(model_config).encode())
        return path


def _get_mean_losses(trainer: Any) -> dict[str, float]:
    return {name.removeprefix("train/"): loss for name, loss in trainer.label_loss_items(trainer.tloss).items()}
