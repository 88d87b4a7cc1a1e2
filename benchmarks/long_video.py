"""Time one `lfan caption` of a long MP4 against a ten-second one, start-up included.

    python benchmarks/long_video.py [--minutes 120] [--height 720] [--repeats 3] [--model RUN]

The long file repeats the short one's packets: H.264 with one keyframe in ten seconds, and AAC sound.
"""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import av
import numpy as np
import typer

SECONDS, FPS, SOUND_RATE = 10, 25, 48_000
TARGET = 1.5


def write_short(path: Path, height: int) -> None:
    blocks = np.random.default_rng(0).integers(256, size=(height // 40, height // 24, 3), dtype=np.uint8)
    texture = blocks.repeat(40, 0).repeat(40, 1)
    with av.open(path, "w") as file:
        picture = file.add_stream("libx264", FPS, {"preset": "veryfast", "sc_threshold": "0"})
        picture.height, picture.width = texture.shape[:2]
        sound = file.add_stream("aac", SOUND_RATE, layout="mono")
        for number in range(SECONDS * FPS):
            silence = av.AudioFrame.from_ndarray(np.zeros((1, SOUND_RATE // FPS), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = SOUND_RATE, number * silence.samples
            frame = av.VideoFrame.from_ndarray(np.roll(texture, 2 * number, 1), "rgb24")
            file.mux([*picture.encode(frame), *sound.encode(silence)])
        file.mux([*picture.encode(None), *sound.encode(None)])


def write_long(path: Path, short: Path, minutes: int) -> None:
    with av.open(short) as source, av.open(path, "w") as file:
        tracks = [file.add_stream_from_template(stream) for stream in source.streams]
        packets = [
            (bytes(each), each.stream.index, each.pts, each.dts, each.time_base, each.is_keyframe)
            for each in source.demux()
            if each.size and each.pts >= 0
        ]
        for start in range(0, 60 * minutes, SECONDS):
            for content, track, pts, dts, tick, is_keyframe in packets:
                packet, offset = av.Packet(content), int(start / tick)
                packet.stream, packet.time_base, packet.is_keyframe = tracks[track], tick, is_keyframe
                packet.pts, packet.dts = pts + offset, dts + offset
                file.mux(packet)


def seconds_to_caption(video: Path, model: str | None) -> float:
    command = [sys.executable, "-m", "lfan", "caption", str(video), *(["--model", model] if model else [])]
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main(minutes: int = 120, height: int = 720, repeats: int = 3, model: str | None = None) -> None:
    with TemporaryDirectory() as folder:
        write_short(short := Path(folder, "short.mp4"), height)
        write_long(long := Path(folder, "long.mp4"), short, minutes)
        seconds_to_caption(short, model)  # downloads the backbone and fills the disk cache
        pairs = [[seconds_to_caption(video, model) for video in (short, long)] for _ in range(repeats)]
    of_short, of_long = map(median, zip(*pairs, strict=True))
    print(f"{SECONDS} s of video: {of_short:.2f} s. {minutes} minutes: {of_long:.2f} s.")
    print(f"Ratio {of_long / of_short:.2f}; the target is at most {TARGET}.")


if __name__ == "__main__":
    typer.run(main)
