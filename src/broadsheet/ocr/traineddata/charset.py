"""Parse a model's characters (its unicharset) and the output codes that encode them (its recoder)."""

import unicodedata
from collections import Counter
from contextlib import suppress

from broadsheet.model import Direction
from broadsheet.ocr.traineddata.binary_reader import BinaryReader

SPECIAL_CHARACTERS = {"NULL": " ", "Joined": "", "|Broken|0|1": ""}
# Both limits are Tesseract's.
MAX_CHARACTER_COUNT = 32_767
MAX_CODES_PER_CHARACTER = 9


class Charset:
    """The characters of a model, indexed by id. A character may consist of several Unicode code points.

    A code sequence is a string with one `chr(code)` per network output code, because strings are fast to extend, slice
    and hash.
    """

    def __init__(self, unicharset: bytes, recoder: bytes | None, code_count: int) -> None:
        """`code_count` is the number of network outputs. Without a `recoder`, each character's code is its id."""
        names = _parse_unicharset(unicharset)
        self.characters = [SPECIAL_CHARACTERS.get(name, name) for name in names]
        if recoder:
            self.code_sequences = _parse_recoder(recoder, len(names), code_count)
        else:
            self.code_sequences = list(map(chr, range(len(names))))
        # Where characters share a code sequence, the lowest id wins.
        self.id_by_code_sequence = {self.code_sequences[index]: index for index in reversed(range(len(names)))}
        self.space_code = ord(self.code_sequences[0][0])
        self._max_sequence_length = max(map(len, self.code_sequences))

    @property
    def direction(self) -> Direction:
        """The direction of the main script. Right-to-left models often include Latin letters too."""
        bidi_classes = Counter(unicodedata.bidirectional(character[0]) for character in self.characters if character)
        return "rtl" if bidi_classes["R"] + bidi_classes["AL"] > bidi_classes["L"] / 2 else "ltr"

    def decode_codes(self, codes: str) -> tuple[list[int], int]:
        """Return the character ids by greedy longest match, and the number of codes that encode no character."""
        character_ids = []
        invalid_code_count = 0
        start = 0
        while start < len(codes):
            for end in range(min(len(codes), start + self._max_sequence_length), start, -1):
                character_id = self.id_by_code_sequence.get(codes[start:end])
                if character_id is not None:
                    character_ids.append(character_id)
                    start = end
                    break
            else:
                invalid_code_count += 1
                start += 1
        return character_ids, invalid_code_count


def _parse_unicharset(data: bytes) -> list[str]:
    """Return the name of each character: the first field of its row."""
    with suppress(ValueError):
        header, *rows = data.decode().split("\n", MAX_CHARACTER_COUNT + 1)
        character_count = int(header)
        if 0 < character_count <= min(len(rows), MAX_CHARACTER_COUNT):
            return [row.split(" ")[0] for row in rows[:character_count]]
    raise ValueError("its character set is damaged: the unicharset is not UTF-8 or has an invalid row count")


def _parse_recoder(data: bytes, character_count: int, code_count: int) -> list[str]:
    """Return the code sequence of each character."""
    reader = BinaryReader(data)
    entry_count = reader.read_integer()
    if entry_count < character_count:
        raise ValueError(
            f"its character set is damaged: {entry_count} recoder entries for {character_count} characters"
        )
    code_sequences = []
    for character_id in range(character_count):
        _, length = reader.read_integers("bi")
        codes = reader.read_array("<u4", length).tolist()
        if not 0 < length <= MAX_CODES_PER_CHARACTER or max(codes) >= code_count:
            raise ValueError(f"its character set is damaged: character {character_id} has an invalid code sequence")
        code_sequences.append("".join(map(chr, codes)))
    return code_sequences
