"""Trackers on a serial port."""
