"""ALTO XML: read a file, write a page, or rewrite the order in an existing file."""
