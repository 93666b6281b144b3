"""Pupil Core, over the network."""
