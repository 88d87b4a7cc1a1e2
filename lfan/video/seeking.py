"""Decoding only what the wanted frames depend on.

At the first sign that this may give other frames than decoding everything, `CannotSeek` is raised.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice

import av
from av.container import InputContainer
from av.video.frame import PictureType
from av.video.stream import VideoStream

from lfan.video.container import decoder_of
from lfan.video.timeline import MP4, REORDERING, Timeline, frame_length, frame_ticks, track_packets

# A keyframe of these resets the decoder. One of a GIF, say, may be drawn over the frame before.
CODECS = frozenset(
    {"av1", "dnxhd", "dvvideo", "flv", "h263", "h264", "hevc", "libdav1d", "mjpeg", "mpeg1video"}
    | {"mpeg2video", "mpeg4", "prores", "vc1", "vp8", "vp9", "wmv2", "wmv3"}
)
STAMP_EVERY_FRAME = (MP4, "matroska,webm", "flv")


class CannotSeek(Exception):
    pass


def needed_frames(
    container: InputContainer, track: VideoStream, timeline: Timeline, waiting: Sequence[float]
) -> Iterator[av.VideoFrame]:
    """The first frame, and at least those on screen at the `waiting` times with the frame after each.

    The caller removes times from the front of `waiting` as it serves them.
    """
    decoder, tick = decoder_of(track), track.time_base
    if decoder.name not in CODECS or not tick:
        raise CannotSeek
    thins = decoder.name == "h264" and container.format.name in STAMP_EVERY_FRAME
    packets = _Packets(container, track, timeline)
    zero, planned_for, jumped = None, None, False
    wanted = last_shown = last_stored = -math.inf  # in ticks
    try:
        while (packet := packets.take()) is not None:
            if thins and packet.pts is not None:
                # If another frame replaces it in time, it matters only where others are predicted from it.
                decoder.skip_frame = "NONREF" if packet.pts < last_stored <= wanted else "DEFAULT"
                last_stored = last_stored if packet.is_discard else max(last_stored, packet.pts)
            for frame in decoder.decode(packet):
                ticks = frame_ticks(container, frame)
                if jumped and not (_stands_alone(frame) and ticks is not None and ticks <= wanted):
                    raise CannotSeek
                if frame.is_corrupt or (ticks is not None and ticks < last_shown):
                    raise CannotSeek
                if ticks is not None:
                    zero, last_shown = ticks if zero is None else zero, ticks
                jumped = False
                yield frame
            if zero is not None and waiting and waiting[0] != planned_for:
                planned_for, wanted = waiting[0], zero + waiting[0] / tick
                if packets.jump_towards(wanted):
                    decoder.flush_buffers()
                    jumped = True
    except av.FFmpegError as error:
        raise CannotSeek from error
    if jumped:
        raise CannotSeek


def _stands_alone(frame: av.VideoFrame) -> bool:
    return frame.key_frame and frame.pict_type == PictureType.I


class _Packets:
    """A track's packets. An MP4 has an index to seek by; other files are read on without being decoded."""

    def __init__(self, container: InputContainer, track: VideoStream, timeline: Timeline) -> None:
        self.container, self.track, self.keyframes = container, track, timeline.keyframes
        self.number = timeline.unusable_packets  # of the next packet
        self.source: Iterator[av.Packet] = islice(track_packets(container, track), self.number, None)
        self.held: av.Packet | None = None

    def take(self) -> av.Packet | None:
        packet, self.held = self.held, None
        self.number += 1
        return next(self.source, None) if packet is None else packet

    def jump_towards(self, ticks: float) -> bool:
        """Go to the last keyframe that is shown by then, if it lies ahead."""
        is_indexed = self.container.format.name == MP4
        number = self._indexed_keyframe(ticks) if is_indexed else self._scanned_keyframe(ticks)
        if number <= self.number:
            return False
        self.held = self._seek(number) if is_indexed else self._read_on(number)
        self.number = number
        return True

    def _indexed_keyframe(self, ticks: float) -> int:
        # The index has decoding times, which run a few frames ahead of the times shown.
        index = self.track.index_entries
        number = index.search_timestamp(math.floor(min(ticks, 2**62)), any_frame=True) - REORDERING
        return index.search_timestamp(index[number].timestamp) if number > 0 else 0

    def _seek(self, number: int) -> av.Packet:
        entry = self.track.index_entries[number]
        position, ticks = entry.pos, entry.timestamp  # reading may move the entry, before PyAV 18
        self.container.seek(ticks, stream=self.track)  # this may land a keyframe early
        self.source = track_packets(self.container, self.track)
        for packet in self.source:
            if packet.pos == position and packet.dts == ticks:
                return packet
            if packet.dts is None or packet.dts > ticks or packet.has_sidedata("new_extradata"):
                break
        raise CannotSeek

    def _scanned_keyframe(self, ticks: float) -> int:
        time = ticks * float(self.track.time_base or 0)
        if self.container.format.name == "avi":  # it has only decoding times
            time -= REORDERING * frame_length(self.track)
        place = bisect_right(self.keyframes, time, key=lambda keyframe: keyframe.time)
        return self.keyframes[place - 1].number if place else 0

    def _read_on(self, number: int) -> av.Packet:
        for passed, packet in enumerate(self.source, start=self.number):
            if passed == number and packet.is_keyframe:
                return packet
            if passed == number or packet.has_sidedata("new_extradata"):  # the decoder would miss it
                break
        raise CannotSeek
