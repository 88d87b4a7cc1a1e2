"""When a file's frames are shown. This is read from its packets, since headers can be wrong or empty."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import IO, NamedTuple

import av
from av.container import InputContainer
from av.video.frame import PictureType
from av.video.stream import VideoStream

from lfan.video.container import VideoError, open_track

# In these formats, FFmpeg's players skip a gap in the timestamps that is longer than LONGEST_PAUSE seconds.
BROADCAST = ("mpegts", "mpeg", "ogg")
LONGEST_PAUSE = 10.0
# Recordings in these formats can be joined byte by byte, and each brings its own clock.
JOINABLE = (*BROADCAST, "flv", "matroska,webm")
CLOCK_JITTER = 0.1  # seconds that a clock may step back without having restarted
MP4 = "mov,mp4,m4a,3gp,3g2,mj2"
REORDERING = 8  # frames by which the order stored is taken to differ from the order shown
# Only this many frames and seconds are read at each end of a longer MP4. Its index vouches for the rest.
END_FRAMES, END_SECONDS = 64, 2.0


class Keyframe(NamedTuple):
    number: int  # among the track's packets
    time: float  # by the file's timestamps


@dataclass(frozen=True)
class Timeline:
    """The first frame is at `first` seconds by the file's timestamps, and at `start` by a player's."""

    first: float
    start: float
    duration: float
    unusable_packets: int  # at the beginning of the track; they depend on a keyframe that was cut off
    keyframes: tuple[Keyframe, ...]  # none for an MP4, which has its own index


class _IndexMisleads(Exception):
    pass


def scan(path: Path, content: IO[bytes] | None = None) -> Timeline:
    try:
        return _scan(path, content, _packets_at_the_ends)
    except _IndexMisleads:
        return _scan(path, content, packets)


def _scan(
    path: Path, content: IO[bytes] | None, read: Callable[[InputContainer, VideoStream], Iterator[av.Packet]]
) -> Timeline:
    keyframes: list[Keyframe] = []
    first, end, file_start, file_end = math.inf, -math.inf, math.inf, 0.0
    count, keyframe, ends_inside_packet = 0, None, False
    with open_track(path, content) as (container, track):
        usual_length, is_indexed = frame_length(track), container.format.name == MP4
        for packet in read(container, track):
            ends_inside_packet = packet.is_corrupt if packet.size else ends_inside_packet
            time, is_picture = seconds(packet), packet.stream.index == track.index
            if is_picture and packet.is_keyframe and keyframe is None:
                keyframe = count, time
            if is_picture and packet.is_keyframe and time is not None and not is_indexed:
                keyframes.append(Keyframe(count, time))
            count += is_picture
            if time is None or packet.is_discard:
                continue
            until = time + (float((packet.duration or 0) * packet.time_base) or usual_length)
            file_end = max(file_end, until)
            if packet.stream.type in ("video", "audio"):
                file_start = min(file_start, time)
            if is_picture:
                first, end = min(first, time), max(end, until)
        promised = _promised_duration(container, track)
    if first > end:
        raise VideoError(path, "it has no timed frames. Convert it to MP4.")
    if promised and (ends_inside_packet or file_end < 0.9 * promised - 0.5):
        raise VideoError(path, f"it is cut short, at {file_end:.1f} of {promised:.1f} seconds.")

    unusable, first_whole = _first_whole_frame(path, content, keyframe)
    if first_whole is not None and first < first_whole < end:
        first = first_whole
    if any(one.time >= following.time for one, following in pairwise(keyframes)):
        keyframes.clear()
    # A player's clock starts with the first sound or picture. Samples before zero only prime a decoder.
    return Timeline(first, max(0.0, first - max(0.0, file_start)), end - first, unusable, (*keyframes,))


def _packets_at_the_ends(container: InputContainer, track: VideoStream) -> Iterator[av.Packet]:
    """As `packets`, but without the middle of a long MP4."""
    index, all_packets = track.index_entries, packets(container, track)
    if container.format.name != MP4 or len(index) < 4 * END_FRAMES or not index[0].is_keyframe:
        yield from all_packets
        return
    margin, last = round(END_SECONDS / (track.time_base or 1)), index[-1]
    # Reading may move the entries, before PyAV 18.
    last_place, is_edited = (last.pos, last.size), last.is_discard
    tail_start = min(index[-END_FRAMES].timestamp, last.timestamp - margin)
    head_end = max(index[END_FRAMES].timestamp, max(index[0].timestamp, 0) + margin)
    for packet in all_packets:
        yield packet
        if packet.stream.index == track.index and (packet.dts or 0) >= head_end:
            break
    try:
        container.seek(tail_start, stream=track)
    except av.FFmpegError as error:
        raise _IndexMisleads from error
    is_whole = False
    for packet in packets(container, track):
        is_whole |= (packet.pos, packet.size) == last_place
        yield packet
    if not is_whole or is_edited:  # it is cut short, or an edit hides its end
        raise _IndexMisleads


def frame_length(track: VideoStream) -> float:
    return 1 / float(track.guessed_rate or 25)


def seconds(packet: av.Packet) -> float | None:
    return None if packet.pts is None or not packet.time_base else float(packet.pts * packet.time_base)


def frame_ticks(container: InputContainer, frame: av.VideoFrame) -> int | None:
    """AVI stores no presentation times, and FFmpeg's guesses are out of order for B-frames."""
    return frame.dts if container.format.name == "avi" else frame.pts


def track_packets(container: InputContainer, track: VideoStream) -> Iterator[av.Packet]:
    return (packet for packet in packets(container, track) if packet.stream.index == track.index)


def packets(container: InputContainer, track: VideoStream) -> Iterator[av.Packet]:
    """The packets of all tracks. Those of `track` are retimed to run on where the file's clock breaks."""
    clock = _Clock(container, track) if container.format.name in JOINABLE else None
    # If a track appears midway, PyAV raises IndexError when it flushes that track at the end of the file.
    with suppress(IndexError):
        for packet in container.demux():
            if clock:
                clock.retime(packet)
            yield packet


class _Clock:
    """Shifts each joined recording, so that its first frame follows the last of the one before."""

    def __init__(self, container: InputContainer, track: VideoStream) -> None:
        self.track, self.is_broadcast = track, container.format.name in BROADCAST
        self.length = frame_length(track)  # of the latest frame
        self.offset = 0.0  # added to the current recording's timestamps
        # With that offset: the latest presentation and decoding times, and how far any track runs unbroken.
        self.latest = self.last_decoded = self.reached = -math.inf

    def retime(self, packet: av.Packet) -> None:
        if (stamped := seconds(packet)) is None:
            return
        time = stamped + self.offset
        if self.reached == -math.inf:
            self.reached = time
        if packet.stream.index != self.track.index:
            if 0 < time - self.reached < LONGEST_PAUSE:  # sound that goes on makes a long pause real
                self.reached = time
            return
        delay = 0.0 if packet.dts is None else stamped - float(packet.dts * packet.time_base)
        if self.latest > -math.inf and self._breaks(packet, time, decoded=time - delay):
            time = self.reached = self.latest + self.length
            self.offset = time - stamped
        elif packet.duration:
            self.length = float(packet.duration * packet.time_base)
        elif 0 < time - delay - self.last_decoded < LONGEST_PAUSE:
            self.length = time - delay - self.last_decoded
        self.latest, self.reached = max(self.latest, time), max(self.reached, time)
        if packet.dts is not None:
            self.last_decoded = time - delay
        if ticks := round(self.offset / packet.time_base):
            packet.pts, packet.dts = (None if at is None else at + ticks for at in (packet.pts, packet.dts))

    def _breaks(self, packet: av.Packet, shown: float, decoded: float) -> bool:
        # B-frames are stored out of order, but a keyframe is always shown after what was stored before it.
        if packet.is_keyframe and shown < self.latest - CLOCK_JITTER:
            return True
        return self.is_broadcast and not (
            self.last_decoded - CLOCK_JITTER <= decoded <= self.reached + LONGEST_PAUSE
        )


def _promised_duration(container: InputContainer, track: VideoStream) -> float:
    """What the header states, or 0."""
    if container.format.name in BROADCAST:  # FFmpeg's figure is only the last timestamp minus the first
        return 0.0
    if container.format.name == "avi":  # FFmpeg scales its figure down to what the file has left
        return float(track.frames * (track.time_base or 0))
    return (container.duration or 0) / av.time_base


def _first_whole_frame(
    path: Path, content: IO[bytes] | None, keyframe: tuple[int, float | None] | None
) -> tuple[int, float | None]:
    """For a track that doesn't open with a keyframe: the packets to skip, and the first good frame's time.

    Some decoders wait for the first `keyframe`, and others draw the frames before it on grey.
    """
    if keyframe and keyframe[0] == 0:
        return 0, None
    with open_track(path, content) as (container, track):
        for packet in track_packets(container, track):
            try:
                frames = track.decode(packet)
            except av.FFmpegError:
                if container.format.name in JOINABLE:
                    continue
                break  # other formats aren't cut from streams, so the keyframe is there but damaged
            for frame in frames:
                time = None if frame.pts is None else float(frame.pts * (track.time_base or 0))
                if keyframe and keyframe[1] is not None and time is not None and time < keyframe[1]:
                    return (0, time) if frame.pict_type == PictureType.I else keyframe
                return 0, time
    return 0, None
