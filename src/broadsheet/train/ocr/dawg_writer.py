"""Serialize a word list as a minimal directed acyclic word graph (DAWG) in Tesseract's format."""

import struct
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby
from operator import itemgetter

import numpy as np

from broadsheet.ocr.traineddata.dawg import DAWG_MAGIC_NUMBER, LAST_EDGE_FLAG, WORD_END_FLAG

EDGE_FLAG_BITS = 3

# A list may have millions of edges, and a NamedTuple is several times slower to create than a tuple.
type Edge = tuple[int, bool, int]
"""A character id, whether a word ends with it, and the id of the next node."""
type Node = tuple[Edge, ...]


def serialize_dawg(words: Iterable[Sequence[int]], alphabet_size: int) -> bytes:
    """Return the DAWG of `words`, which are sequences of character ids below `alphabet_size`."""
    # The root is built last but must be stored first. The empty node then comes last, and its offset is 0.
    nodes = _build_nodes(words)[::-1]
    offsets_by_node_id = [0, *accumulate(map(len, nodes[:-2])), 0][::-1]
    character_bits = alphabet_size.bit_length()
    records = []
    for node in nodes:
        for position, (character_id, is_word_end, next_node_id) in enumerate(node, 1):
            record = offsets_by_node_id[next_node_id] << EDGE_FLAG_BITS
            if is_word_end:
                record |= WORD_END_FLAG
            if position == len(node):
                record |= LAST_EDGE_FLAG
            records.append(record << character_bits | character_id)
    header = struct.pack("<hii", DAWG_MAGIC_NUMBER, alphabet_size, len(records))
    return header + np.array(records, "<u8").tobytes()


def _build_nodes(words: Iterable[Sequence[int]]) -> list[Node]:
    """Return the distinct nodes in order of id, from the empty node to the root."""
    node_ids: dict[Node, int] = {(): 0}

    def add_node(sorted_words: list[tuple[int, ...]], depth: int) -> int:
        """`sorted_words` have a common prefix of `depth` characters, and are longer than it."""
        edges = []
        for character_id, group in groupby(sorted_words, itemgetter(depth)):
            branch_words = list(group)
            is_word_end = len(branch_words[0]) == depth + 1
            longer_words = branch_words[1:] if is_word_end else branch_words
            edges.append((character_id, is_word_end, add_node(longer_words, depth + 1)))
        return node_ids.setdefault(tuple(edges), len(node_ids))

    add_node(sorted({tuple(word) for word in words if word}), 0)
    return list(node_ids)
