"""Find the input files, name their pages, read their metadata and group them into issues."""
