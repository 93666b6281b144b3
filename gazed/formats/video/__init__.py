"""Videos, and folders with an image for each frame."""
