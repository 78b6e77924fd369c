"""An SQLite index of an output directory: its articles for search, and its flags for the review queue."""
