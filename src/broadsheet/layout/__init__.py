"""Layout detection: the lines, regions, separators and zones of a normalized page."""
