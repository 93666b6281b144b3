"""Gazepoint's Open Gaze protocol, served by a client of the daemon."""
