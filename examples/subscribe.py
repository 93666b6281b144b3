"""Print gaze, with only pyzmq and msgpack.

python subscribe.py [PUBLISH_ADDRESS]
"""

import sys

import msgpack
import zmq

gaze = zmq.Context().socket(zmq.SUB)
gaze.conflate = True  # keep only the newest sample, however slowly this loop runs
gaze.subscribe("gaze.smooth ")
gaze.connect(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5571")

while gaze.poll(10_000):
    _topic, _, body = gaze.recv().partition(b" ")
    sample = msgpack.unpackb(body)
    print(sample["t"], sample["state"], sample["x"], sample["y"], flush=True)
sys.exit("No gaze for 10 s. Is gazed running, and is this its `publish` address?")
