"""Corneal reflections: from a pupil and the bright spots around it to the pair that is mapped.

A movement of the head shifts the pupil and the reflections alike, and a turn of the eye shifts the
reflections only half as far. So the pupil's place among the reflections tells gaze alone.
"""
