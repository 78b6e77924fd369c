"""Recognize cropped line images with one model: run its network, then decode the output."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from broadsheet.geometry import Array
from broadsheet.ocr.batch_inference import NetworkRunner
from broadsheet.ocr.lexicon_decoder import LexiconDecoder, LineHypothesis
from broadsheet.ocr.traineddata.reader import TrainedData


class LineRecognizer:
    def __init__(
        self, traineddata: TrainedData, threads: int = 1, cache_graph: bool = True, device: str = "cpu"
    ) -> None:
        self._runner = NetworkRunner(traineddata, cache_graph, device)
        self._decoder = LexiconDecoder(traineddata)
        self._threads = threads

    def recognize_images(self, images: Sequence[Array]) -> list[LineHypothesis]:
        """Return each image's tokens, with x in output steps. Images are uint8, shape (the model's height, width)."""

        def run_batch(batch: list[int]) -> list[Array]:
            return self._runner.run_batch([images[index] for index in batch])

        batches = list(self._runner.make_batches(images))
        hypothesis_by_index = {}
        for batch, outputs in zip(batches, map_in_threads(run_batch, batches, self._threads), strict=True):
            for index, probabilities in zip(batch, outputs, strict=True):
                hypothesis_by_index[index] = self._decoder.decode_line(probabilities)
        return [hypothesis_by_index[index] for index in range(len(images))]


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Yield the results in the order of `items`. With one thread, `function` runs in the caller's thread."""
    if threads <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(function, items)
