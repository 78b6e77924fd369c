"""Decode a network's CTC output by prefix beam search, which sums the paths that collapse to the same codes.

These models spread a character over several steps, so best-path decoding drops periods and spaces. A code sequence is a
string with one `chr(code)` per code.
"""

from dataclasses import dataclass

import numpy as np

from broadsheet.geometry import Array

MIN_CODE_PROBABILITY = 0.03
MIN_BOUNDARY_SPACE_PROBABILITY = 0.7
"""A space above this probability splits the line into spans, which are searched independently."""
BEAM_WIDTH = 12
MIN_BEAM_PROBABILITY_RATIO = 0.004
"""When the beam overflows, a state below this fraction of the best state's probability is pruned."""
BLANK = ""

type ScoredCodes = tuple[str, float]
"""A code sequence and its probability."""


@dataclass(frozen=True)
class Span:
    """The steps from `start` up to `end`, between two confident spaces, and their `candidates`, most probable first."""

    start: int
    end: int
    candidates: list[ScoredCodes]


def decode_spans(probabilities: Array, blank_code: int, space_code: int) -> list[Span]:
    """Return the spans whose best candidate is not empty. `probabilities` has shape (steps, codes)."""
    flat_indices = np.flatnonzero(probabilities > MIN_CODE_PROBABILITY)
    steps, codes = np.divmod(flat_indices, probabilities.shape[1])
    code_probabilities = probabilities.take(flat_indices)
    codes_by_step: list[list[ScoredCodes]] = [[] for _ in probabilities]
    for step, code, probability in zip(steps.tolist(), codes.tolist(), code_probabilities.tolist(), strict=True):
        codes_by_step[step].append((BLANK if code == blank_code else chr(code), probability))
    space_steps = np.flatnonzero(probabilities[:, space_code] > MIN_BOUNDARY_SPACE_PROBABILITY).tolist()
    spans = []
    for previous_space, end in zip([-1, *space_steps], [*space_steps, len(codes_by_step)], strict=True):
        start = previous_space + 1
        if end > start:
            candidates = _search_prefixes(codes_by_step[start:end], chr(space_code))
            best_codes, _ = candidates[0]
            if best_codes:
                spans.append(Span(start, end, candidates))
    return spans


def _search_prefixes(codes_by_step: list[list[ScoredCodes]], space: str) -> list[ScoredCodes]:
    """Return the candidates, most probable first. A beam state is a prefix and the last step's code, or `BLANK`."""
    # Starting inside a space lets the end of the gap before the word merge into it.
    beam = {(space, space): 1.0}
    previous_sole_code = None
    for step_codes in codes_by_step:
        if len(step_codes) == 1:
            sole_code = step_codes[0][0]
            if sole_code == previous_sole_code:  # A repeat changes no prefix and no ranking.
                continue
            previous_sole_code = sole_code
        else:
            previous_sole_code = None
        next_beam: dict[tuple[str, str], float] = {}
        for (prefix, last_code), state_probability in beam.items():
            for code, code_probability in step_codes:
                state = (prefix if code == last_code else prefix + code), code
                next_beam[state] = next_beam.get(state, 0.0) + state_probability * code_probability
        if len(next_beam) > BEAM_WIDTH:
            best_states = sorted(next_beam, key=next_beam.__getitem__, reverse=True)[:BEAM_WIDTH]
            threshold = next_beam[best_states[0]] * MIN_BEAM_PROBABILITY_RATIO
            next_beam = {state: next_beam[state] for state in best_states if next_beam[state] >= threshold}
        beam = next_beam or beam
    probability_by_codes: dict[str, float] = {}
    for (prefix, _), state_probability in beam.items():
        codes = space.join(filter(None, prefix.split(space)))
        probability_by_codes[codes] = probability_by_codes.get(codes, 0.0) + state_probability
    return sorted(probability_by_codes.items(), key=lambda candidate: -candidate[1])
