"""Training of line recognizers that are stored in Tesseract's `.traineddata` format."""
