"""Image operations: decoding, binarization, deskewing, line cropping and overlay drawing."""
