"""Where samples, gaze and messages go: ZeroMQ, LSL and the recorder."""
