"""Train and export YOLO detectors with the Ultralytics and DocLayout-YOLO packages."""
