"""Recordings in the formats of other tools. Each writer holds one block of samples at a time."""
