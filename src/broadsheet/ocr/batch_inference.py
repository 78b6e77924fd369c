"""Run a recognition network on line images, in batches of similar width."""

from collections.abc import Iterator, Sequence

import numpy as np

from broadsheet.geometry import Array
from broadsheet.ocr.graph_cache import open_network_session
from broadsheet.ocr.traineddata.reader import TrainedData

MAX_BATCH_COLUMNS_BY_DEVICE = {"cpu": 6000, "cuda": 60_000}
"""The total width of a batch, in pixels. On a CPU, a batch must fit in the processor's cache."""
# An image in a batch is at most this ratio times the width of the narrowest, plus this slack.
MAX_BATCH_WIDTH_RATIO = 1.25
BATCH_WIDTH_SLACK_PIXELS = 50
MIN_CONTRAST_GRAY_LEVELS = 30


class NetworkRunner:
    """A model's inference session. Line images are uint8, shape (the network's line height, width)."""

    def __init__(self, traineddata: TrainedData, cache_graph: bool = True, device: str = "cpu") -> None:
        self._stride = traineddata.network.stride
        self._session = open_network_session(traineddata, cache_graph, device)
        self._max_batch_columns = MAX_BATCH_COLUMNS_BY_DEVICE[device]

    def make_batches(self, images: Sequence[Array]) -> Iterator[list[int]]:
        """Yield lists of indices into `images`, grouped by width so that a batch needs little padding."""
        widths = [image.shape[1] for image in images]
        batch: list[int] = []
        for index in sorted(range(len(widths)), key=widths.__getitem__):
            if batch:
                is_full = widths[index] * len(batch) > self._max_batch_columns
                is_too_wide = widths[index] > MAX_BATCH_WIDTH_RATIO * widths[batch[0]] + BATCH_WIDTH_SLACK_PIXELS
                if is_full or is_too_wide:
                    yield batch
                    batch = []
            batch.append(index)
        if batch:
            yield batch

    def run_batch(self, images: Sequence[Array]) -> list[Array]:
        """Return the output probabilities of each image, shape (steps, codes)."""
        step_counts = [-(-image.shape[1] // self._stride) for image in images]
        widths = np.array(step_counts, np.int64) * self._stride
        batch = np.ones((len(images), 1, len(images[0]), max(step_counts) * self._stride), np.float32)
        for padded_image, image in zip(batch, images, strict=True):
            padded_image[0, :, : image.shape[1]] = normalize_line_image(image)
        outputs = self._session.run(None, {"lines": batch, "widths": widths})[0]
        return [probabilities[:step_count] for probabilities, step_count in zip(outputs, step_counts, strict=True)]


def normalize_line_image(image: Array) -> Array:
    """Return the uint8 `image` as float32, with the foreground at -1 and the background at 1."""
    black_level, white_level = _estimate_gray_levels(image)
    intensity: Array = (image.astype(np.float32) - black_level) / (white_level - black_level)
    return 2 * intensity.clip(0, 1) - 1


def _estimate_gray_levels(image: Array) -> tuple[float, float]:
    """Return the black and white levels as in training: quartiles of the middle row's local minima and maxima."""
    row = image[len(image) // 2]
    left = row[:-2]
    center = row[1:-1]
    right = row[2:]
    minima = np.sort(center[(center < left) & (center <= right)])
    maxima = np.sort(center[(center > left) & (center >= right)])
    black_level = float(minima[len(minima) // 4]) if len(minima) else 0.0
    white_level = float(maxima[3 * len(maxima) // 4]) if len(maxima) else 255.0
    return min(black_level, white_level - MIN_CONTRAST_GRAY_LEVELS), white_level
