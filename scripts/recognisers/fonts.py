"""Collect the fonts that the bundled recognizers are trained on: fonts.py OUT DIRECTORY...

The directories are searched for the packages that scripts/recognisers/README.md lists. Requires fontTools.
"""

import shutil
import sys
from pathlib import Path

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.t2CharStringPen import T2CharStringPen
from fontTools.t1Lib import T1Font
from fontTools.ttLib import TTFont

# A font that is listed twice is sampled twice as often.
FONT_NAMES_BY_MODEL = {
    "armenian": """artmr10 artmi10 artmsl10 artmb10 artmbi10 artmbs10 arssr10 arsssl10 arssb10 arssbs10 damase
        FreeSerif FreeSerifBold FreeSerifItalic FreeSerifBoldItalic FreeSans FreeSansBold FreeSansOblique FreeMono
        DejaVuSerif DejaVuSerif-Bold DejaVuSerifCondensed-Italic DejaVuSerif-BoldItalic DejaVuSans DejaVuSansMono
        DejaVuSansCondensed-Bold NotoSerifArmenian-Regular NotoSerifArmenian-Bold NotoSerifArmenian-CondensedLight
        NotoSerifArmenian-ExtraCondensedBlack NotoSansArmenian-Regular NotoSansArmenian-Black
        NotoSansArmenian-ExtraCondensedBold""",
    "latin": """OldStandard-Regular OldStandard-Regular OldStandard-Bold OldStandard-Italic OldStandard-BoldItalic
        TheanoDidot-Regular TheanoModern-Regular TheanoModern-Regular TheanoModern-Bold TheanoOldStyle-Regular
        C059-Roman C059-Roman C059-Bold C059-Italic NimbusRoman-Regular NimbusRoman-Bold NimbusRoman-Italic P052-Roman
        URWBookman-Light URWBookman-Demi URWGothic-Demi NimbusSans-Regular NimbusSans-Bold NimbusSansNarrow-Bold
        NimbusMonoPS-Bold Z003-MediumItalic cmunrm cmunti cmunbx cmunci cmunssdc LibreBodoni-Regular LibreBodoni-Bold
        LibreBodoni-Italic LibreCaslonText-Regular LibreCaslonText-Italic LibreFranklin-Regular LibreFranklin-Black
        LibreFranklin-BoldItalic PlayfairDisplay-Black IMFeENrm28P IMFeENit28P Arvo-Bold XCharter-Roman
        Erewhon-Regular DejaVuSerif DejaVuSans FreeSerif YanoneKaffeesatz-Bold lobster
        abril-fatface-latin-400-normal alfa-slab-one-latin-400-normal anton-latin-400-normal besley-latin-400-normal
        besley-latin-700-normal league-gothic-latin-400-normal special-elite-latin-400-normal
        UnifrakturCook_700Bold ygoth""",
    "blackletter": """UnifrakturMaguntia_400Regular UnifrakturMaguntia_400Regular UnifrakturMaguntia_400Regular
        UnifrakturMaguntia_400Regular UnifrakturMaguntia_400Regular yfrak yfrak yfrak yfrak yfrak yswab yswab ygoth
        UnifrakturCook_700Bold UnifrakturCook_700Bold Blankenburg_UNZ1A OldStandard-Regular OldStandard-Bold
        TheanoModern-Regular C059-Roman LibreBodoni-Bold OldStandard-Italic NimbusSans-Bold""",
}
ARMTEX_LETTER_NAMES = """ayb ben gim da yech za e at to zhe ini lyun khe tsa ken ho dza ghat tche men hi nu sha vo cha
    pe je ra se vev tyun re tso vyun pyur ke o fe"""
ARMTEX_SYMBOLS = "և՜’(),-.։«»՞՝՛—0123456789"
ARMTEX_SYMBOL_NAMES = """armew armexclam armapostrophe armparenleft armparenright armcomma armendash armdot armfullstop
    armquotleft armquotright armquestion armsep armaccent emdash zero one two three four five six seven eight nine"""
ARMTEX_GLYPH_NAMES_BY_CODE_POINT = {
    **{code_point: f"Arm{name}" for code_point, name in enumerate(ARMTEX_LETTER_NAMES.split(), ord("Ա"))},
    **{code_point: f"arm{name}" for code_point, name in enumerate(ARMTEX_LETTER_NAMES.split(), ord("ա"))},
    **dict(zip(map(ord, ARMTEX_SYMBOLS), ARMTEX_SYMBOL_NAMES.split(), strict=True)),
}
UNITS_PER_EM = 1000


def convert_armtex(source, target):
    """Convert an ArmTeX Type 1 font, which has no Unicode mapping, to OpenType."""
    glyphs = T1Font(source).getGlyphSet()
    outlines = {}
    horizontal_metrics = {}
    for name in [".notdef", *ARMTEX_GLYPH_NAMES_BY_CODE_POINT.values()]:
        pen = T2CharStringPen(None, glyphs)
        glyphs[name].draw(pen)
        outlines[name] = pen.getCharString()
        horizontal_metrics[name] = (round(glyphs[name].width), 0)
    builder = FontBuilder(UNITS_PER_EM, isTTF=False)
    builder.setupGlyphOrder(list(outlines))
    builder.setupCharacterMap(ARMTEX_GLYPH_NAMES_BY_CODE_POINT)
    builder.setupCFF(source.stem, {}, outlines, {})
    builder.setupHorizontalMetrics(horizontal_metrics)
    builder.setupHorizontalHeader(ascent=800, descent=-250)
    builder.setupNameTable({"familyName": source.stem, "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(target)


def convert_woff(source, target):
    font = TTFont(source)
    font.flavor = None
    font.save(target)


# If a font exists in several formats, the last one here is used.
CONVERTERS_BY_SUFFIX = {".pfb": convert_armtex, ".woff": convert_woff, ".otf": shutil.copy, ".ttf": shutil.copy}


def find_font_files(directories):
    """Return the path of each font under `directories`, by the stem of its file name."""
    paths_by_name = {}
    for suffix in CONVERTERS_BY_SUFFIX:
        for directory in directories:
            paths_by_name |= {path.stem: path for path in directory.rglob(f"*{suffix}") if path.is_file()}
    return paths_by_name


def main(output_directory, *font_directories):
    paths_by_name = find_font_files(font_directories)
    for model_name, font_names in FONT_NAMES_BY_MODEL.items():
        model_directory = output_directory / model_name
        model_directory.mkdir(parents=True, exist_ok=True)
        for index, font_name in enumerate(font_names.split()):
            source = paths_by_name[font_name]
            convert_font = CONVERTERS_BY_SUFFIX[source.suffix]
            convert_font(source, model_directory / f"{index:02}-{font_name}.otf")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
