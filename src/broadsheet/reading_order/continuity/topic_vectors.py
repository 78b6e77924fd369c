"""Hashed bag-of-words vectors, whose cosine similarity shows whether two texts have the same topic."""

from collections.abc import Sequence

import numpy as np

from broadsheet.geometry import Array
from broadsheet.reading_order.continuity.features import UNKNOWN
from broadsheet.reading_order.continuity.ngram_model import HASH_MULTIPLIER, encode_code_points

STEM_CHARACTERS = 5
"""A word is represented by its first letters, which survive both inflection and most OCR errors."""
MAX_NON_LETTER_CODE_POINT = ord("@")
VECTOR_SIZE_BITS = 10
VECTOR_SIZE = 1 << VECTOR_SIZE_BITS
SIGN_BIT_INDEX = 11
TEXT_INDEX_BITS = 31


def compute_topic_vectors(texts: Sequence[str]) -> Array:
    """Return shape (len(texts), VECTOR_SIZE): the word stems of each text, weighted by inverse document frequency."""
    stem_hashes, text_indices = _hash_unique_stems(texts)
    _, stem_indices, counts = np.unique(stem_hashes, return_inverse=True, return_counts=True)
    document_frequencies = counts[stem_indices]
    # A stem of only one text can match nothing but a collision. Random signs let the other collisions cancel out.
    signs = np.where(stem_hashes >> SIGN_BIT_INDEX & 1, 1, -1)
    weights = np.log1p(len(texts) / document_frequencies) * (document_frequencies > 1) * signs
    flat_indices = text_indices << VECTOR_SIZE_BITS | stem_hashes >> (32 - VECTOR_SIZE_BITS)
    vectors = np.bincount(flat_indices, weights, len(texts) * VECTOR_SIZE)
    return vectors.reshape(len(texts), VECTOR_SIZE).astype(np.float32)


def compute_cosine_similarities(vectors: Array, first: Array, second: Array) -> Array:
    """Return the similarity of each pair of rows of `vectors`, or `UNKNOWN` where one of them is zero."""
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    dot_products = np.einsum("ij,ij->i", vectors[first], vectors[second])
    norm_products = norms[first] * norms[second]
    return np.where(norm_products > 0, dot_products / norm_products.clip(1e-9), UNKNOWN)


def _hash_unique_stems(texts: Sequence[str]) -> tuple[Array, Array]:
    """Return the 32-bit hash and the text index of each distinct stem of each text."""
    padded_texts = [" " + text.lower() for text in texts]
    code_points = encode_code_points("".join(padded_texts) + " " * (STEM_CHARACTERS + 1))
    delimiter_positions = np.flatnonzero(code_points[: -STEM_CHARACTERS - 1] <= MAX_NON_LETTER_CODE_POINT)
    stems = code_points[delimiter_positions[:, None] + np.arange(1, STEM_CHARACTERS + 1)]
    is_word = (stems > MAX_NON_LETTER_CODE_POINT).all(axis=1)
    hashes = np.zeros(int(is_word.sum()), np.uint32)
    for letters in stems[is_word].T:
        hashes = (hashes + letters) * HASH_MULTIPLIER
    text_ends = np.cumsum(list(map(len, padded_texts)))
    text_indices = np.searchsorted(text_ends, delimiter_positions[is_word], "right")
    packed_pairs = np.unique(hashes.astype(np.int64) << TEXT_INDEX_BITS | text_indices)
    return packed_pairs >> TEXT_INDEX_BITS, packed_pairs & ((1 << TEXT_INDEX_BITS) - 1)
