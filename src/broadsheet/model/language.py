"""List the languages that a region may be tagged with."""

from typing import NamedTuple


class Language(NamedTuple):
    """`code` is the Tesseract code, `tag` the BCP 47 tag, and `name` the name in PAGE XML."""

    code: str
    tag: str
    name: str


_LANGUAGE_TABLE = """
afr af Afrikaans, amh am Amharic, ara ar Arabic, bel be Belarusian, ben bn Bengali, bul bg Bulgarian, cat ca Catalan,
ces cs Czech, chi_sim zh-Hans Chinese, chi_tra zh-Hant Chinese, cym cy Welsh, dan da Danish, deu de German,
deu_latf de-Latf German, ell el Greek, eng en English, est et Estonian, eus eu Basque, fas fa Persian, fin fi Finnish,
fra fr French, frk de-Latf German, gle ga Irish, heb he Hebrew, hin hi Hindi, hrv hr Croatian, hun hu Hungarian,
hye hy Armenian, ind id Indonesian, isl is Icelandic, ita it Italian, jpn ja Japanese, kat ka Georgian, kor ko Korean,
lat la Latin, lav lv Latvian, lit lt Lithuanian, ltz lb Luxembourgish, nld nl Dutch, nor no Norwegian, pol pl Polish,
por pt Portuguese, ron ro Romanian, rus ru Russian, slk sk Slovak, slv sl Slovene, spa es Spanish, sqi sq Albanian,
srp sr Serbian, swe sv Swedish, tam ta Tamil, tha th Thai, tur tr Turkish, ukr uk Ukrainian, urd ur Urdu,
vie vi Vietnamese, yid yi Yiddish
"""
LANGUAGES = tuple(Language(*row.split()) for row in _LANGUAGE_TABLE.split(","))
LANGUAGE_TAG_BY_CODE = {language.code: language.tag for language in LANGUAGES}
LANGUAGE_NAME_BY_TAG = {language.tag: language.name for language in LANGUAGES}
