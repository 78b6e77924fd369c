"""METS, which describes an issue and points into the ALTO or PAGE files of its pages."""
