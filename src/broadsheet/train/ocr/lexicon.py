"""Build the word, number and punctuation lists (DAWG components) of a trained model."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from broadsheet.ocr.lexicon_decoder import LEXICON_NORMALIZATION
from broadsheet.ocr.traineddata.dawg import MAX_WORD_LENGTH
from broadsheet.ocr.traineddata.reader import (
    NUMBER_DAWG_COMPONENT,
    PUNCTUATION_DAWG_COMPONENT,
    WORD_DAWG_COMPONENT,
    TrainedData,
)
from broadsheet.train.ocr.alphabet import Alphabet
from broadsheet.train.ocr.dawg_writer import serialize_dawg
from broadsheet.train.texts import read_text_input

# A corrupt DAWG may enumerate words without end.
MAX_INHERITED_WORDS = 3_000_000


def build_lexicon_components(
    base_model: TrainedData | None, word_list_paths: Sequence[Path], training_texts: Iterable[str], alphabet: Alphabet
) -> dict[int, bytes]:
    """Return the DAWG components by component number.

    The words are those of `word_list_paths`, or else those of `base_model` and of `training_texts`.
    """
    components = get_pattern_components(base_model) if base_model else {}
    encoded_words: list[Sequence[int]] = []
    if base_model and base_model.words and not word_list_paths:
        encoded_words += islice(base_model.words, MAX_INHERITED_WORDS)
    texts = map(read_text_input, word_list_paths) if word_list_paths else training_texts
    for word in {word for text in texts for word in text.split()}:
        if entry := _to_lexicon_entry(word, alphabet):
            encoded_words.append(alphabet.encode_ids(entry))
    if encoded_words:
        components[WORD_DAWG_COMPONENT] = serialize_dawg(encoded_words, len(alphabet.characters))
    return components


def get_pattern_components(model: TrainedData) -> dict[int, bytes]:
    """Return whichever of the punctuation and number DAWGs `model` has, by component number."""
    numbers = (PUNCTUATION_DAWG_COMPONENT, NUMBER_DAWG_COMPONENT)
    return {number: model.components[number] for number in numbers if number in model.components}


def _to_lexicon_entry(word: str, alphabet: Alphabet) -> str | None:
    """Return `word` without its outer punctuation, or None if it is not an entire word that `alphabet` can encode."""
    stripped = re.sub(r"^\W+|\W+$", "", unicodedata.normalize("NFC", word))
    if not stripped[:1].isalpha() or len(stripped) > MAX_WORD_LENGTH or word.endswith("-"):
        return None
    spellings = (stripped.translate(LEXICON_NORMALIZATION), stripped)
    return next((spelling for spelling in spellings if not alphabet.find_missing_characters(spelling)), None)
