"""Synthesize labeled pages by image-to-image translation (pix2pix) of semantic masks."""
