"""Optimize a recognizer's network with the CTC loss, one batch at a time."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from broadsheet.ocr.traineddata.network import Layer, Network
from broadsheet.train.base_trainer import StepTrainer, enable_mixed_precision
from broadsheet.train.ocr.alphabet import Alphabet
from broadsheet.train.ocr.batches import Batch, SamplePool, draw_batch
from broadsheet.train.ocr.torch_network import LayerModule

WARMUP_STEPS = 30
# The learning rate falls linearly to zero over the last 1 / DECAY_SLOPE of the steps.
DECAY_SLOPE = 1.4
MAX_GRADIENT_NORM = 1
MIN_MUON_MATRIX_SIZE = 32


class RecognizerTrainer(StepTrainer):
    network: LayerModule

    def __init__(
        self, root_layer: Layer, alphabet: Alphabet, step_count: int, peak_learning_rate: float, seed: int, device: str
    ) -> None:
        super().__init__(step_count, seed, device)
        self._alphabet = alphabet
        self._peak_learning_rate = peak_learning_rate
        self._architecture = Network(root_layer, alphabet.blank_code)
        self.network = LayerModule(root_layer).to(device)
        self.optimizers = _create_optimizers(self.network)

    def train_on_batch(self, examples: Sequence[SamplePool], rng: np.random.Generator) -> dict[str, torch.Tensor]:
        loss = self._compute_loss(draw_batch(examples, self._architecture.line_height, rng))
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT_NORM)
        warmup_factor = (self.step + 1) / WARMUP_STEPS
        decay_factor = DECAY_SLOPE * (1 - self.step / self.total_steps)
        self.apply_gradients(self._peak_learning_rate * min(1, warmup_factor, decay_factor))
        return {"loss": loss}

    def _compute_loss(self, batch: Batch) -> torch.Tensor:
        """Return the mean CTC loss for one target code."""
        with enable_mixed_precision("cpu"):  # A GPU stays in full precision.
            logits = self.network(torch.from_numpy(batch.images).to(self.device)[..., None])
        log_probabilities = logits[:, 0].float().log_softmax(2).transpose(0, 1)  # (time, line, code)
        line_codes = [self._alphabet.encode_codes(text) for text in batch.texts]
        targets = torch.tensor([code for codes in line_codes for code in codes], device=self.device)
        output_lengths = (torch.tensor(batch.widths) / self._architecture.stride).ceil().long()
        total_loss = functional.ctc_loss(
            log_probabilities,
            targets,
            input_lengths=output_lengths.clamp(max=len(log_probabilities)),
            target_lengths=torch.tensor([len(codes) for codes in line_codes]),
            blank=self._alphabet.blank_code,
            reduction="sum",
            zero_infinity=True,
        )
        return total_loss / max(1, len(targets))


def _create_optimizers(network: LayerModule) -> list[torch.optim.Optimizer]:
    """Use Muon for the large hidden matrices, and AdamW for the rest. Checkpoints store their states in this order."""
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    hidden_parameters = parameters[:-2]  # The last two are the output layer's weight and bias.
    matrices = [
        parameter
        for parameter in hidden_parameters
        if parameter.ndim == 2 and min(parameter.shape) >= MIN_MUON_MATRIX_SIZE
    ]
    matrix_ids = set(map(id, matrices))
    other_parameters = [parameter for parameter in parameters if id(parameter) not in matrix_ids]
    optimizers: list[torch.optim.Optimizer] = [torch.optim.AdamW(other_parameters, weight_decay=0, fused=True)]
    if matrices:
        muon = torch.optim.Muon(matrices, weight_decay=0.01, momentum=0.9, ns_steps=3, adjust_lr_fn="match_rms_adamw")
        optimizers.append(muon)
    return optimizers
