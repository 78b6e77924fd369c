"""Typeset synthetic newspaper pages with exact labels."""
