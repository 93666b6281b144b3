"""Recordings in Python: every input becomes one, and can be calibrated again."""
