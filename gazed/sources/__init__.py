"""Trackers: one driver per module, each turning a transport into timestamped samples."""
