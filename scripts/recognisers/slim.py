"""Prune a model so that it runs faster, as a base for training: slim.py SOURCE TARGET

The input height is reduced, and the last LSTM keeps only the cells that the output layer depends on most.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from broadsheet.ocr.traineddata.reader import load_traineddata
from broadsheet.train.ocr.alphabet import Alphabet
from broadsheet.train.ocr.lexicon import get_pattern_components
from broadsheet.train.ocr.traineddata_writer import serialize_traineddata

INPUT_HEIGHT_PIXELS = 36
LSTM_CELL_COUNT = 192


def prune_network(root_layer):
    input_layer, *hidden_layers, lstm, output_layer = root_layer.children
    (output_weights,) = output_layer.weights
    cell_importance = output_weights[:, :-1].std(axis=0)
    kept_cells = np.sort(np.argsort(-cell_importance)[:LSTM_CELL_COUNT])
    # The columns of a gate's matrix are the LSTM's inputs, then its cells, then the bias.
    input_count = hidden_layers[-1].outputs
    kept_columns = [*range(input_count), *(input_count + kept_cells), -1]
    gate_weights = tuple(weights[kept_cells][:, kept_columns] for weights in lstm.weights)
    layers = (
        replace(input_layer, sizes=(INPUT_HEIGHT_PIXELS, 1)),
        *hidden_layers,
        replace(lstm, outputs=LSTM_CELL_COUNT, weights=gate_weights),
        replace(output_layer, weights=(output_weights[:, [*kept_cells, -1]],)),
    )
    return replace(root_layer, children=layers)


def main(source, target):
    model = load_traineddata(source)
    root_layer = prune_network(model.network.root)
    target.write_bytes(serialize_traineddata(root_layer, Alphabet.from_model(model), get_pattern_components(model)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
