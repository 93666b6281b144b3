"""Calibrate a recording again, with another mapper or window and with anchors in hindsight."""
