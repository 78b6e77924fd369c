"""Defaults that the command line and the Python functions share."""

LANG = "auto"
LAYOUT = "network"
ENGINE = "lstm"
ORDER = "learned"
DEVICE = "cpu"
FORMATS = "txt,page,json,md,jsonl"
PAGE_TIMEOUT_SECONDS = 600.0
