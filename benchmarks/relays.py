"""The floors: the least that a Python program can do to get each source to a subscriber.

Where gazed needs a second process, so does its floor.
"""

import base64
import hashlib
import os
import re
import select
import socket
import struct
import time
from contextlib import closing, suppress

import msgpack
import msgspec
import zmq

from gazed import lsl
from gazed.opengaze.records import LEAST_GAP_S

_PUPIL = struct.Struct("dd")
_WEBSOCKET_GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
"""From RFC 6455."""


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
            for at, later_s in ((start + 4, -0.0005), (start + 32, 0.0005)):
                send(t + later_s, int.from_bytes(pending[at : at + 2]) & 4095)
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
    inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", name)[0], max_chunklen=1)
    while True:
        row, t = inlet.pull_sample()
        send(t, row[1])


def gazepoint(output, port):
    send = _publisher(output)
    line = socket.create_connection(("127.0.0.1", port))
    for group in (b"COUNTER", b"TIME", b"POG_LEFT", b"POG_RIGHT", b"PUPILMM", b"DATA"):
        line.sendall(b'<SET ID="ENABLE_SEND_%b" STATE="1"/>\r\n' % group)
    find_x = re.compile(rb'LPOGX="(.*?)"').search
    for record in line.makefile("rb"):
        send(lsl.now(), float(find_x(record)[1]))


def camera(pipe, video, detection_s):
    """Writes pupils to `pipe`. Also leaves the detector's running median time in `detection_s`."""
    import cv2

    from gazed import PupilDetector
    from gazed.formats.video.decoding import Video

    cv2.setNumThreads(1)
    detect, start = PupilDetector(), lsl.now()
    for position_s, image in Video(video, "gray"):
        time.sleep(max(0, start + position_s - lsl.now()))
        started = time.perf_counter()
        found = detect(image)
        detect.glints(image)
        took_s = time.perf_counter() - started
        os.write(pipe.fileno(), _PUPIL.pack(start + position_s, found.x if found else 0))
        detection_s.value *= 1.01 if took_s > detection_s.value else 0.99
        time.sleep(0.001)  # Decoding the next frame at once would be in this pupil's way.


def from_camera(output, pipe):
    send = _publisher(output)
    while True:
        send(*_PUPIL.unpack(os.read(pipe.fileno(), _PUPIL.size)))


def _gaze(address):
    with zmq.Context.instance().socket(zmq.SUB) as line:
        line.subscribe("gaze.fast ")
        line.connect(address)
        while True:
            yield msgpack.unpackb(line.recv()[len("gaze.fast ") :])


def server(serve, address, listener):
    """Has `serve` pass the gaze of the relay at `address` on, to one client after another."""
    while True:
        client, _ = listener.accept()
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        with client, closing(_gaze(address)) as messages, suppress(ConnectionError):
            serve(messages, client)


def websocket(messages, client):
    key = re.search(rb"Sec-WebSocket-Key: (\S+)", client.recv(4096), re.IGNORECASE)[1]
    client.sendall(
        b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        b"Sec-WebSocket-Accept: %b\r\n\r\n"
        % base64.b64encode(hashlib.sha1(key + _WEBSOCKET_GUID).digest())
    )
    for gaze in messages:
        text = msgspec.json.encode({"topic": "gaze.fast", "data": gaze})
        client.send(b"\x81%c%b" % (len(text), text))


def open_gaze(messages, client):
    """It makes as few records a second as gazed does."""
    last_t = 0.0
    for gaze in messages:
        if gaze["t"] - last_t >= LEAST_GAP_S:
            last_t = gaze["t"]
            client.send(b'<REC TIME="%f" BPOGX="%f" />\r\n' % (last_t, gaze["x"]))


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
