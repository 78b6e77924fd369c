"""The layout detector that takes regions, zones and separators from YOLO models."""
