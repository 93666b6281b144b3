"""Decode videos and JPEG frames so that damage shows.

Left to itself, FFmpeg paints over damage with the frame before, which gives an old position a new
time. OpenCV can neither turn that off nor tell that it happened, so this uses PyAV.
"""

import heapq
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, TypeAlias

import av
import av.logging
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from gazed.errors import GazedError
from gazed.vision.pupil_image import Array

Colours: TypeAlias = Literal["gray", "bgr24"]
_Packet: TypeAlias = "av.Packet[Any]"

JPEG_START = b"\xff\xd8"

_STRICT = {"err_detect": "explode+crccheck"}
# This reads an AVI by its index. Otherwise a chunk with a damaged header is skipped uncounted,
# and every later frame has the time of the one before.
_BY_INDEX = {"fflags": "+sortdts"}
# PyAV 18 decodes a file's title on opening, and may fail at it.
_ANY_TITLE: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}
_UNSTATED_RATE_HZ = 25
_BARE_STREAMS = ("mjpeg", "jpeg_pipe", "h264", "hevc")
_MOST_FAILED_READS = 100
_LONGEST_GAP_S = 600
_STRETCHED = ((np.arange(256) - 16) * 255 / 219).round().clip(0, 255).astype(np.uint8)
"""Grey levels from a video's, which run from 16 to 235."""

# Only FFmpeg's log tells that it has skipped part of a file. It is read here, and never shown.
av.logging.set_level(av.logging.ERROR)
av.logging.set_skip_repeated(False)
logging.getLogger("libav").setLevel(logging.CRITICAL + 1)


class JpegDecoder:
    """Call it with each frame's bytes. It gives None for a damaged one."""

    def __init__(self, colours: Colours) -> None:
        self._codec = av.CodecContext.create("mjpeg", "r")
        self._codec.options, self._codec.thread_count = dict(_STRICT), 1
        self._colours, self._reformatter = colours, VideoReformatter()

    def __call__(self, data: bytes) -> Array | None:
        # An empty packet would tell the decoder that the stream has ended.
        frames = _decode(self._codec, av.Packet(data)) if data else None
        return _pixels(self._reformatter, frames[0], self._colours) if frames else None


class Video:
    """Iterate once, for each frame's time in seconds and its image, which is None if damaged.

    Most codecs build each frame on earlier ones, so damage lasts until the next key frame.
    """

    def __init__(self, path: Path, colours: Colours) -> None:
        try:
            # An absolute path is never taken for a URL.
            with av.logging.Capture() as complaints:
                self._file = av.open(str(path.absolute()), "r", options=_BY_INDEX, **_ANY_TITLE)
            self._stream = stream = self._file.streams.video[0]
            codec = stream.codec_context
            readable = codec is not None and codec.format is not None
        except (av.FFmpegError, IndexError):
            readable = False
        if not readable:
            raise GazedError(f"Cannot read {path} as a video. Check that a player can show it.")
        codec.options, codec.thread_count = dict(_STRICT), 1
        self.rate_hz = float(stream.guessed_rate or _UNSTATED_RATE_HZ)
        self.is_timed = self._file.format.name not in _BARE_STREAMS
        """A bare stream has no times, and its rate is only a guess."""
        self.length = stream.frames
        """As the file states it; 0 if it does not."""
        self._colours, self._size_px = colours, (codec.width, codec.height)
        self._tick_s = float(stream.time_base or 1)
        self._end_ticks = round((self._file.duration or 0) / av.time_base / self._tick_s)
        # These files state only the order of decoding, which B-frames part from that of showing.
        untimed = self._file.format.name in ("avi", "h264", "hevc")
        self._shuffled = untimed and codec.has_b_frames
        # Opening reads ahead, and does not say where it met damage. Matroska starts at zero.
        self._gaps_are_damage = bool(complaints) and "matroska" in self._file.format.name
        self._start = None if self._shuffled else stream.start_time
        if self._gaps_are_damage:
            self._start = 0

    def __iter__(self) -> Iterator[tuple[float, Array | None]]:
        reformatter, start = VideoReformatter(), self._start
        with self._file:
            for ticks, frame in self._frames():
                start = ticks if start is None else start
                image = _pixels(reformatter, frame, self._colours) if frame else None
                yield (ticks - start) * self._tick_s, image

    def _frames(self) -> Iterator[tuple[int, av.VideoFrame | None]]:
        due: list[int] = []  # a heap of the times of frames that the decoder has not yet given
        spoilt_at: int | None = None
        for ticks, packet in self._packets():
            if ticks is not None:
                heapq.heappush(due, ticks)
            frames = None if packet is None else _decode(self._stream.codec_context, packet)
            if frames is None:
                spoilt_at = max(due, default=spoilt_at)
            for frame in frames or ():
                shown = frame.pts or 0
                if frame.is_corrupt or (frame.width, frame.height) != self._size_px:
                    spoilt_at = max(shown, spoilt_at or 0)
                elif frame.key_frame and spoilt_at is not None and shown > spoilt_at:
                    spoilt_at = None
                if self._shuffled and due and not frame.key_frame:
                    shown = due[0]
                while due and due[0] <= shown:
                    next_due = heapq.heappop(due)
                    yield next_due, frame if next_due == shown and spoilt_at is None else None
        yield from ((ticks, None) for ticks in sorted(due))

    def _packets(self) -> "Iterator[tuple[int | None, _Packet | None]]":
        """Each frame's time and bytes. A lost frame has no bytes, and the end has no time."""
        period = 1 / self.rate_hz / self._tick_s
        newest = round(-period) if self._gaps_are_damage else None
        for packet, after_damage in self._demuxed():
            if packet.size and packet.pts is None:
                packet.pts = 0 if newest is None else round(newest + period)
            ticks = self._end_ticks if packet.pts is None else packet.pts
            # Only beside damage is a gap in time known to be lost frames, and not an uneven rate.
            if after_damage and newest is not None:
                gap = round(min(ticks - newest, _LONGEST_GAP_S / self._tick_s) / period)
                yield from ((round(newest + n * period), None) for n in range(1, gap))
            if not packet.size:
                continue
            newest = ticks if newest is None else max(newest, ticks)
            # What an edit has cut off is decoded, but not shown.
            yield None if packet.is_discard else ticks, packet
        yield None, av.Packet()

    def _demuxed(self) -> Iterator[tuple[_Packet, bool]]:
        """Each packet, and whether the file was damaged just before it."""
        packets, failures = self._file.demux(self._stream), 0
        while failures < _MOST_FAILED_READS:
            try:
                with av.logging.Capture() as complaints:
                    packet = next(packets, None)
            except av.FFmpegError:
                packets, failures = self._file.demux(self._stream), failures + 1
                continue
            if packet is None:
                return
            yield packet, bool(complaints or failures or self._gaps_are_damage)
            failures = 0


def _decode(codec: av.VideoCodecContext, packet: _Packet) -> list[av.VideoFrame] | None:
    # FFmpeg would decode a JPEG without a head by the tables of the one before.
    headless = codec.name == "mjpeg" and packet.size and JPEG_START not in bytes(packet)[:64]
    try:
        return None if headless or packet.is_corrupt else codec.decode(packet)
    except av.FFmpegError:
        return None


def _pixels(reformatter: VideoReformatter, frame: av.VideoFrame, colours: Colours) -> Array:
    image: Array
    if (
        colours == "gray"
        and frame.format.name == "yuv420p"
        and frame.color_range != ColorRange.JPEG
    ):
        # What most videos hold. FFmpeg's own conversion gives the same, but more slowly.
        luma = np.asarray(frame.planes[0], np.uint8).reshape(frame.height, -1)
        image = cv2.LUT(luma[:, : frame.width], _STRETCHED)
    else:
        image = reformatter.reformat(frame, format=colours, threads=1).to_ndarray()
    return np.ascontiguousarray(np.rot90(image, frame.rotation // 90))
