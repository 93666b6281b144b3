"""Clocks, filters and eye events. Pure: samples and times in, results out."""
