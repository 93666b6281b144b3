"""Calibration on a moving target: smooth pursuit, and the vestibulo-ocular reflex."""

from gazed.calibration.pursuit.preparation import Pursuit, prepare, smoothed

__all__ = ["Pursuit", "prepare", "smoothed"]
