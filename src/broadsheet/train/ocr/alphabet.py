"""The characters that a model in training can output, and their encoding as network output codes."""

import struct
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from broadsheet.ocr.traineddata.reader import UNICHARSET_COMPONENT, TrainedData

DEFAULT_GLYPH_METRICS = "0,255,0,255,0,0,0,0,0,0"
RESERVED_UNICHARSET_ROWS = (
    "NULL 0 Common 0",
    f"Joined 7 {DEFAULT_GLYPH_METRICS} Latin 1 0 1 Joined",
    f"|Broken|0|1 f {DEFAULT_GLYPH_METRICS} Common 2 10 2 |Broken|0|1",
)
# The index of a class is its number in a unicharset row.
BIDI_CLASSES = ("L", "R", "EN", "ES", "ET", "AN", "CS", "B", "S", "WS", "ON", "LRE", "LRO", "AL")


@dataclass(frozen=True)
class Alphabet:
    """Tesseract's unicharset and recoder. The default value holds only the three reserved entries.

    The three tuples are indexed by character id. A code sequence has one `chr(code)` for each network output that
    spells the character. `blank_code` is the CTC blank.
    """

    characters: tuple[str, ...] = (" ", "", "")
    unicharset_rows: tuple[str, ...] = RESERVED_UNICHARSET_ROWS
    code_sequences: tuple[str, ...] = ("\0", "\1", "\1")
    blank_code: int = 1

    @classmethod
    def from_model(cls, model: TrainedData) -> Alphabet:
        characters = tuple(model.charset.characters)
        rows = model.components[UNICHARSET_COMPONENT].decode().split("\n")[1 : len(characters) + 1]
        return cls(characters, tuple(rows), tuple(model.charset.code_sequences), model.network.blank)

    @property
    def code_count(self) -> int:
        return 1 + max(self.blank_code, *map(ord, "".join(self.code_sequences)))

    def add_characters(self, characters: Iterable[str]) -> Alphabet:
        """Return a larger alphabet. Existing ids and codes are kept, so a base model's weights and DAWGs stay valid."""
        new_characters = sorted(set(characters) - set(self.characters))
        all_characters = (*self.characters, *new_characters)
        ids = {character: character_id for character_id, character in enumerate(all_characters)}
        new_rows = [_format_unicharset_row(character, ids) for character in new_characters]
        new_codes = range(self.code_count, self.code_count + len(new_characters))
        return Alphabet(
            all_characters,
            (*self.unicharset_rows, *new_rows),
            (*self.code_sequences, *map(chr, new_codes)),
            self.blank_code,
        )

    def find_missing_characters(self, text: str) -> list[str]:
        return [character for character in self._split_characters(text) if character not in self._ids]

    def encode_ids(self, text: str) -> list[int]:
        return [self._ids[character] for character in self._split_characters(text)]

    def encode_codes(self, text: str) -> list[int]:
        return [ord(code) for character_id in self.encode_ids(text) for code in self.code_sequences[character_id]]

    def serialize_unicharset(self) -> bytes:
        return "\n".join([str(len(self.unicharset_rows)), *self.unicharset_rows, ""]).encode()

    def serialize_recoder(self) -> bytes:
        entries = (struct.pack(f"<bi{len(codes)}i", 1, len(codes), *map(ord, codes)) for codes in self.code_sequences)
        return struct.pack("<i", len(self.code_sequences)) + b"".join(entries)

    @cached_property
    def _ids(self) -> dict[str, int]:
        """The lowest id of each non-empty character."""
        ids: dict[str, int] = {}
        for character_id, character in enumerate(self.characters):
            if character:
                ids.setdefault(character, character_id)
        return ids

    @cached_property
    def _max_character_length(self) -> int:
        return max(map(len, self.characters))

    def _split_characters(self, text: str) -> list[str]:
        """Split by longest match, because some alphabets hold syllables of several code points."""
        if self._max_character_length == 1:
            return list(text)
        characters = []
        lengths = range(self._max_character_length, 1, -1)
        while text:
            match_length = next((length for length in lengths if text[:length] in self._ids), 1)
            characters.append(text[:match_length])
            text = text[match_length:]
        return characters


def _format_unicharset_row(character: str, ids: dict[str, int]) -> str:
    is_punctuation = unicodedata.category(character).startswith("P")
    flags = (character.isalpha(), character.islower(), character.isupper(), character.isdigit(), is_punctuation)
    properties = sum(flag << bit for bit, flag in enumerate(flags))
    script = unicodedata.name(character, "Common").split()[0].title() if character.isalpha() else "Common"
    bidi_class = unicodedata.bidirectional(character)
    direction = BIDI_CLASSES.index(bidi_class if bidi_class in BIDI_CLASSES else "ON")
    mirror_id = ids[character]
    other_case_id = ids.get(character.swapcase(), ids[character])
    fields = (character, f"{properties:x}", DEFAULT_GLYPH_METRICS, script, other_case_id, direction, mirror_id)
    return " ".join(map(str, (*fields, character)))
