"""Write training lines for the script classifier: script_lines.py OUT MATERIALS DIRECTORY...

MATERIALS is the output of fonts.py and texts.py. The directories hold further fonts, and Tesseract's language files.
A line's transcription is a single character, the label of its script.
"""

import sys
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from word_lists import read_model_words

from broadsheet.train.synth.degradation import simulate_printing, simulate_scanning
from broadsheet.train.synth.font import Font

LINES_PER_SCRIPT = 700
BUNDLED_MODELS_BY_LABEL = {"ñ": "latin", "ſ": "blackletter", "ﬓ": "armenian"}
# The language file that supplies the words of each other script, and glob patterns for its fonts.
SOURCES_BY_LABEL = {
    "я": ("rus", "OldStandard-* C059-* FreeSerif* NotoSerif-Bold NimbusSans-* DejaVuSerif P052-Roman"),
    "α": ("ell", "GFSDidot* GFSPorson OldStandard-* FreeSerif* NotoSans-Bold DejaVuSerif"),
    "א": ("heb", "FrankRuehlCLM-* DavidCLM-* HadasimCLM-* KeterYG-* MiriamCLM-* SILEOT Noto*Hebrew-Bold FreeSerif"),
    "ع": ("ara", "Amiri-* NotoNaskhArabic-* NotoSansArabic-Regular NotoKufiArabic-Regular FreeSerif DejaVuSans"),
    "ა": ("kat", "Noto*Georgian-Regular Noto*Georgian-Bold BPG_Serif* BPG_Nateli_GPL* BPG_Glaho* BPG_Excelsior_GPL*"),
    "አ": ("amh", "AbyssinicaSIL-Regular Noto*Ethiopic-Regular Noto*Ethiopic-Bold FreeSerif"),
    "अ": ("hin", "Lohit-Devanagari Noto*Devanagari-Regular Noto*Devanagari-Bold FreeSerif"),
    "অ": ("ben", "Lohit-Bengali Noto*Bengali-Regular Noto*Bengali-Bold FreeSerif"),
    "அ": ("tam", "Lohit-Tamil Noto*Tamil-Regular Noto*Tamil-Bold NotoSerifTamilSlanted-Regular"),
    "ก": ("tha", "Norasi* Garuda* NotoSerifThai-Regular NotoSansThai-Bold"),
    "字": ("chi_tra", "Noto*CJK-* uming wqy-microhei"),
    "あ": ("jpn", "Noto*CJK-* ipam wqy-microhei"),
    "가": ("kor", "Noto*CJK-* NanumMyeongjo* NanumGothic wqy-microhei"),
}
UPSIDE_DOWN_LABEL = "↓"
OVERSAMPLED_LABELS = "ñя"
UNSPACED_LABELS = "ก字あ"
FULL_WIDTH_LABELS = "字あ가"
CASED_LABELS = "ñﬓяα"
BLACKLETTER_FONT_MARKERS = ("frak", "-y", "Blanken")
# One line in each interval is varied in this way.
SPACED_INTERVAL_LINES = 5
UPSIDE_DOWN_INTERVAL_LINES = 8
UPPERCASE_INTERVAL_LINES = 12


def find_files(directories, pattern):
    return sorted(path for directory in directories for path in directory.rglob(pattern) if path.is_file())


def is_blackletter_font(path):
    return any(marker in path.name for marker in BLACKLETTER_FONT_MARKERS)


def load_bundled_script(model_name, materials_directory):
    """Return the words and the font paths. A model's fonts include both roman and blackletter, so they are filtered."""
    words = (materials_directory / f"{model_name}.txt").read_text("utf-8").split()
    font_paths = sorted((materials_directory / model_name).iterdir())
    is_blackletter = model_name == "blackletter"
    return words, [path for path in font_paths if is_blackletter_font(path) == is_blackletter]


def load_other_script(language_code, font_patterns, directories):
    """Return the words and the font paths."""
    model_words = read_model_words(find_files(directories, f"{language_code}.traineddata")[0])
    words = [word for word in model_words if not any(map(str.isascii, word)) and not word.isupper()]
    font_paths = [path for pattern in font_patterns.split() for path in find_files(directories, f"{pattern}.[ot]t[fc]")]
    return words, font_paths


def generate_text(label, line_index, words, font_path, rng):
    max_length = 18 if label in FULL_WIDTH_LABELS else 40
    is_spaced = label not in UNSPACED_LABELS or line_index % SPACED_INTERVAL_LINES == 0
    text = ""
    while len(text) < rng.randint(10, max_length):
        text += Font(font_path, 24).filter_printable(min(rng.sample(words, 2), key=len))
        text += rng.choice(["", "", "", "", ","])
        if is_spaced:
            text += " "
    if label in CASED_LABELS and line_index % UPPERCASE_INTERVAL_LINES == 0:
        return text.upper()
    return text


def render_line(text, font_path, rng):
    """Pillow renders the entire text, so that the letters of scripts such as Arabic are shaped."""
    font = ImageFont.truetype(font_path, 40)
    image = Image.new("L", (int(font.getlength(text)) + 40, 110))
    ImageDraw.Draw(image).text((20, 70), text, 255, font, "ls")
    foreground = cv2.resize(np.asarray(image), None, fx=rng.uniform(0.8, 1.2), fy=1)
    return simulate_scanning(simulate_printing(foreground, rng), rng)


def generate_lines(label, words, font_paths):
    """Yield the image and the transcription of each line of the script `label`."""
    rng = Random(label)
    line_count = 2 * LINES_PER_SCRIPT if label in OVERSAMPLED_LABELS else LINES_PER_SCRIPT
    for line_index in range(line_count):
        font_path = rng.choice(font_paths)
        image = render_line(generate_text(label, line_index, words, font_path, rng), font_path, rng)
        if (line_index + 1) % UPSIDE_DOWN_INTERVAL_LINES == 0:
            yield image[::-1, ::-1], UPSIDE_DOWN_LABEL
        else:
            yield image, label


def main(output_directory, materials_directory, *directories):
    output_directory.mkdir(parents=True, exist_ok=True)
    for script_index, label in enumerate([*BUNDLED_MODELS_BY_LABEL, *SOURCES_BY_LABEL]):
        if label in BUNDLED_MODELS_BY_LABEL:
            words, font_paths = load_bundled_script(BUNDLED_MODELS_BY_LABEL[label], materials_directory)
        else:
            words, font_paths = load_other_script(*SOURCES_BY_LABEL[label], directories)
        for line_index, (image, transcription) in enumerate(generate_lines(label, words, font_paths)):
            stem = f"{script_index}-{line_index}"
            cv2.imwrite(str(output_directory / f"{stem}.jpg"), image)
            (output_directory / f"{stem}.gt.txt").write_text(transcription, "utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
