"""External OCR engines and vision models, which read a page again after the local recognizer."""
