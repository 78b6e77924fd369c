"""Load the openly licensed fonts and the sample text of each script (writing system) that pages are typeset in."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from random import Random
from typing import NamedTuple

from broadsheet.errors import InputError, MissingDependencyError
from broadsheet.model import Direction
from broadsheet.train.texts import choose_font_script, read_text_passages

logger = logging.getLogger(__name__)

FONT_DIRECTORIES = (
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "~/.local/share/fonts",
    "/Library/Fonts",
    "~/Library/Fonts",
    "C:/Windows/Fonts",
)
DEBIAN_FONT_PACKAGES = (
    "fonts-dejavu fonts-freefont-ttf fonts-noto-core fonts-urw-base35 fonts-oldstandard fonts-blankenburg "
    "fonts-gamaliel fonts-sil-ezra fonts-yanone-kaffeesatz fonts-lobster fonts-breip fonts-kristi"
)


class _ScriptSpec(NamedTuple):
    """Fonts are named by the stems of their files, separated by spaces."""

    page_fraction: float
    body_font_names: str
    display_font_names: str


SCRIPT_SPECS = {
    "armenian": _ScriptSpec(
        0.3,
        "FreeSerif FreeSerifItalic NotoSerifArmenian-Regular DejaVuSerif DejaVuSerifCondensed-Italic FreeSans FreeMono",
        "FreeSerifBold FreeSerifBoldItalic NotoSerifArmenian-Bold NotoSansArmenian-Bold DejaVuSerif-Bold "
        "FreeSansBold DejaVuSansCondensed-Bold",
    ),
    "latin": _ScriptSpec(
        0.42,
        "C059-Roman OldStandard-Regular NimbusRoman-Regular P052-Roman URWBookman-Light DejaVuSerif "
        "OldStandard-Italic NimbusSans-Regular",
        "C059-Bold OldStandard-Bold NimbusSansNarrow-Bold NimbusSans-Bold YanoneKaffeesatz-Bold "
        "URWBookman-Demi DejaVuSerif-Bold lobster C059-BdIta Z003-MediumItalic",
    ),
    "blackletter": _ScriptSpec(0.2, "Blankenburg_UNZ1A Gamaliel", "Blankenburg_UNZ1A Gamaliel OldStandard-Bold"),
    "hebrew": _ScriptSpec(
        0.08,
        "NotoSerifHebrew-Regular SILEOT FreeSerif DejaVuSans",
        "NotoSerifHebrew-Bold NotoSansHebrew-Bold DejaVuSans-Bold",
    ),
}
HANDWRITING_FONT_NAMES = "Breip breipfont Kristi Z003-MediumItalic"


@dataclass(frozen=True)
class Script:
    """A script's installed fonts and its text. `page_fraction` is its weight when a page's script is sampled."""

    name: str
    page_fraction: float
    body_fonts: tuple[Path, ...]
    display_fonts: tuple[Path, ...]
    handwriting_fonts: tuple[Path, ...]
    sentences: tuple[str, ...]

    @property
    def direction(self) -> Direction:
        return "rtl" if self.name == "hebrew" else "ltr"

    def generate_words(self, random: Random) -> Iterator[str]:
        """Yield the words of random sentences indefinitely."""
        while True:
            yield from random.choice(self.sentences).split()


def load_scripts(text_paths: Sequence[Path] = ()) -> list[Script]:
    """Return the scripts that have an installed font. One with no text in `text_paths` uses the bundled sentences."""
    font_paths = _index_font_files()
    user_sentences = _read_sentences_by_script(text_paths)

    def find_fonts(names: str) -> tuple[Path, ...]:
        return tuple(font_paths[name] for name in names.split() if name in font_paths)

    scripts = []
    for name, spec in SCRIPT_SPECS.items():
        body_fonts = find_fonts(spec.body_font_names)
        if not body_fonts:
            logger.debug("Skipping the script %s: none of %s is installed.", name, spec.body_font_names)
            continue
        script = Script(
            name,
            spec.page_fraction,
            body_fonts,
            display_fonts=find_fonts(spec.display_font_names) or body_fonts,
            handwriting_fonts=find_fonts(HANDWRITING_FONT_NAMES) or body_fonts,
            sentences=tuple(user_sentences.get(name) or _read_bundled_sentences(name)),
        )
        scripts.append(script)
    if not scripts:
        raise MissingDependencyError(
            f"No fonts to typeset with. On Debian or Ubuntu: apt-get install {DEBIAN_FONT_PACKAGES}"
        )
    return scripts


def _index_font_files() -> dict[str, Path]:
    """Return the path of each installed font file, by its stem."""
    directories = [*os.environ.get("BROADSHEET_FONTS", "").split(os.pathsep), *FONT_DIRECTORIES]
    font_paths = {}
    for directory in filter(None, directories):
        for path in sorted(Path(directory).expanduser().rglob("*.[ot]tf")):
            font_paths[path.stem] = path
    return font_paths


def _read_sentences_by_script(text_paths: Sequence[Path]) -> dict[str, list[str]]:
    sentences: dict[str, list[str]] = {}
    for path in text_paths:
        documents = [(choose_font_script(" ".join(passages)), passages) for passages in read_text_passages(path)]
        if not any(script_name in SCRIPT_SPECS for script_name, _ in documents):
            raise InputError(path, f"contains no text in a supported script: {', '.join(SCRIPT_SPECS)}")
        for script_name, passages in documents:
            sentences.setdefault(script_name, []).extend(passages)
    return sentences


def _read_bundled_sentences(script_name: str) -> list[str]:
    return resources.files(__package__).joinpath(f"texts/{script_name}.txt").read_text("utf-8").splitlines()
