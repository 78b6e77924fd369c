"""Detect the script and language of recognized text from its letters and its stop words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from broadsheet.model import Region

STOP_WORDS_BY_TAG = {
    "en": "the of and to that is was for it with as his he be by at this which have from are not had were been will",
    "fr": "le la les de des du et un une est que qui dans pour pas au aux sur il ne ce se en par avec sont été ont à",
    "de": "der die das und den dem des von zu mit ist nicht sich auf für ein eine im auch an als er sie werden daß",
    "it": "il la le di del della che e è un una per non con si nel alla dei gli sono anche più delle da ha",
    "es": "el la los las de del que y en un una por con para se su al es no lo como más sus pero ha",
    "pt": "o os de do da dos das que e em um uma para com não por se ao no na mais foi pelo é",
    "nl": "de het een van en dat is op te met voor niet zijn aan er ook door bij naar wordt hij die",
    "sv": "och att det som en på är av för med till den har de inte om ett från",
    "da": "og at det som en på paa er af for med til den har de ikke om et fra",
    "pl": "w i na z nie się sie do że ze jest od po przez dla jak ale oraz przy który tego już juz czy tylko jego",
    "cs": "v se na je že ze se pro jako ale jsou byl bylo který také jeho jak však vsak aby nebo již jiz při pri",
    "hr": "u i je se na da za od su koji koje kao ali nije biti će što sto iz bio samo kako jer",
    "hu": "az és hogy nem egy meg volt már csak mint még van vagy amely azt ezt után szerint lesz pedig",
    "ro": "și şi si în cu la de pe care din nu pentru este mai fost sunt prin dar către catre lui",
    "tr": "ve bir bu için icin ile olarak olan daha çok gibi kadar sonra ise her olduğu oldugu üzere",
}
"""The most frequent words of Latin-script languages. Some are also listed as they are recognized without accents."""
TAGS_BY_STOP_WORD = {
    word: [tag for tag, stop_words in STOP_WORDS_BY_TAG.items() if word in stop_words.split()]
    for word in " ".join(STOP_WORDS_BY_TAG.values()).split()
}
TAG_BY_SCRIPT = {"ARMENIAN": "hy", "GREEK": "el", "GEORGIAN": "ka", "HANGUL": "ko", "THAI": "th"}
"""The scripts that identify a language."""
LATIN_SCRIPT = "LATIN"
BLACKLETTER_GERMAN_TAG = "de-Latf"

WORD_PATTERN = re.compile(r"[^\W\d_]+")
SYLLABLE_INITIAL_ROUND_S_PATTERN = re.compile(r"\bs[a-zäöü]|[aeiou]s[aeiou]")
MIN_VOTE_LEAD = 1.4
MAX_WORDS_PER_VOTE = 12
MIN_ROUND_S_LEAD = 2
"""The excess of round over long s that marks a region of a blackletter page as roman type."""


class _PageLanguage(NamedTuple):
    """The language of a page's text in one script. If it `is_forced`, no region may differ from it."""

    tag: str
    is_forced: bool


def tag_region_languages(regions: Sequence[Region], requested_tags: Sequence[str]) -> list[Region]:
    """Return `regions` with their `language` set.

    A region whose text is inconclusive takes the page's language for its script, or else one of `requested_tags`, the
    BCP 47 tags of `--lang`.
    """
    texts = [region.text for region in regions]
    scripts = list(map(detect_script, texts))
    page_language_by_script = {}
    for script in set(scripts):
        page_text = " ".join(text for text, text_script in zip(texts, scripts, strict=True) if text_script == script)
        page_language_by_script[script] = _detect_page_language(page_text, script, requested_tags)
    tagged_regions = []
    for region, text, script in zip(regions, texts, scripts, strict=True):
        page_language = page_language_by_script[script]
        if not script:
            tag = ""
        elif page_language.is_forced:
            tag = page_language.tag
        else:
            tag = detect_language(text, script, page_language.tag) or page_language.tag
        tagged_regions.append(replace(region, language=tag))
    return tagged_regions


def detect_script(text: str) -> str:
    """Return the script of most letters, as the first word of their Unicode names ("LATIN"), or "" for no letters."""
    letter_counts: Counter[str] = Counter()
    for character, count in Counter(text).items():
        if character.isalpha():
            letter_counts[_get_letter_script(character)] += count
    return max(letter_counts, key=letter_counts.__getitem__, default="")


def detect_language(text: str, script: str, page_tag: str = "") -> str:
    """Return the BCP 47 tag of `text`, or "" if it is inconclusive.

    Stop words vote. The winner needs a clear lead over the page's language, `page_tag`, or else over the runner-up.
    """
    if script != LATIN_SCRIPT:
        return TAG_BY_SCRIPT.get(script, "")
    votes: dict[str, float] = dict.fromkeys(STOP_WORDS_BY_TAG, 0)
    words = WORD_PATTERN.findall(text.lower().replace("ſ", "s"))
    for word, count in Counter(words).items():
        tags = TAGS_BY_STOP_WORD.get(word, ())
        for tag in tags:
            # A word counts for less if several languages share it, or if it is a single letter.
            votes[tag] += count / len(tags) ** 0.5 * min(1, len(word) / 2)
    best_tag, second_tag = sorted(votes, key=votes.__getitem__, reverse=True)[:2]
    page_primary_tag = _get_primary_subtag(page_tag)
    votes_to_beat = votes.get(page_primary_tag, votes[second_tag])
    min_votes = max(len(words) / MAX_WORDS_PER_VOTE, MIN_VOTE_LEAD + votes_to_beat)
    if best_tag != page_primary_tag and votes[best_tag] < min_votes:
        return ""
    if best_tag == "de" and _is_blackletter(text, page_tag):
        return BLACKLETTER_GERMAN_TAG
    return best_tag


def _detect_page_language(text: str, script: str, requested_tags: Sequence[str]) -> _PageLanguage:
    is_latin = script == LATIN_SCRIPT
    matching_tags = [tag for tag in requested_tags if (_get_primary_subtag(tag) in STOP_WORDS_BY_TAG) == is_latin]
    # A Latin-script language with no stop word list would be mistaken for one that has a list.
    if is_latin and len(requested_tags) == 1 and not matching_tags and requested_tags[0] not in TAG_BY_SCRIPT.values():
        return _PageLanguage(requested_tags[0], is_forced=True)
    fallback_tag = matching_tags[0] if matching_tags else ""
    return _PageLanguage(detect_language(text, script) or fallback_tag, is_forced=False)


def _is_blackletter(german_text: str, page_tag: str) -> bool:
    """Blackletter has a long s at the start of a syllable, where roman type has a round s."""
    long_s_count = german_text.count("ſ")
    round_s_count = len(SYLLABLE_INITIAL_ROUND_S_PATTERN.findall(german_text))
    if page_tag == BLACKLETTER_GERMAN_TAG:
        return round_s_count - long_s_count < MIN_ROUND_S_LEAD
    return long_s_count > round_s_count


def _get_primary_subtag(tag: str) -> str:
    return tag.split("-")[0]


@cache
def _get_letter_script(letter: str) -> str:
    return unicodedata.name(letter, " ").split(" ")[0]
