"""Whole sessions before the daemon's real core, in a world that knows where the eye really is.

It speaks to gazed as a tracker and an experiment do, and knows nothing of how the bound is made.
`trackers` turn the eye into a signal, `lab` keeps the truth, `steps` are what can happen,
`stories` draw them at random, and `verdict` holds gazed's gaze against the truth.
"""
