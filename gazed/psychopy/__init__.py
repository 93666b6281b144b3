"""gazed as a PsychoPy eye tracker. It needs only what PsychoPy has, and runs on Python 3.10."""
