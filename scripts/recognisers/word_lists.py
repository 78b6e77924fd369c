"""Read and filter the word lists of Tesseract's models and of the system's dictionaries."""

import re
from pathlib import Path

from broadsheet.ocr.traineddata.reader import load_traineddata

# The content of a regular expression's character class.
LATIN_LETTERS = "A-Za-zÀ-ÏÑ-ÖØ-Üß-ïñ-öø-üÿŒœ"
DICTIONARY_DIRECTORY = Path("/usr/share/dict")
LATIN_1_DICTIONARIES = ("ogerman", "swedish")
MIN_WORD_LENGTH = 4


def read_model_words(model_path):
    """Yield the words in the DAWG of a `.traineddata` file."""
    model = load_traineddata(model_path)
    for character_ids in model.words:
        yield "".join(model.charset.characters[character_id] for character_id in character_ids)


def read_tesseract_words(tessdata_directory, language_code, pattern):
    """Return the set of the language's words that match `pattern`."""
    words = read_model_words(tessdata_directory / f"{language_code}.traineddata")
    return {word for word in words if re.fullmatch(pattern, word)}


def read_dictionary(name):
    """Return the set of the system dictionary's words that have only Latin letters."""
    encoding = "latin-1" if name in LATIN_1_DICTIONARIES else "utf-8"
    words = (DICTIONARY_DIRECTORY / name).read_text(encoding).split()
    return {word for word in words if re.fullmatch(f"[{LATIN_LETTERS}]+", word)}


def remove_case_variants(words):
    """Drop short and uppercase words. Lexicon lookup also tries lowercase, so only names keep a capital."""
    candidates = (word for word in words if len(word) >= MIN_WORD_LENGTH and not word.isupper())
    return {word for word in candidates if word.islower() or word.lower() not in words}


def apply_spelling_rules(word, rules):
    """`rules` maps regular expressions to their replacements, and is applied in order."""
    for pattern, replacement in rules.items():
        word = re.sub(pattern, replacement, word)
    return word
