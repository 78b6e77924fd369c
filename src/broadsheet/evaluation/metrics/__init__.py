"""Metrics of reading order, articles, text and detection. The metric names are output keys of `evaluate`."""
