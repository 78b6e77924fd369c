"""Parse and validate the `.traineddata` files of Tesseract."""
