"""The layout detector based on the run-length smoothing algorithm (RLSA)."""
