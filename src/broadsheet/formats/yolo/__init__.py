"""YOLO label files and their class lists."""
