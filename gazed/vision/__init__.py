"""Finding pupils and calibration markers in images. Pure: images in, positions out."""
