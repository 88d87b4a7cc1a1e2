"""Making awkward video files, and seeing what is read from them."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image

from lfan.video.frame_folder import open_video
from tests.builders import frame_number


def sampled(source, count):
    """The numbers of the frames at `count` even instants of a file or an open video."""
    video = source if hasattr(source, "instants") else open_video(source)
    return [frame_number(frame) for frame, times in video.frames_at(video.instants(count)) for _ in times]


def write_animation(path, frames, milliseconds, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest, duration=milliseconds, lossless=True, **options)
    return path


def write_with_sound(path, frames, milliseconds, sound_seconds):
    """Silence from 0 s, and each frame at its time."""
    with av.open(str(path), "w") as file:
        picture = file.add_stream("libx264", rate=10, width=64, height=48, options={"bf": "0"})
        picture.codec_context.time_base = Fraction(1, 1000)
        sound = file.add_stream("aac", rate=48000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 48000 * sound_seconds), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts = 48000, 0
        packets = [*sound.encode(silence), *sound.encode(None)]
        for pixels, time in zip(frames, milliseconds, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            packets += picture.encode(frame)
        packets += picture.encode(None)
        file.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def packet_places(path):
    """Each video packet's position and size in bytes, in the order stored."""
    with av.open(str(path)) as file:
        return [(packet.pos, packet.size) for packet in file.demux(video=0) if packet.size]


def wreck(path, numbers):
    """Overwrite those packets of an MP4."""
    content, places = bytearray(path.read_bytes()), packet_places(path)
    for position, size in (places[number] for number in numbers):
        content[position : position + size] = b"\xff" * size
    path.write_bytes(content)
    return path
