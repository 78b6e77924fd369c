"""Write the training text and the word list of each bundled recognizer: texts.py OUT CORPUS TESSDATA"""

import re
import sys
import unicodedata
from collections import Counter
from itertools import batched
from pathlib import Path
from random import Random
from string import ascii_uppercase
from typing import NamedTuple

import pypdfium2
from random_text import WORDS_PER_SENTENCE, generate_sentences, sample_up_to
from word_lists import LATIN_LETTERS, apply_spelling_rules, read_dictionary, read_tesseract_words, remove_case_variants

from broadsheet.train.texts import read_text_passages

MIN_SENTENCE_WORDS = 6
# A German sentence with more digits is taken to come from a table.
MAX_PROSE_DIGITS = 7
SHORT_ENGLISH_WORDS = "a I am an as at be by do go he if in is it me my no of oh on or so to up us we Mr Dr St Co Jr"
SHORT_GERMAN_WORDS = """ab als am an auf aus bei bis da das daß dem den der des die ein er es für gut hat ihm ihn
    ihr im ist man mit nun nur ob sei sie sich um und uns vom von vor war was wer wie wir wo
    zu zum zur"""
RARE_LETTER_WORDS = """på så år från även være før søn kjøbenhavn Århus Øresund Ægir Cæsar œuvre cœur aïeul Noël
    où señor año así está ¿qué ¡ay più così però città não põe"""
OTHER_LATIN_DICTIONARIES = ("italian", "spanish", "portuguese", "dutch", "swedish", "danish")
GERMAN_WORD_PATTERN = "[A-ZÄÖÜ]?[a-zäöüß]+"
# A word, which is the only group, or a number, with a French elision and punctuation around it.
TOKEN_PATTERN = rf"[(«]?(?:[cdjlmnsCDJLMNS]'|qu')?(?:([{LATIN_LETTERS}]+)|\d+)\)?[,.;:?!»]?"
ARMENIAN_CAPITALS = [chr(code_point) for code_point in range(ord("Ա"), ord("Ֆ") + 1)]
CONFUSABLE_ARMENIAN_LETTERS = ("գդզղ", "բր", "քբ", "չշ", "ժմ", "ռո", "օո", "ջչ")
# These rules are approximate. They only add historical spellings to a word list.
CLASSICAL_ARMENIAN_RULES = {
    "ությու": "ութիւ", "ության": "ութեան", "ությամ": "ութեամ", "յու": "իւ", "(?<=[^աեոիւօ])յա(?=[նլկր])": "եա",
    "ույ": "ոյ", "(?<=[աեի])վ": "ւ", "(?<=[^աեիոօւ])վ(?=[աեիո])": "ու", "ից$": "էն", "ա$": "այ", "ե$": "է",
}  # fmt: skip
OLD_GERMAN_RULES = {
    "([Tt])(?=eil|at|ät|ür|ier|um|üm|un$|al$|eu|or$)": r"\1h",
    "(?<=[Rr]a|[NnRr]o|[Mm]u|[Nn]ö)t(?![tzh])": "th",
    "ier(?=t|en$|ung)": "ir",
    "nis$": "niß",
    "^Ü": "Ue",
    "^Ä": "Ae",
    "^Ö": "Oe",
}


class TextData(NamedTuple):
    """The sentences and the word list of a language or of a model."""

    sentences: list[str]
    words: set[str]


def read_passages(*directories):
    files = (file_passages for directory in directories for file_passages in read_text_passages(directory))
    return [passage for file_passages in files for passage in file_passages]


def split_sentences(words, min_word_count=1):
    return [
        " ".join(batch) for batch in batched(words, WORDS_PER_SENTENCE, strict=False) if len(batch) >= min_word_count
    ]


def is_known_token(token, known_words):
    match = re.fullmatch(TOKEN_PATTERN, token)
    if not match:
        return False
    word = match[1]
    return not word or word in known_words or word.lower() in known_words


def extract_clean_sentences(ocr_texts, known_words, rng):
    """Return the spans of `ocr_texts` in which every token is a known word or a number."""
    sentences = []
    for text in ocr_texts:
        span = []
        for token in text.split():
            if is_known_token(token, known_words):
                span.append(token.replace("'", rng.choice("’’'")))
            else:
                sentences += split_sentences(span, MIN_SENTENCE_WORDS)
                span = []
        sentences += split_sentences(span, MIN_SENTENCE_WORDS)
    return sentences


def apply_long_s(text):
    return re.sub(r"s(?=[aeiouäöüyctp]|s[aeiou])", "ſ", text)


def load_english(corpus_directory, rng):
    dictionary = read_dictionary("american-english") | read_dictionary("british-english")
    short_words = set(SHORT_ENGLISH_WORDS.split())
    words = {word for word in dictionary if len(word) > 2 or word in short_words}
    texts = read_passages(corpus_directory / "libraries/british-1832")
    for pdf_path in sorted(corpus_directory.glob("english-scans/*.pdf")):
        texts += [page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(pdf_path)]
    return TextData(extract_clean_sentences(texts, words, rng), words)


def load_french(corpus_directory, tessdata_directory, rng):
    words = read_tesseract_words(tessdata_directory, "fra", f"[{LATIN_LETTERS}]+")
    # These are the initials of the French newspapers' directories.
    texts = read_passages(*sorted((corpus_directory / "libraries").glob("[dgop]*")))
    known_words = read_dictionary("french") | remove_case_variants(words)
    return TextData(extract_clean_sentences(texts, known_words, rng), words)


def load_german(corpus_directory, tessdata_directory):
    modern_characters = str.maketrans({"⸗": "-", "ͤ": "\u0308", "ꝛ": "r", "ℳ": "M", "₰": "Pf."})
    text = " ".join(read_passages(corpus_directory / "german")).translate(modern_characters)
    token_pattern = rf"[{LATIN_LETTERS}ſ0-9.,;:()—„“'½¼¾§%/=*&!?-]+"
    tokens = [token for token in unicodedata.normalize("NFC", text).split() if re.fullmatch(token_pattern, token)]

    dictionary = read_dictionary("ogerman")
    fraktur_words = read_tesseract_words(tessdata_directory, "frk", f"[{LATIN_LETTERS}ſ]+")
    fraktur_words = {word.replace("ſ", "s") for word in fraktur_words}
    words = {word for word in fraktur_words if word in dictionary or word.lower() in dictionary}
    words = remove_case_variants(words | read_tesseract_words(tessdata_directory, "deu", GERMAN_WORD_PATTERN))
    words |= {apply_spelling_rules(word, OLD_GERMAN_RULES) for word in words}
    words |= {token.replace("ſ", "s") for token in tokens}
    return TextData(split_sentences(tokens), words)


def build_latin_sentences(english, french, german, rng):
    sentences = english.sentences * 2 + sample_up_to(french.sentences, 3000, rng)
    sentences += [sentence.replace("ſ", "s") for sentence in sample_up_to(german.sentences, 1500, rng)]
    sentences += map(apply_long_s, sample_up_to(english.sentences, 150, rng) + sample_up_to(french.sentences, 100, rng))
    sentences += generate_sentences("latin", english.words, ascii_uppercase, 2000, rng)
    sentences += generate_sentences("latin", french.words, ascii_uppercase + "ÉÀ", 600, rng)
    sentences += generate_sentences("latin", filter(str.isalpha, german.words), ascii_uppercase, 400, rng)
    for name in OTHER_LATIN_DICTIONARIES:
        words = sample_up_to(sorted(read_dictionary(name)), 20000, rng)
        accented_words = [word for word in words if not word.isascii()]
        sentences += generate_sentences("latin", words + accented_words * 3, ascii_uppercase, 450, rng)
    sentences += generate_sentences("latin", RARE_LETTER_WORDS.split(), ascii_uppercase, 300, rng)
    return sentences


def build_latin_words(english, french, tessdata_directory):
    return english.words.union(
        remove_case_variants(french.words),
        " ".join(french.sentences).replace("’", "'").lower().split(),
        remove_case_variants(read_tesseract_words(tessdata_directory, "deu", GERMAN_WORD_PATTERN)),
        SHORT_GERMAN_WORDS.split(),
    )


def build_blackletter_sentences(english, french, german, rng):
    prose = [sentence for sentence in german.sentences if sum(map(str.isdigit, sentence)) <= MAX_PROSE_DIGITS]
    sentences = sample_up_to(prose, 6000, rng)
    sentences += sample_up_to(german.sentences, 1500, rng)
    sentences += sample_up_to(french.sentences, 250, rng)
    sentences += sample_up_to(english.sentences, 100, rng)
    german_words = filter(str.isalpha, german.words)
    sentences += map(apply_long_s, generate_sentences("blackletter", german_words, ascii_uppercase + "ÄÖÜ", 3500, rng))
    return sentences


def load_armenian(corpus_directory, tessdata_directory):
    """The sentences are in Western Armenian, and the words are Tesseract's, in the reformed orthography."""
    printed_punctuation = str.maketrans({":": "։", "՚": "’", "`": "՝", "–": "—", "…": "...", "․": "."})
    text = (corpus_directory / "text/western-armenian.txt").read_text("utf-8").translate(printed_punctuation)
    words = read_tesseract_words(tessdata_directory, "hye", "[Ա-Ֆ]?[ա-ֆ]+|[Ա-Ֆ]{5,}")
    words = remove_case_variants({word.lower() if word.isupper() else word for word in words})
    return TextData(text.splitlines(), words)


def insert_french_word(sentence, french_sentences, rng):
    words = sentence.split()[: WORDS_PER_SENTENCE - 1]
    french_word = rng.choice(rng.choice(french_sentences).split())
    position = rng.randint(0, len(words))
    words.insert(position, rng.choice([french_word, french_word.title(), french_word.upper()]))
    return " ".join(words)


def build_armenian_sentences(armenian, french, rng):
    french_sentences = [sentence for sentence in french.sentences if not re.search("[ëïüæÿöä]", sentence)]
    mixed_sentences = [
        insert_french_word(sentence, french_sentences, rng) for sentence in sample_up_to(armenian.sentences, 200, rng)
    ]
    ligature_words = [re.sub("ե[վւ]", "և", word) for word in armenian.words] + ["և"] * 3000
    random_sentences = generate_sentences("armenian", ligature_words, ARMENIAN_CAPITALS, 1300, rng)
    ligature_sentences = [sentence.replace("եւ", "և") for sentence in sample_up_to(armenian.sentences, 500, rng)]
    french_sample = sample_up_to(french_sentences, 200, rng)
    return armenian.sentences + ligature_sentences + random_sentences + french_sample + mixed_sentences


def generate_confusions(word):
    """Yield `word` with one letter replaced by a similar one. A word of three letters or fewer yields nothing."""
    if len(word) <= 3:
        return
    for index, letter in enumerate(word):
        for group in CONFUSABLE_ARMENIAN_LETTERS:
            if letter in group:
                yield from (word[:index] + replacement + word[index + 1 :] for replacement in group)


def build_armenian_words(armenian):
    text = " ".join(armenian.sentences)
    words = {word.replace("եվ", "եւ") for word in armenian.words}
    words |= {apply_spelling_rules(word, CLASSICAL_ARMENIAN_RULES) for word in armenian.words if word.islower()}
    # Tesseract's list was collected from the web, and contains the errors of other recognizers.
    word_counts = Counter(re.findall(r"\w+", text.lower()))
    repeated_words = (word for word, count in word_counts.items() if count > 1)
    ocr_errors = {confusion for word in repeated_words for confusion in generate_confusions(word)} - set(word_counts)
    return (words - ocr_errors) | set(text.split())


def write_text_data(output_directory, model_name, sentences, words):
    (output_directory / f"{model_name}.txt").write_text("\n".join(sentences), "utf-8")
    (output_directory / f"{model_name}.words").write_text("\n".join(sorted(words)), "utf-8")


def main(output_directory, corpus_directory, tessdata_directory):
    # All the steps share one generator, so their order determines the output.
    rng = Random(0)
    english = load_english(corpus_directory, rng)
    french = load_french(corpus_directory, tessdata_directory, rng)
    german = load_german(corpus_directory, tessdata_directory)
    armenian = load_armenian(corpus_directory, tessdata_directory)

    latin_sentences = build_latin_sentences(english, french, german, rng)
    write_text_data(output_directory, "latin", latin_sentences, build_latin_words(english, french, tessdata_directory))
    blackletter_sentences = build_blackletter_sentences(english, french, german, rng)
    write_text_data(output_directory, "blackletter", blackletter_sentences, german.words)
    armenian_sentences = build_armenian_sentences(armenian, french, rng)
    write_text_data(output_directory, "armenian", armenian_sentences, build_armenian_words(armenian))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
