"""Functions from eye features to gaze: one kind per module, each stored as plain data."""
