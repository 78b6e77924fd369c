"""Text recognition with LSTM models in Tesseract's format, and detection of scripts and languages."""
