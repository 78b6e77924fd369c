"""Normalize a recognized word: undo model-specific character substitutions, and compose it to Unicode NFC."""

import re
import unicodedata

BLACKLETTER_MODEL_NAMES = {"frk", "deu_latf", "Fraktur"}
ARMENIAN_MODEL_NAMES = {"hye", "Armenian"}
ARMENIAN_FULL_STOP = "։"
COLON_AFTER_ARMENIAN_PATTERN = re.compile(r"(?<=[ա-ևԱ-Ֆ]):$|(?<=[ա-ևԱ-Ֆ][»)]):$")


def normalize_word(word: str, model_name: str) -> str:
    """Return `word` without the substitutes that Tesseract's stock models output for characters that they lack.

    The blackletter models output "<" and ">" for the ligatures ch and ck, and the Armenian models output a colon for
    the full stop. `model_name` is the stem of the language file.
    """
    if model_name in BLACKLETTER_MODEL_NAMES and any(map(str.isalpha, word)):
        word = re.sub("c?<h?", "ch", word)
        word = re.sub("c?>k?", "ck", word)
    if model_name in ARMENIAN_MODEL_NAMES and word == ":":
        return ARMENIAN_FULL_STOP
    return unicodedata.normalize("NFC", COLON_AFTER_ARMENIAN_PATTERN.sub(ARMENIAN_FULL_STOP, word))
