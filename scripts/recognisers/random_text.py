"""Generate sentences of random words, with the names, numbers and punctuation that are too rare in running text."""

WORDS_PER_SENTENCE = 12
# These are cumulative probabilities. The remaining words are used unchanged.
NUMBER_THRESHOLD = 0.14
INITIAL_THRESHOLD = 0.2
CAPITALIZED_THRESHOLD = 0.42

# A template that is listed twice is sampled twice as often.
COMMON_TEMPLATES = [
    *["{}"] * 50,
    *["{},"] * 4,
    *["{}."] * 3,
    *["{};", "{}:", "({})", "{}?", "{}!", "{} —", "{}—{}", "{}-{}", "{} . . . .", "{}...... {}"],
]
PUNCTUATION_TEMPLATES_BY_MODEL = {
    "armenian": ["{}։", "{}։", "{}՝", "«{}»", "«{}»", "{}...", "{}։—", "“{}”", '"{}"', "[{}]", "*{}"],
    "latin": [
        "“{}", "{}”", "“{},”", "‘{}’", '"{}"', "«{}»", "« {} »", "„{}“", "{}’s", "{}'s", "[{}]", "{}...", "{} &", "*{}",
    ],
    "blackletter": [
        "„{}", "{}“", "„{}“", "„{}“,", "«{}»", "»{}«", "{}'s", "[{}]", "{}...", "{} &", "{}*)", "† {}", "{}?“",
    ],
}  # fmt: skip
NUMBER_TEMPLATES_BY_MODEL = {
    "armenian": ["{}ին", "{}րդ", "{}-ին", "{}-րդ", "{}%", "{})", "{}ի"],
    "latin": [
        "${}", "${}.00", "£{}", "{}¢", "{}c", "{}th", "{}d.", "{}%", "{}°", "§ {}", "{}½", "{}¼", "{}¾", "{} fr.",
    ],
    "blackletter": [
        "{}.", "{}.", "{} Fr.", "{} Mk.", "{}%", "§ {}", "{}½", "{}¼", "{}¾", "{}.—", "{}ſten", "{}°", "= {}",
    ],
}  # fmt: skip


def generate_sentences(model_name, words, initials, sentence_count, rng):
    """Return sentences in the style of the model `model_name`. `initials` are the capitals to abbreviate names with."""
    words = sorted(words)
    templates = COMMON_TEMPLATES + PUNCTUATION_TEMPLATES_BY_MODEL[model_name]

    def draw_word():
        roll = rng.random()
        if roll < NUMBER_THRESHOLD:
            return draw_number(model_name, rng)
        if roll < INITIAL_THRESHOLD:
            return rng.choice(initials) + "."
        word = min(rng.sample(words, 2), key=len)
        return word[0].upper() + word[1:] if roll < CAPITALIZED_THRESHOLD else word

    def draw_sentence():
        return " ".join(rng.choice(templates).format(draw_word(), draw_word()) for _ in range(WORDS_PER_SENTENCE))

    return [draw_sentence() for _ in range(sentence_count)]


def draw_number(model_name, rng):
    """Return an integer, a year, a number of two parts such as 12.05, or a number with a unit."""
    first_part = rng.randint(1, 99)
    separator = rng.choice(".,-/")
    second_part = str(rng.randint(0, 999)).zfill(rng.randint(2, 3))
    compound = f"{first_part}{separator}{second_part}"
    quantity = rng.choice(NUMBER_TEMPLATES_BY_MODEL[model_name]).format(rng.randint(1, 99))
    return str(rng.choice([rng.randint(1, 99), rng.randint(1780, 2020), rng.randint(100, 9999), compound, quantity]))


def sample_up_to(items, count, rng):
    return rng.sample(items, min(count, len(items)))
