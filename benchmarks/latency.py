"""From a tracker's message leaving to gaze in a subscriber's hand, beside a bare relay.

    python -m benchmarks.latency [serial] [pupil] [lsl] [camera]

The relay runs before and after the daemon, on the same sender, and its two runs are pooled.
The row that sets those two against each other shows how much the machine itself wanders.
"""

import itertools
import shutil
import sys
import tempfile
import threading
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import gazed
from benchmarks import receivers, relays
from benchmarks.crossings import dots, page
from benchmarks.senders import SPAWN, JazzSender, LslSender, PupilSender, process, sender
from gazed.calibration.layouts import layout
from gazed.formats.calibrations import save_calibration
from simulation import worn
from simulation.rig import SCREEN, Daemon, free_port, until
from simulation.standins import free_address

SECONDS = 4
COLUMNS = ("Path", "Median µs", "Floor µs", "Ratio", "p99 µs", "Floor p99 µs")


def delays_us(rows, sent):
    t, received = np.transpose(rows)
    return 1e6 * (received - sent(t))


def floor(sent, relay, *arguments, output=None, crowd=0):
    output = output or free_address()
    receive = receivers.zeromq if "://" in output else receivers.inlet
    with process(relay, output, *arguments), others(output, crowd):
        return delays_us(receive(output, SECONDS), sent)


@contextmanager
def others(address, count):
    if count:
        with process(relays.crowd, address, count):
            receivers.zeromq(address, 1.5)
            yield
    else:
        yield


def row(name, ours, floors):
    (median, p99), (base, base_p99) = (
        np.percentile(d, [50, 99]) for d in (ours, np.hstack(floors))
    )
    figures = (
        f"{median:.0f}",
        f"{base:.0f}",
        f"{median / base:.2f}",
        f"{p99:.0f}",
        f"{base_p99:.0f}",
    )
    print("|", " | ".join([name, *figures]), "|", flush=True)


def gaze(daemon, sent):
    return delays_us(receivers.zeromq(daemon.publish, SECONDS), sent)


def calibrate(daemon, eye, **keys):
    """Then the rig's own client lets go of gaze, so that the receiver is the only subscriber."""
    assert daemon.calibrate(eye.look_at, layout(13), **keys)["accepted"]
    eye.look_at(0.4, 0.6)
    daemon.client.close()
    daemon.client = gazed.Client(daemon.control, topic=None)


@contextmanager
def repeating(action, every_s=0.2):
    stop = threading.Event()

    def repeat():
        while not stop.wait(every_s):
            action()

    (thread := threading.Thread(target=repeat)).start()
    yield
    stop.set()
    thread.join()


@contextmanager
def console_page(address):
    from playwright.sync_api import sync_playwright

    quiet = ["background-networking", "component-update", "sync", "quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[f"--disable-{each}" for each in quiet]
        )
        (tab := browser.new_page()).goto(f"http://{address}")
        tab.wait_for_timeout(3000)
        yield
        browser.close()


def doors(daemon, eye):
    """Each way to receive, while nothing else goes on."""
    servers = {name: daemon.sections[name]["address"] for name in ("console", "opengaze")}
    for name, receive, address in [
        ("ZeroMQ", receivers.zeromq, daemon.publish),
        ("`gazed.Client`", receivers.client, daemon.control),
        ("`gazed.AsyncClient`", receivers.async_client, daemon.control),
        ("WebSocket", receivers.websocket, servers["console"]),
        ("Open Gaze", receivers.open_gaze, servers["opengaze"]),
    ]:
        yield f"Serial to {name}", delays_us(receive(address, SECONDS), eye.sent)


def loads(daemon, eye):
    """To ZeroMQ, while the daemon is busy."""
    tracker, measure = daemon.client, partial(gaze, daemon, eye.sent)
    places, first = itertools.cycle(layout(13)), tracker.status()["mapper"]

    def disturb():
        tracker.use(id=first)
        tracker.anchor(0.4, 0.6, tracker.now() - 0.2, tracker.now() - 0.01)
        tracker.request("reload")

    def glance():
        eye.look_at(*next(places))

    with repeating(disturb):
        yield "With 5 swaps, anchors and reloads a second", measure()
    if shutil.which("chromium"):
        with console_page(daemon.sections["console"]["address"]):
            yield "With the console open in Chromium", measure()
    tracker.trial(1, dots(layout(13)))
    with repeating(glance, 0.3):
        yield "While it learns from anchor areas", measure()
    tracker.trial(2, page(1000))
    with repeating(glance, 0.02):
        crossings = receivers.zeromq(daemon.publish, SECONDS, "event.area ")
    yield "`event.area`, among 1,000 areas", delays_us(crossings, eye.sent)
    tracker.record()
    calibrate(daemon, eye, mapper="symbolic")
    searching = measure()
    assert daemon.client.status()["search"], "the search ended too soon"
    yield "While it records and searches, with 1,000 areas", searching


def serial(folder):
    port = folder / "jazz"
    servers = {name: {"address": f"127.0.0.1:{free_port()}"} for name in ("console", "opengaze")}
    with sender(JazzSender, port) as eye:
        until(port.exists)
        bare = partial(floor, eye.sent, relays.serial, eye, port)
        before, source = bare(), {"device": "jazz-novo", "port": port}
        with Daemon(folder, source, lsl={"outlets": True}, **servers) as daemon:
            calibrate(daemon, eye)
            ours = dict(doors(daemon, eye))
            to_lsl = delays_us(receivers.inlet("gazed.fast", SECONDS), eye.sent)
            with others(daemon.publish, 19):
                crowded = gaze(daemon, eye.sent)
            ours |= dict(loads(daemon, eye))
            assert not daemon.client.status()["source"]["losses"]
        row("The relay, against its earlier run", after := bare(), [before])
        for name, delays in ours.items():
            row(name, delays, [before, after])
        row("With 20 subscribers", crowded, [bare(crowd=19)])
        row("Serial to LSL", to_lsl, [bare(output="relay")])


def _compare(name, folder, source, eye, relay, *arguments, **sections):
    floors = [floor(eye.sent, relay, *arguments)]
    with Daemon(folder, source, **sections) as daemon:
        calibrate(daemon, eye)
        ours = gaze(daemon, eye.sent)
    row(name, ours, [*floors, floor(eye.sent, relay, *arguments)])


def pupil(folder):
    address, lens = free_address(), worn.LENSES["wide"]
    source = {"device": "pupil-core", "address": address, "rate_hz": 200}
    jpeg = cv2.imencode(".jpg", worn.render(worn.view(back=600), lens))[1].tobytes()
    world = {"format": "jpeg", "width": 1280, "height": 720}, jpeg
    tags = {"scene": asdict(lens) | {"pupil": address}, "screen": {"tags": worn.TAGS}}
    for name, eyes, frame, sections in [
        ("one eye", 1, None, {}),
        ("two eyes", 2, None, {}),
        ("two eyes and tags", 2, world, tags),
    ]:
        with sender(PupilSender, address, eyes, frame) as eye:
            name = f"Pupil to ZeroMQ, {name}"
            _compare(name, folder, source, eye, relays.pupil, address, **sections)


def stream(folder):
    source = {"device": "lsl", "stream": "tracker", "channels": ["x", "y"], "rate_hz": 500}
    with sender(LslSender, "tracker") as eye:
        _compare("LSL to ZeroMQ", folder, source, eye, relays.stream, "tracker")


def camera(folder):
    """A frame's time is when it was due, so decoding is not counted. Detection is taken off."""
    video, fourcc = folder / "eye.avi", cv2.VideoWriter.fourcc(*"MJPG")
    writer = cv2.VideoWriter(str(video), fourcc, 200, (192, 192), False)
    for n in range(200 * (SECONDS + 8)):
        image = cv2.circle(np.full((192, 192), 150, np.uint8), (80 + n // 60, 96), 20, 20, -1)
        writer.write(cv2.GaussianBlur(image, (5, 5), 0))
    writer.release()
    target = np.repeat(layout(13), 10, axis=0)
    fit = gazed.calibrate(np.arange(130) / 20, 192 * target, target, screen=gazed.Screen(**SCREEN))
    (folder / "state/calibrations").mkdir(parents=True)
    save_calibration(folder / "state/calibrations/drawn.json", fit.to_dict())
    detection_s = SPAWN.RawValue("d", 3e-4)
    floors = [floor(np.asarray, relays.camera, video, detection_s)]
    with Daemon(folder, {"device": "webcam", "file": video, "rate_hz": 200}) as daemon:
        daemon.client.use(id="drawn")
        daemon.client.close()
        ours = gaze(daemon, np.asarray)
    floors.append(floor(np.asarray, relays.camera, video, detection_s))
    detection_us = 1e6 * detection_s.value
    row("Camera to ZeroMQ, less detection", ours - detection_us, [f - detection_us for f in floors])


def main(names=()):
    print("|", " | ".join(COLUMNS), "|\n|---" + "|--:" * (len(COLUMNS) - 1) + "|")
    for name, part in {"serial": serial, "pupil": pupil, "lsl": stream, "camera": camera}.items():
        if not names or name in names:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
