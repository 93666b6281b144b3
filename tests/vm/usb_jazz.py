"""A JAZZ-novo on the guest's own USB bus: a gadget that answers as its FTDI chip does.

QEMU's FTDI adapter will not do, since it lacks the product id that the udev rules look for.
The descriptors and events are those of linux/usb/functionfs.h, and the requests of ftdi_sio.h.
"""

import contextlib
import os
import queue
import select
import struct
import subprocess
import threading
from pathlib import Path

from simulation.rig import Jazz

GADGET = Path("/sys/kernel/config/usb_gadget/jazz")
ENDPOINTS = Path("/run/jazz")
CONTROLLER = "dummy_udc.0"
IDENTITY = {"idVendor": "0x0403", "idProduct": "0xe859", "bcdDevice": "0x0600"}

DESCRIPTORS_MAGIC, STRINGS_MAGIC = 3, 2
FULL_SPEED, ALL_REQUESTS = 1, 64
EVENT = struct.Struct("<BBHHHB3x")
SETUP_EVENT = 4
TO_HOST = 0x80

RESET = 0
SET_BAUD = 3
GET_STATUS = 5
SET_LATENCY = 9
GET_LATENCY = 10
CLOCK_HZ = 3_000_000
USB_PACKET_BYTES = 64
LINE_STATUS = b"\x01\x60"
"""Begins each USB packet. It says that nothing is left to send, which closing a port waits for."""
WAITING_PACKETS = 64


class UsbJazz(Jazz):
    """`baud` and `latency_ms` are what the kernel's driver has told the chip."""

    def __init__(self):
        super().__init__(ENDPOINTS)
        self.baud, self.latency_ms = None, 16
        self._waiting = queue.Queue(WAITING_PACKETS)
        self._control = _make_gadget()
        self._to_host = os.open(ENDPOINTS / "ep1", os.O_WRONLY)
        self._from_host = os.open(ENDPOINTS / "ep2", os.O_RDONLY)
        self._plugged = True
        for work in (self._answer, self._send, self._transmit, self._discard):
            threading.Thread(target=work, daemon=True).start()

    def plug(self):
        self.baud, self.latency_ms = None, 16
        (GADGET / "UDC").write_text(CONTROLLER)

    def unplug(self):
        (GADGET / "UDC").write_text("\n")

    def write(self, data):
        with contextlib.suppress(queue.Full):  # like the chip, it overflows when nobody reads
            self._waiting.put_nowait(data)

    def _take_waiting(self):
        data = b""
        with contextlib.suppress(queue.Empty):
            while True:
                data += self._waiting.get_nowait()
        return data

    def _transmit(self):
        room = USB_PACKET_BYTES - len(LINE_STATUS)
        while True:
            data = self._waiting.get() + self._take_waiting()
            packets = [LINE_STATUS + data[at : at + room] for at in range(0, len(data), room)]
            with contextlib.suppress(OSError):  # the cable is out
                os.write(self._to_host, b"".join(packets))

    def _discard(self):
        """A port echoes until it is made raw, and closing it waits for those bytes to be taken."""
        while True:
            with contextlib.suppress(OSError):  # the cable is out
                os.read(self._from_host, USB_PACKET_BYTES)

    def _answer(self):
        while True:
            select.select([self._control], [], [])
            with contextlib.suppress(OSError):  # the cable is out
                direction, request, value, _, length, event = EVENT.unpack(
                    os.read(self._control, EVENT.size)
                )
                if event != SETUP_EVENT:
                    continue
                if direction & TO_HOST:
                    answers = {GET_STATUS: LINE_STATUS, GET_LATENCY: bytes([self.latency_ms])}
                    os.write(self._control, answers.get(request, bytes(length)))
                else:
                    self._obey(request, value)
                    os.read(self._control, length)  # acknowledges it

    def _obey(self, request, value):
        if request == RESET:
            self._take_waiting()
        elif request == SET_BAUD:
            self.baud = CLOCK_HZ / value  # right for whole divisors, such as the JAZZ-novo's
        elif request == SET_LATENCY:
            self.latency_ms = value


def _make_gadget():
    """Describes the chip to the kernel, and returns its control endpoint."""
    subprocess.run(["modprobe", "dummy_hcd", "is_high_speed=0"], check=True)
    subprocess.run(["modprobe", "libcomposite"], check=True)
    function, configuration = GADGET / "functions/ffs.jazz", GADGET / "configs/only.1"
    for folder in (GADGET, function, configuration, ENDPOINTS):
        folder.mkdir()
    for name, value in IDENTITY.items():
        (GADGET / name).write_text(value)
    (configuration / function.name).symlink_to(function)
    subprocess.run(["mount", "-t", "functionfs", "jazz", ENDPOINTS], check=True)

    vendors_interface = bytes([9, 4, 0, 0, 2, 0xFF, 0xFF, 0xFF, 0])
    bulk_in = bytes([7, 5, TO_HOST | 1, 2, USB_PACKET_BYTES, 0, 0])
    bulk_out = bytes([7, 5, 2, 2, USB_PACKET_BYTES, 0, 0])
    descriptors = [vendors_interface, bulk_in, bulk_out]
    body = struct.pack("<II", FULL_SPEED | ALL_REQUESTS, len(descriptors)) + b"".join(descriptors)
    control = os.open(ENDPOINTS / "ep0", os.O_RDWR)
    for magic, content in ((DESCRIPTORS_MAGIC, body), (STRINGS_MAGIC, bytes(8))):
        os.write(control, struct.pack("<II", magic, 8 + len(content)) + content)
    return control
