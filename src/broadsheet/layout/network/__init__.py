"""The default layout detector, which decodes the output of the segmentation network."""
