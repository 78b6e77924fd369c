"""Train in rounds. A round starts with new synthetic lines, and ends with a checkpoint and an exported model."""

import hashlib
import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from broadsheet.errors import UsageError
from broadsheet.ocr.calibration import IDENTITY_CALIBRATION, Calibration
from broadsheet.ocr.traineddata.reader import TrainedData, parse_traineddata
from broadsheet.train.base_trainer import compute_fingerprint
from broadsheet.train.ocr.batches import SamplePool
from broadsheet.train.ocr.options import OcrTrainingOptions
from broadsheet.train.ocr.samples import LineSample
from broadsheet.train.ocr.scoring import (
    compute_character_error_rate,
    fit_calibration,
    is_confident,
    join_tokens,
    recognize_samples,
)
from broadsheet.train.ocr.synthetic_lines import generate_synthetic_lines
from broadsheet.train.ocr.traineddata_writer import serialize_traineddata
from broadsheet.train.ocr.trainer import RecognizerTrainer
from broadsheet.train.ocr.training_plan import TrainingPlan
from broadsheet.utils.paths import write_atomically

logger = logging.getLogger(__name__)

STEPS_PER_ROUND = 250
FINE_TUNING_LEARNING_RATE = 0.003
FROM_SCRATCH_LEARNING_RATE = 0.01
SYNTHETIC_PARAGRAPHS_PER_STEP = 0.4
SYNTHETIC_POOL_WEIGHT = 0.4
MAX_SELF_LABELED_POOL_WEIGHT = 0.6
# This key is stored in checkpoint files.
SELF_LABELS_KEY = "self_labels"


class StepResult(NamedTuple):
    """`validation_error_rate` is set at the last step of a round, if there are validation lines."""

    loss: float
    self_labeled_count: int
    validation_error_rate: float | None = None


class TrainingLoop:
    """One training run. It resumes from `options.checkpoint_path` if that file exists."""

    def __init__(self, plan: TrainingPlan, options: OcrTrainingOptions, device: str) -> None:
        self._plan = plan
        self._options = options
        default_learning_rate = FINE_TUNING_LEARNING_RATE if plan.base_model else FROM_SCRATCH_LEARNING_RATE
        learning_rate = options.learning_rate or default_learning_rate
        self._trainer = RecognizerTrainer(
            plan.root_layer, plan.alphabet, options.step_count, learning_rate, options.seed, device
        )
        self._fingerprint = _compute_run_fingerprint(plan, options.seed)
        checkpoint = self._trainer.load_checkpoint(options.checkpoint_path, self._fingerprint)
        # One text for each unlabeled sample. It is empty where the model was not confident.
        self._self_labels: list[str] = checkpoint.get(SELF_LABELS_KEY, [""] * len(plan.unlabeled_samples))

    @property
    def step(self) -> int:
        """The number of completed steps."""
        return self._trainer.step

    def run_steps(self) -> Iterator[StepResult]:
        """Yield after each remaining step."""
        while self.step < self._options.step_count:
            yield from self._run_round()

    def export_model(self) -> float | None:
        """Write the model. Return the character error rate of the quantized model on the validation lines, if any."""
        samples = self._plan.validation_samples
        hypotheses = recognize_samples(self._build_current_model(), samples, self._options.thread_count)
        calibration = fit_calibration(hypotheses, samples)
        if not calibration:
            logger.debug("Too few validation words to fit a calibration; the base model's is kept, if any")
            calibration = self._plan.base_model.calibration if self._plan.base_model else IDENTITY_CALIBRATION
        write_atomically(self._options.model_path, self._serialize_model(calibration))
        return compute_character_error_rate(hypotheses, samples) if samples else None

    def _run_round(self) -> Iterator[StepResult]:
        round_index = self.step // STEPS_PER_ROUND
        end_step = min(self._options.step_count, (round_index + 1) * STEPS_PER_ROUND)
        if self._is_labeling_round(round_index):
            self._update_self_labels()
        pools = self._build_pools(end_step - self.step)
        self_labeled_count = sum(map(bool, self._self_labels))
        while self.step < end_step - 1:
            yield StepResult(self._trainer.run_step(pools)["loss"], self_labeled_count)
        loss = self._trainer.run_step(pools)["loss"]
        extra_state = {SELF_LABELS_KEY: self._self_labels}
        self._trainer.save_checkpoint(self._options.checkpoint_path, self._fingerprint, **extra_state)
        yield StepResult(loss, self_labeled_count, self.export_model())

    def _is_labeling_round(self, round_index: int) -> bool:
        """Rounds 0, 1, 2, 4, 8 and so on label, because labeling is expensive and the model changes ever less."""
        if not self._plan.unlabeled_samples:
            return False
        if round_index == 0:
            # A base model's systematic errors would be learned, so it labels only if no synthetic lines can go first.
            return bool(self._plan.base_model) and not self._plan.synthetic_corpus
        return round_index.bit_count() == 1

    def _update_self_labels(self) -> None:
        base_model = self._plan.base_model
        teacher = base_model if base_model and self.step == 0 else self._build_current_model()
        hypotheses = recognize_samples(teacher, self._plan.unlabeled_samples, self._options.thread_count)
        self._self_labels = [join_tokens(hypothesis) if is_confident(hypothesis) else "" for hypothesis in hypotheses]

    def _build_current_model(self) -> TrainedData:
        return parse_traineddata(self._options.model_path, self._serialize_model(IDENTITY_CALIBRATION))

    def _serialize_model(self, calibration: Calibration) -> bytes:
        root_layer = self._trainer.network.to_layer()
        return serialize_traineddata(root_layer, self._plan.alphabet, self._plan.lexicon_components, calibration)

    def _build_pools(self, step_count: int) -> list[SamplePool]:
        transcribed = self._plan.transcribed_samples
        synthetic = self._select_encodable(self._generate_synthetic_samples(step_count))
        self_labeled = self._select_encodable(
            replace(sample, text=text)
            for sample, text in zip(self._plan.unlabeled_samples, self._self_labels, strict=True)
        )
        if not (transcribed or self_labeled or synthetic):
            raise UsageError("The base model recognizes no line confidently: transcribe some lines, or specify --text.")
        logger.debug(
            "Lines at step %d: %d transcribed, %d self-labeled, %d synthetic",
            self.step,
            len(transcribed),
            len(self_labeled),
            len(synthetic),
        )
        return [
            SamplePool(transcribed, _compute_pool_weight(transcribed)),
            SamplePool(self_labeled, min(MAX_SELF_LABELED_POOL_WEIGHT, _compute_pool_weight(self_labeled))),
            SamplePool(synthetic, SYNTHETIC_POOL_WEIGHT),
        ]

    def _generate_synthetic_samples(self, step_count: int) -> Iterator[LineSample]:
        if corpus := self._plan.synthetic_corpus:
            for index in range(math.ceil(SYNTHETIC_PARAGRAPHS_PER_STEP * step_count)):
                yield from generate_synthetic_lines(corpus, f"{self._options.seed} {self.step} {index}")

    def _select_encodable(self, samples: Iterable[LineSample]) -> list[LineSample]:
        alphabet = self._plan.alphabet
        return [sample for sample in samples if sample.text and not alphabet.find_missing_characters(sample.text)]


def _compute_run_fingerprint(plan: TrainingPlan, seed: int) -> str:
    """Checkpoints store this hash of a `repr`, so the types and the order of the values must not change."""
    initial_model_hash = hashlib.sha256(serialize_traineddata(plan.root_layer, plan.alphabet, {})).hexdigest()
    transcriptions = [sample.text for sample in plan.transcribed_samples]
    data_summary = (transcriptions, len(plan.unlabeled_samples), bool(plan.synthetic_corpus))
    return compute_fingerprint(initial_model_hash, data_summary, seed)


def _compute_pool_weight(samples: Sequence[LineSample]) -> float:
    """The square root oversamples a small pool, but not so much that its lines are memorized."""
    return math.sqrt(len(samples)) / 100
