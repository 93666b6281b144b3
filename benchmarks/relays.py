"""The floors: the least that a Python program can do to get each source to a subscriber."""

import os
import select
import time

import msgpack
import zmq

from gazed import lsl


def _publisher(address):
    out = zmq.Context().socket(zmq.PUB)
    out.bind(address)
    return lambda t, x: out.send(b"gaze.fast " + msgpack.packb({"t": t, "x": x}))


def _outlet(name):
    pylsl = lsl.load()
    outlet = pylsl.StreamOutlet(pylsl.StreamInfo(name, "Gaze", 1, 0, "double64", name))
    return lambda t, x: outlet.push_sample([x], t)


def serial(output, shared, port):
    send = _publisher(output) if "://" in output else _outlet(output)
    device, pending, log = os.open(port, os.O_RDONLY | os.O_NOCTTY), b"", shared.log
    while select.select([device], [], []):
        pending += os.read(device, 65536)
        while (start := pending.find(b"\0\0\0")) >= 0 and len(pending) >= start + 56:
            t = log[2 * int.from_bytes(pending[start + 26 : start + 28])]
            for at in (start + 4, start + 32):
                send(t, int.from_bytes(pending[at : at + 2]) & 4095)
            pending = pending[start + 56 :]


def pupil(output, address, clock_s=-5000.0):
    send, context = _publisher(output), zmq.Context()
    remote, data = context.socket(zmq.REQ), context.socket(zmq.SUB)
    remote.connect(address)
    remote.send(b"SUB_PORT")
    data.connect(f"tcp://127.0.0.1:{remote.recv_string()}")
    data.subscribe("pupil.")
    while data.recv():
        datum = msgpack.unpackb(data.recv())
        send(datum["timestamp"] - clock_s, datum["norm_pos"][0])


def stream(output, name):
    send, pylsl = _publisher(output), lsl.load()
    inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", name)[0])
    while True:
        row, t = inlet.pull_sample()
        send(t, row[1])


def camera(output, video, detection_s):
    """Also leaves the detector's running median time in `detection_s`."""
    from gazed import PupilDetector
    from gazed.sources.camera.capture import open_video

    send, detect = _publisher(output), PupilDetector()
    for t, image, _ in open_video(video, "gray"):
        started = time.perf_counter()
        found = detect(image)
        detect.glints(image)
        took_s = time.perf_counter() - started
        send(t, found and found.x)
        detection_s.value *= 1.01 if took_s > detection_s.value else 0.99


def crowd(address, count):
    """Subscribers that read and discard."""
    poller = zmq.Poller()
    for _ in range(count):
        line = zmq.Context.instance().socket(zmq.SUB)
        line.subscribe("gaze.fast ")
        line.connect(address)
        poller.register(line, zmq.POLLIN)
    while True:
        # In batches, since twenty real subscribers would not share this machine's cores.
        time.sleep(0.1)
        while ready := poller.poll(0):
            for line, _ in ready:
                line.recv()
