"""Decide the initial network, the alphabet, the lexicon and the data splits of a training run."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import starmap

from broadsheet.errors import UsageError
from broadsheet.ocr.traineddata.network import Layer, Network
from broadsheet.ocr.traineddata.reader import TrainedData
from broadsheet.train.ocr.alphabet import Alphabet
from broadsheet.train.ocr.base_model import BaseCandidates, select_base_model
from broadsheet.train.ocr.label_validation import Rejection, validate_transcriptions
from broadsheet.train.ocr.lexicon import build_lexicon_components
from broadsheet.train.ocr.line_extraction import ExtractedLines
from broadsheet.train.ocr.options import OcrTrainingOptions
from broadsheet.train.ocr.samples import LineSample
from broadsheet.train.ocr.synthetic_corpus import SyntheticCorpus
from broadsheet.train.ocr.validation_split import choose_validation_split
from broadsheet.train.ocr.vgsl import VgslSpec, build_network, extend_output_layer

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class TrainingPlan:
    """`root_layer` holds the initial weights, and `lexicon_components` the DAWGs by component number.

    `base_model` is None when training starts from scratch.
    """

    base_model: TrainedData | None
    root_layer: Layer
    alphabet: Alphabet
    lexicon_components: dict[int, bytes]
    transcribed_samples: list[LineSample]
    unlabeled_samples: list[LineSample]
    validation_samples: list[LineSample]
    synthetic_corpus: SyntheticCorpus | None


def build_training_plan(
    extracted_lines: Sequence[ExtractedLines],
    base_candidates: BaseCandidates,
    corpus: SyntheticCorpus | None,
    options: OcrTrainingOptions,
) -> TrainingPlan:
    """Return the plan, and log the new characters, the rejected transcriptions and the line counts."""
    transcribed = [sample for result in extracted_lines for sample in result.transcribed]
    unlabeled = [sample for result in extracted_lines for sample in result.unlabeled]

    texts = _list_texts(transcribed, corpus)
    if isinstance(base_candidates, VgslSpec):
        base_model = None
        alphabet = Alphabet().add_characters(_count_missing_characters(Alphabet(), texts))
        root_layer = build_network(base_candidates, alphabet.code_count, options.seed)
    else:
        base_model = select_base_model(base_candidates, transcribed + unlabeled, options.thread_count)
        alphabet = _adapt_base_alphabet(Alphabet.from_model(base_model), texts, options.extend_alphabet)
        root_layer = extend_output_layer(base_model.network.root, alphabet.code_count)

    network = Network(root_layer, alphabet.blank_code)
    transcribed, rejections = validate_transcriptions(transcribed, network, alphabet, base_model, options.thread_count)
    _log_rejections(extracted_lines, rejections)

    validation = choose_validation_split(transcribed, options.validation_fraction, options.seed)
    validation_samples = set(validation.samples)
    transcribed = [sample for sample in transcribed if sample not in validation_samples]
    unlabeled = [sample for sample in unlabeled if options.self_train and sample.title not in validation.titles]
    if not (transcribed or corpus or (base_model and unlabeled)):
        raise UsageError("There is no training data: specify transcribed lines, scans with a base model, or --text.")
    title_note = f" (all of {', '.join(sorted(validation.titles))})" if validation.titles else ""
    logger.info(
        "Lines: %d transcribed, %d without text, %d for validation%s.",
        len(transcribed),
        len(unlabeled),
        len(validation.samples),
        title_note,
    )

    training_texts = _list_texts(transcribed, corpus)
    return TrainingPlan(
        base_model=base_model,
        root_layer=root_layer,
        alphabet=alphabet,
        lexicon_components=build_lexicon_components(base_model, options.word_list_paths, training_texts, alphabet),
        transcribed_samples=transcribed,
        unlabeled_samples=unlabeled,
        validation_samples=validation.samples,
        synthetic_corpus=corpus,
    )


def _list_texts(samples: Sequence[LineSample], corpus: SyntheticCorpus | None) -> list[str]:
    texts = [sample.text for sample in samples]
    if corpus:
        texts += corpus.sentences
    return texts


def _count_missing_characters(alphabet: Alphabet, texts: Sequence[str]) -> Counter[str]:
    missing_characters = (character for text in texts for character in alphabet.find_missing_characters(text))
    return Counter(character for character in missing_characters if not character.isspace())


def _adapt_base_alphabet(alphabet: Alphabet, texts: Sequence[str], extend: bool) -> Alphabet:
    """Log the characters of `texts` that `alphabet` lacks, and add them if `extend` is true."""
    missing_counts = _count_missing_characters(alphabet, texts)
    if missing_counts:
        outcome = "are added to it" if extend else "are not learned"
        logger.info("Characters outside the base model's alphabet, which %s: %d", outcome, len(missing_counts))
        logger.info("  %s", ", ".join(starmap(_format_character_count, missing_counts.most_common())))
    return alphabet.add_characters(missing_counts) if extend else alphabet


def _format_character_count(character: str, count: int) -> str:
    return f"{character} (U+{ord(character):04X} {unicodedata.name(character, 'unnamed').lower()}) x{count}"


def _log_rejections(extracted_lines: Sequence[ExtractedLines], rejections: Sequence[Rejection]) -> None:
    messages = [message for result in extracted_lines for message in result.rejections]
    messages += [f"{sample.location}: {reason}" for sample, reason in rejections]
    if messages:
        logger.info("Transcriptions that do not fit, and are left out: %d", len(messages))
    for message in messages:
        logger.info("  %s", message)
