"""Training of the layout, reading-order and recognition models, and the labeled data that it uses."""
