"""Trackers: drivers that turn a transport into timestamped samples."""
