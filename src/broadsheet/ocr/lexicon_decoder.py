"""Rescore CTC candidates with the model's word list, and locate the chosen words on their line."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from broadsheet.geometry import Array
from broadsheet.ocr.calibration import apply_calibration
from broadsheet.ocr.ctc import ScoredCodes, Span, decode_spans
from broadsheet.ocr.traineddata.reader import TrainedData

# These priors multiply a candidate's probability. Any other word has a prior of 1.
LEXICON_WORD_PRIOR = 50
"""This prior also applies to numbers."""
PUNCTUATION_PRIOR = LEXICON_WORD_PRIOR**0.5
INVALID_CODE_PRIOR = 1e-3

LEXICON_NORMALIZATION = str.maketrans({"ſ": "s", "և": "եւ", "’": "'", "՛": "", "՜": "", "՞": ""})
"""Word lists may omit typographic variants and intonation marks."""
SPACE_MARGIN_STEPS = 2
"""The number of steps, next to a span's edge or to another space, in which no space is placed."""
WORD_CACHE_SIZE = 1 << 16


@dataclass(frozen=True)
class Token:
    """A recognized word between the x coordinates `left` and `right`, with its `characters` in visual order.

    `confidence` is the network's probability for the word, and `calibrated_confidence` estimates the probability that
    the word is correct.
    """

    characters: tuple[str, ...]
    left: float
    right: float
    confidence: float
    is_in_lexicon: bool
    calibrated_confidence: float

    @property
    def text(self) -> str:
        return "".join(self.characters)


type LineHypothesis = list[Token]
"""One model's result for one line, from left to right."""


@dataclass(frozen=True)
class _DecodedWord:
    characters: tuple[str, ...]
    prior: float
    is_in_lexicon: bool


class LexiconDecoder:
    def __init__(self, traineddata: TrainedData) -> None:
        self._traineddata = traineddata
        self._space_code = traineddata.charset.space_code
        self._space = chr(self._space_code)
        self._decode_word = lru_cache(WORD_CACHE_SIZE)(self._decode_word_uncached)
        self._lowercase_id_by_id: dict[int, int] = {}
        self._normalized_ids_by_id: dict[int, list[int]] = {}
        id_by_character = {character: index for index, character in enumerate(traineddata.charset.characters)}
        for character, character_id in id_by_character.items():
            if character.isupper() and character.lower() in id_by_character:
                self._lowercase_id_by_id[character_id] = id_by_character[character.lower()]
            normalized = character.translate(LEXICON_NORMALIZATION)
            if normalized != character and set(normalized) <= id_by_character.keys():
                self._normalized_ids_by_id[character_id] = [id_by_character[letter] for letter in normalized]

    def decode_line(self, probabilities: Array) -> LineHypothesis:
        """Return the words in `probabilities`, shape (steps, codes), with their x coordinates in steps."""
        spans = decode_spans(probabilities, self._traineddata.network.blank, self._space_code)
        return [token for span in spans for token in self._decode_span(span, probabilities)]

    def _decode_span(self, span: Span, probabilities: Array) -> list[Token]:
        codes, probability = self._select_candidate(span.candidates)
        words = [self._decode_word(word_codes) for word_codes in codes.split(self._space)]
        edges = [span.start, *self._locate_spaces(span, probabilities, len(words) - 1), span.end]
        confidence = min(1.0, probability) ** (1 / len(words))
        calibration = self._traineddata.calibration
        tokens = []
        for word, left, right in zip(words, edges, edges[1:], strict=False):
            if word.characters:
                calibrated = apply_calibration(calibration, confidence, word.is_in_lexicon, len(word.characters))
                tokens.append(Token(word.characters, left, right, confidence, word.is_in_lexicon, calibrated))
        return tokens

    def _select_candidate(self, candidates: list[ScoredCodes]) -> ScoredCodes:
        """Return the candidate with the highest product of its probability and the lowest prior among its words."""
        best_candidate = candidates[0]
        best_score = 0.0
        for candidate in candidates:
            codes, probability = candidate
            if probability * LEXICON_WORD_PRIOR < best_score:
                break
            score = probability * min(self._decode_word(word_codes).prior for word_codes in codes.split(self._space))
            if score > best_score:
                best_candidate = candidate
                best_score = score
        return best_candidate

    def _locate_spaces(self, span: Span, probabilities: Array, space_count: int) -> list[int]:
        """Return the steps of the `space_count` most probable spaces inside `span`, in ascending order."""
        if not space_count:
            return []
        space_probabilities = probabilities[span.start : span.end, self._space_code].copy()
        space_probabilities[:SPACE_MARGIN_STEPS] = 0
        space_probabilities[-SPACE_MARGIN_STEPS:] = 0
        space_steps = []
        for _ in range(space_count):
            step = int(np.argmax(space_probabilities))
            space_steps.append(span.start + step)
            space_probabilities[max(0, step - SPACE_MARGIN_STEPS) : step + SPACE_MARGIN_STEPS + 1] = -1
        return sorted(space_steps)

    def _decode_word_uncached(self, codes: str) -> _DecodedWord:
        charset = self._traineddata.charset
        character_ids, invalid_code_count = charset.decode_codes(codes)
        characters = [charset.characters[character_id] for character_id in character_ids]
        alphanumeric_indices = [index for index, character in enumerate(characters) if character[:1].isalnum()]
        is_in_lexicon = False
        prior = PUNCTUATION_PRIOR
        if alphanumeric_indices:
            stripped_ids = character_ids[alphanumeric_indices[0] : alphanumeric_indices[-1] + 1]
            is_in_lexicon = self._is_in_lexicon(stripped_ids, is_hyphenated=characters[-1] == "-")
            is_number = all(characters[index].isdigit() for index in alphanumeric_indices)
            prior = LEXICON_WORD_PRIOR if is_in_lexicon or is_number else 1.0
        prior *= INVALID_CODE_PRIOR**invalid_code_count
        return _DecodedWord(tuple(filter(None, characters)), prior, is_in_lexicon)

    def _is_in_lexicon(self, word_ids: list[int], is_hyphenated: bool) -> bool:
        """Look up the word as printed, and then with `LEXICON_NORMALIZATION` applied."""
        if self._has_case_variant(word_ids, is_hyphenated):
            return True
        normalized_ids: list[int] = []
        for character_id in word_ids:
            normalized_ids += self._normalized_ids_by_id.get(character_id, (character_id,))
        return normalized_ids != word_ids and self._has_case_variant(normalized_ids, is_hyphenated)

    def _has_case_variant(self, word_ids: list[int], is_hyphenated: bool) -> bool:
        """Return whether the word list has the word in this or a lower case. A hyphenated word may be a prefix."""
        word_list = self._traineddata.words
        if not word_list or not word_ids:
            return False
        variants = [word_ids]
        if word_ids[0] in self._lowercase_id_by_id:
            lowercase_ids = [self._lowercase_id_by_id.get(character_id, character_id) for character_id in word_ids]
            is_uppercase = all(character_id in self._lowercase_id_by_id for character_id in word_ids)
            if is_uppercase:
                variants += [lowercase_ids, [word_ids[0], *lowercase_ids[1:]]]
            else:
                variants.append([lowercase_ids[0], *word_ids[1:]])
        return any(variant in word_list or (is_hyphenated and word_list.has_prefix(variant)) for variant in variants)
