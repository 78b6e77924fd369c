"""The sequence of stages: a page from a scan or from a layout file, and an issue from its pages."""
