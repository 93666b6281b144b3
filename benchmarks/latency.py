"""From a tracker's message leaving to gaze in a subscriber's hand, beside a bare relay.

    python -m benchmarks.latency [PART ...]

The parts are serial, servers, anchors, loads, pupil, lsl, vendors and camera.

The relay runs before and after the daemon, on the same sender, and its two runs are pooled.
The row that sets those two against each other shows how much the machine itself wanders.
CPU time is that of the processes which gaze passes through.
"""

import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import gazed
from benchmarks import experiments, receivers, relays, senders
from benchmarks.crossings import dots, page
from benchmarks.senders import SPAWN, process, sender
from gazed.calibration.layouts import layout
from gazed.formats.calibrations import save_calibration
from simulation import worn
from simulation.rig import OFFLINE, SCREEN, Daemon, free_port, is_served, until
from simulation.standins import free_address

SECONDS = 4
COLUMNS = ("Path", "Median µs", "Floor µs", "Ratio", "p99 µs", "Floor p99 µs", "CPU ratio")
LSL_SOURCE = {"device": "lsl", "stream": "tracker", "channels": ["x", "y"], "rate_hz": 500}


class Timing(NamedTuple):
    delays_us: np.ndarray
    core_share: float


def cpu_s(pids):
    threads = (path for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def timing(receive, address, sent, pids):
    """What a receiver gets, and what these processes use meanwhile."""
    receive(address, 0)  # Or the processes' start would count.
    began, used_s = time.monotonic(), cpu_s(pids)
    t, received = np.transpose(receive(address, SECONDS))
    core_share = (cpu_s(pids) - used_s) / (time.monotonic() - began)
    return Timing(1e6 * (received - sent(t)), core_share)


def gaze(daemon, eye, receive=receivers.zeromq, address=None):
    return timing(receive, address or daemon.publish, eye.sent, [daemon.process.pid])


def floor(eye, relay, *arguments, output=None, crowd=0):
    output = output or free_address()
    receive = receivers.zeromq if "://" in output else receivers.inlet
    with process(relay, output, *arguments) as child, others(output, crowd):
        return timing(receive, output, eye.sent, [child.pid])


@contextmanager
def others(address, count):
    if count:
        with process(relays.crowd, address, count):
            receivers.zeromq(address, 1.5)
            yield
    else:
        yield


def row(name, ours, floors):
    median, p99 = np.percentile(ours.delays_us, [50, 99])
    base, base_p99 = np.percentile(np.hstack([each.delays_us for each in floors]), [50, 99])
    cpu_ratio = ours.core_share / np.mean([each.core_share for each in floors])
    medians = f"{median:.0f} | {base:.0f} | {median / base:.2f}"
    print(f"| {name} | {medians} | {p99:.0f} | {base_p99:.0f} | {cpu_ratio:.1f} |", flush=True)


def let_go(daemon):
    """The rig's own client lets go of gaze, so that the receiver is the only subscriber."""
    daemon.client.close()
    daemon.client = gazed.Client(daemon.control, topic=None)


def calibrate(daemon, eye, **keys):
    assert daemon.calibrate(eye.look_at, layout(13), **keys)["accepted"]
    eye.look_at(0.4, 0.6)
    let_go(daemon)


def anchored(daemon, eye, places, least=5):
    """Gaze while each of five fixations a second is an anchor, once `least` have been applied."""
    applied = SPAWN.RawValue("q")
    with process(experiments.anchor, daemon.control, eye, places, applied):
        until(lambda: applied.value >= least, "anchors")
        before, ours = applied.value, gaze(daemon, eye)
    assert applied.value - before > 3 * SECONDS, f"only {applied.value - before} anchors"
    return ours


@contextmanager
def console_page(address):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        (tab := browser.new_page()).goto(f"http://{address}")
        tab.wait_for_timeout(15_000)  # Its own start keeps both cores busy.
        yield
        browser.close()


@contextmanager
def jazz(folder):
    """Gives the eye of a JAZZ-novo, and a daemon for it that has not been started."""
    port = folder / "jazz"
    with sender(senders.JazzSender, port) as eye:
        until(port.exists)
        addresses = {name: {"address": f"127.0.0.1:{free_port()}"} for name in SERVERS}
        source = {"device": "jazz-novo", "port": port}
        yield eye, Daemon(folder, source, lsl={"outlets": True}, **addresses)


def serial_floor(folder, eye, **keys):
    return floor(eye, relays.serial, eye, folder / "jazz", **keys)


def serial(folder):
    """Each way to receive from the daemon itself."""
    with jazz(folder) as (eye, daemon):
        before = serial_floor(folder, eye)
        with daemon:
            calibrate(daemon, eye)
            ours = {
                "ZeroMQ": gaze(daemon, eye),
                "`gazed.Client`": gaze(daemon, eye, receivers.client, daemon.control),
                "`gazed.AsyncClient`": gaze(daemon, eye, receivers.async_client, daemon.control),
            }
            to_lsl = gaze(daemon, eye, receivers.inlet, "gazed.fast")
            with others(daemon.publish, 19):
                crowded = gaze(daemon, eye)
        row("The relay, against its earlier run", after := serial_floor(folder, eye), [before])
        for name, each in ours.items():
            row(f"Serial to {name}", each, [before, after])
        row("Serial to LSL", to_lsl, [serial_floor(folder, eye, output="relay")])
        row("With 20 subscribers", crowded, [serial_floor(folder, eye, crowd=19)])


class Server(NamedTuple):
    title: str
    relay: Callable
    receive: Callable


SERVERS = {
    "console": Server("WebSocket", relays.websocket, receivers.websocket),
    "opengaze": Server("Open Gaze", relays.open_gaze, receivers.open_gaze),
}


def server_floor(folder, eye, server):
    between, port = free_address(), free_port()
    with (
        socket.create_server(("127.0.0.1", port)) as listener,
        process(relays.serial, between, eye, folder / "jazz") as first,
        process(relays.server, server.relay, between, listener) as second,
    ):
        return timing(server.receive, f"127.0.0.1:{port}", eye.sent, [first.pid, second.pid])


def servers(folder):
    with jazz(folder) as (eye, daemon):
        before = {name: server_floor(folder, eye, server) for name, server in SERVERS.items()}
        ours = {}
        with daemon:
            calibrate(daemon, eye)
            for name, server in SERVERS.items():
                pids = [daemon.process.pid, daemon.children()[name]]
                ours[name] = timing(
                    server.receive, daemon.sections[name]["address"], eye.sent, pids
                )
        for name, server in SERVERS.items():
            after = server_floor(folder, eye, server)
            row(f"Serial to {server.title}", ours[name], [before[name], after])


def _anchors(daemon, eye):
    daemon.client.record()
    calibrate(daemon, eye, mapper="symbolic")
    daemon.client.trial(1, page(100))
    yield "5 anchors a second, while it searches", anchored(daemon, eye, [(0.4, 0.6)])
    assert daemon.client.status()["search"], "the search ended too soon"
    calibrate(daemon, eye)
    daemon.client.trial(2, experiments.text())
    yield "5 anchors a second, on a text of 300 words", anchored(daemon, eye, experiments.reading())
    with process(experiments.swap, daemon.control):
        receivers.zeromq(daemon.publish, 0, "calibration.mapper ")
        yield "5 swaps a second", gaze(daemon, eye)


def _loads(daemon, eye):
    calibrate(daemon, eye)
    if shutil.which("chromium"):
        with console_page(daemon.sections["console"]["address"]):
            yield "With the console open in Chromium", gaze(daemon, eye)
    daemon.client.trial(1, dots(layout(13)))
    with process(experiments.glance, eye, layout(13), 0.3):
        receivers.zeromq(daemon.publish, 0, "event.area ")
        yield "While it learns from anchor areas", gaze(daemon, eye)
    daemon.client.trial(2, page(1000))
    crossings = partial(receivers.zeromq, topic="event.area ")
    with process(experiments.glance, eye, layout(13), 0.02):
        crossings(daemon.publish, 0)
        yield "`event.area`, among 1,000 areas", gaze(daemon, eye, crossings)


def busy(cases, folder):
    """From serial to ZeroMQ, in each of some cases."""
    with jazz(folder) as (eye, daemon):
        before = serial_floor(folder, eye)
        with daemon:
            ours = dict(cases(daemon, eye))
            assert not daemon.client.status()["source"]["losses"]
        after = serial_floor(folder, eye)
    for name, each in ours.items():
        row(name, each, [before, after])


def _calibrated(daemon, eye):
    calibrate(daemon, eye)
    return gaze(daemon, eye)


def _compare(name, daemon, eye, measure, relay, *arguments):
    before = floor(eye, relay, *arguments)
    with daemon:
        ours = measure(daemon, eye)
    row(name, ours, [before, floor(eye, relay, *arguments)])


def pupil(folder):
    address, lens = free_address(), worn.LENSES["wide"]
    source = {"device": "pupil-core", "address": address, "rate_hz": 200}
    jpeg = cv2.imencode(".jpg", worn.render(worn.view(back=600), lens))[1].tobytes()
    world = {"format": "jpeg", "width": 1280, "height": 720}, jpeg
    tags = {"scene": asdict(lens) | {"pupil": address}, "screen": {"tags": worn.TAGS}}
    for name, frame, sections in [("two eyes", None, {}), ("two eyes and tags", world, tags)]:
        with sender(senders.PupilSender, address, 2, frame) as eye:
            daemon = Daemon(folder, source, **sections)
            _compare(f"Pupil to ZeroMQ, {name}", daemon, eye, _calibrated, relays.pupil, address)


def _with_pupil_size(daemon, eye):
    daemon.client.record()
    calibrate(daemon, eye)
    daemon.client.trial(1, page(100))
    ours = anchored(daemon, eye, [(0.4, 0.6)], least=25)
    assert daemon.client.status()["pupil"]["shift_deg"], "the pupil's shift was not learnt"
    return ours


def stream(folder):
    relay = relays.stream, "tracker"
    with sender(senders.LslSender, "tracker") as eye:
        _compare("LSL to ZeroMQ", Daemon(folder, LSL_SOURCE), eye, _calibrated, *relay)
    daemon = Daemon(folder, LSL_SOURCE | {"pupil_channels": ["diameter"], "pupil_unit": "mm"})
    with sender(senders.LslSender, "tracker", 0.005) as eye:
        name = "The same with pupil size, and 5 anchors a second"
        _compare(name, daemon, eye, _with_pupil_size, *relay)


def _own_gaze(daemon, eye):
    let_go(daemon)
    return gaze(daemon, eye)


def vendors(folder):
    for name, kind in {"EyeLink": senders.EyeLinkSender, "Tobii": senders.TobiiSender}.items():
        daemon = Daemon(folder, {"device": name.lower()})
        with sender(kind, name) as eye:
            _compare(f"{name} over LSL to ZeroMQ", daemon, eye, _own_gaze, relays.stream, name)
    port = free_port()
    daemon = Daemon(folder, {"device": "gazepoint", "address": f"127.0.0.1:{port}"})
    with sender(senders.GazepointSender, port) as eye:
        until(lambda: is_served(port))
        _compare("Gazepoint to ZeroMQ", daemon, eye, _own_gaze, relays.gazepoint, port)


def _film(path):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 200, (192, 192), False)
    for n in range(200 * (SECONDS + 8)):
        image = cv2.circle(np.full((192, 192), 150, np.uint8), (80 + n // 60, 96), 20, 20, -1)
        writer.write(cv2.GaussianBlur(image, (5, 5), 0))
    writer.release()


def camera_floor(video, detection_s):
    output, (reader, writer) = free_address(), SPAWN.Pipe(duplex=False)
    with (
        process(relays.camera, writer, video, detection_s) as first,
        process(relays.from_camera, output, reader) as second,
    ):
        return timing(receivers.zeromq, output, np.asarray, [first.pid, second.pid])


def camera(folder):
    """A frame's time is when it was due, so decoding is not counted. Detection is taken off."""
    _film(video := folder / "eye.avi")
    target = np.repeat(layout(13), 10, axis=0)
    fit = gazed.calibrate(np.arange(130) / 20, 192 * target, target, screen=gazed.Screen(**SCREEN))
    (folder / "state/calibrations").mkdir(parents=True)
    save_calibration(folder / "state/calibrations/drawn.json", fit.to_dict())
    detection_s = SPAWN.RawValue("d", 3e-4)
    before = camera_floor(video, detection_s)
    with Daemon(folder, {"device": "webcam", "file": video, "rate_hz": 200}) as daemon:
        daemon.client.use(id="drawn")
        let_go(daemon)
        pids = [daemon.process.pid, daemon.children()["camera"]]
        ours = timing(receivers.zeromq, daemon.publish, np.asarray, pids)
    after = camera_floor(video, detection_s)
    ours, *floors = (
        each._replace(delays_us=each.delays_us - 1e6 * detection_s.value)
        for each in (ours, before, after)
    )
    row("Camera to ZeroMQ, less detection", ours, floors)


PARTS = {
    "serial": serial,
    "servers": servers,
    "anchors": partial(busy, _anchors),
    "loads": partial(busy, _loads),
    "pupil": pupil,
    "lsl": stream,
    "vendors": vendors,
    "camera": camera,
}


def main(names=()):
    print("|", " | ".join(COLUMNS), "|\n|---" + "|--:" * (len(COLUMNS) - 1) + "|")
    for name in names or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
