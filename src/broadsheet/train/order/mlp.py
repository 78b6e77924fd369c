"""Train the multilayer perceptron of `--order mlp`."""

from collections.abc import Sequence

import numpy as np
import torch

from broadsheet.reading_order.continuity.model_file import ModelArrays
from broadsheet.reading_order.continuity.region_arrays import RegionArrays
from broadsheet.reading_order.ordering.mlp import compute_box_features, concatenate_pair_features
from broadsheet.train.order.samples import Sample

HIDDEN_SIZE = 96
BATCH_SIZE = 512
MAX_PAIRS_PER_PAGE = 1500
STEP_COUNT = 8000
LEARNING_RATE = 1e-2
FINE_TUNING_STEP_COUNT = 300
FINE_TUNING_LEARNING_RATE = 5e-4


def train_mlp(samples: Sequence[Sample], base_model: ModelArrays | None, seed: int, thread_count: int) -> ModelArrays:
    """Return the `mlp` arrays of a model, fine-tuned from those of `base_model` if that is specified."""
    table, labels = _sample_pairs(samples, seed)
    torch.manual_seed(seed)
    torch.set_num_threads(thread_count)
    input_layer = torch.nn.Linear(table.shape[1], HIDDEN_SIZE)
    hidden_layer = torch.nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE)
    output_layer = torch.nn.Linear(HIDDEN_SIZE, 1)
    network = torch.nn.Sequential(input_layer, torch.nn.ReLU(), hidden_layer, torch.nn.ReLU(), output_layer)
    parameters_by_key = {
        f"mlp.{name}{index}": parameter
        for index, layer in enumerate([input_layer, hidden_layer, output_layer])
        for name, parameter in layer.named_parameters()
    }
    if base_model:
        for key, parameter in parameters_by_key.items():
            parameter.data = torch.tensor(base_model[key])

    step_count = FINE_TUNING_STEP_COUNT if base_model else STEP_COUNT
    learning_rate = FINE_TUNING_LEARNING_RATE if base_model else LEARNING_RATE
    optimizer = torch.optim.Adam(network.parameters())
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, learning_rate, total_steps=step_count)
    for _ in range(step_count):
        batch = torch.randint(len(table), (BATCH_SIZE,))
        optimizer.zero_grad()
        loss = torch.nn.functional.binary_cross_entropy_with_logits(network(table[batch])[:, 0], labels[batch])
        torch.autograd.backward(loss)
        optimizer.step()
        scheduler.step()
    return {key: parameter.detach().numpy() for key, parameter in parameters_by_key.items()}


def _sample_pairs(samples: Sequence[Sample], seed: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the features of random pairs of regions, and labels that are 1 where the first precedes the second."""
    generator = np.random.default_rng(seed)
    tables = []
    labels = []
    for sample in samples:
        region_count = len(sample.sequence)
        if region_count < 2:
            continue
        region_arrays = RegionArrays.from_layout(sample.layout, sample.direction)
        indices_by_id = {region.id: index for index, region in enumerate(region_arrays.regions)}
        features = compute_box_features(region_arrays)[[indices_by_id[region_id] for region_id in sample.sequence]]
        first, second = generator.integers(region_count, size=(2, min(MAX_PAIRS_PER_PAGE, region_count**2)))
        is_distinct = first != second
        tables.append(concatenate_pair_features(features[first], features[second])[is_distinct])
        labels.append((first < second)[is_distinct])
    return torch.from_numpy(np.vstack(tables)), torch.from_numpy(np.concatenate(labels)).float()
