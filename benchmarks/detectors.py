"""Train the paper's detectors with equal budgets, and set them beside the default layout. Training needs [yolo].

python benchmarks/detectors.py train WORK TRAIN YOLO_LABELS [MODEL...]
python benchmarks/detectors.py score WORK DEV

TRAIN and DEV hold scans with PAGE labels, and YOLO_LABELS has zones and separators for TRAIN. What WORK holds already,
pages or models, is kept.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from helpers import BROADSHEET, format_markdown_table, get_child_cpu_seconds

from broadsheet import load
from broadsheet.evaluation.metrics.detection import score_detection
from broadsheet.formats.yolo.labels import list_labeled_shapes
from broadsheet.layout.yolo.config import YoloConfig
from broadsheet.layout.yolo.detector import UNDETECTED_REGION_CONFIDENCE, YoloBoxDetector
from broadsheet.model.class_aliases import CLASSES_BY_DETECTOR_ROLE
from broadsheet.pipeline.scan_features import detect_layout
from broadsheet.train.bundled_detector import get_bundled_layout_detector
from broadsheet.train.labels import load_labeled_pages

SYNTHETIC_PAGE_COUNT = 280
REGION_STEPS = 1120
AUXILIARY_STEPS = 420
# The architecture, the synthetic pages, what it detects, and its steps.
MODELS = {
    "yolo11": ("yolo11", None, "regions", REGION_STEPS),
    "yolo11-translated": ("yolo11", "translate", "regions", REGION_STEPS),
    "yolo11-typeset": ("yolo11", "typeset", "regions", REGION_STEPS),
    "doclayout-translated": ("doclayout-yolo", "translate", "regions", REGION_STEPS),
    "zones": ("yolo11", None, "zones", AUXILIARY_STEPS),
    "separators": ("yolo11", None, "separators", AUXILIARY_STEPS),
}


def run_command(*arguments):
    """Return the command's standard output and its CPU seconds."""
    command = [*BROADSHEET, *map(str, arguments), "--jobs", "1"]
    start_seconds = get_child_cpu_seconds()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return output, get_child_cpu_seconds() - start_seconds


def train_models(work_directory, pages, yolo_labels, *names):
    for name in names or MODELS:
        arch, method, role, steps = MODELS[str(name)]
        data = [pages] if role == "regions" else [yolo_labels / {"zones": "blocs"}.get(role, role), pages]
        if method and not (work_directory / method).exists():
            layouts = ["--layouts", pages] if method == "translate" else []
            run_command(
                "synth", "--method", method, *layouts, "-n", SYNTHETIC_PAGE_COUNT, "-o", work_directory / method
            )
        if not (work_directory / name / "layout.onnx").exists():
            options = (
                "--arch",
                arch,
                "--detect",
                role,
                "--steps",
                steps,
                "--split",
                "100/0/0",
                "-o",
                work_directory / name,
            )
            _, seconds = run_command("train", "layout", *data, *([work_directory / method] if method else []), *options)
            print(f"{name}: {seconds / 60:.1f} CPU minutes", flush=True)


def score_models(work_directory, dev):
    """AP is of a model's own boxes. The rest is of whole readings, where the line detector fills the gaps."""
    models = {name: path for name in MODELS if (path := work_directory / name / "layout.onnx").exists()}
    regions = {name: path for name, path in models.items() if MODELS[name][2] == "regions"}
    ground_truth = [labeled_page.page for labeled_page in load_labeled_pages([dev])[0]]
    detectors = {"default": get_bundled_layout_detector()} | {
        name: YoloBoxDetector(YoloConfig(path), 1) for name, path in regions.items()
    }
    print(
        format_metrics(
            {name: compute_average_precision(ground_truth, detector) for name, detector in detectors.items()}
        )
    )
    layouts = {"default": "network"} | regions
    if {"yolo11", "zones", "separators"} <= models.keys():
        layouts["all three"] = "yolo:{yolo11},zones={zones},separators={separators}".format_map(models)
    print(format_metrics({name: measure_reading(dev, layout) for name, layout in layouts.items()}))


def compute_average_precision(ground_truth, detector):
    scores = score_detection(
        (list_labeled_shapes(page), list_labeled_shapes(detect_layout(page, detector))) for page in ground_truth
    )
    return {
        f"{name} ({score.ground_truth_count})": score.ap50
        for name, score in scores.items()
        if name in CLASSES_BY_DETECTOR_ROLE["regions"]
    }


def measure_reading(dev, layout):
    with tempfile.TemporaryDirectory() as output_directory:
        _, seconds = run_command(
            "read", dev, "-o", output_directory, "--lang", "hye", "--format", "page,json", "--layout", layout
        )
        metrics = json.loads(run_command("evaluate", dev, "--results", output_directory, "--json")[0])
        pages = load(output_directory).pages
    confidences = [region.confidence for page in pages for region in page.regions for _ in region.lines]
    return {name: metrics[name] for name in ("missed", "breaks", "article_f1", "cer")} | {
        "lines in no box": sum(confidence == UNDETECTED_REGION_CONFIDENCE for confidence in confidences)
        / len(confidences),
        "CPU s a page": seconds / len(pages),
    }


def format_metrics(rows):
    names = list(next(iter(rows.values())))
    cells = [[label, *(f"{row[name]:.3f}" for name in names)] for label, row in rows.items()]
    return format_markdown_table(["", *names], cells) + "\n"


if __name__ == "__main__":
    {"train": train_models, "score": score_models}[sys.argv[1]](*map(Path, sys.argv[2:]))
