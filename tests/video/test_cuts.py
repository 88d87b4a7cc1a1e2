"""Cuts are proposed where PySceneDetect would propose them."""

import math

import numpy as np
from scenedetect import ContentDetector, FrameTimecode

from lfan.video.reader import Video
from lfan.video.shots import LOOKS_PER_SECOND, THUMBNAIL, _cuts


def test_on_real_clips(data_root):
    ours, theirs = set(), set()
    for path in sorted(data_root.glob("msrvtt-mini/videos/*"))[:12]:
        video, detector = Video(path), ContentDetector(min_scene_len=0)
        ours |= {(path, time) for _, time in _cuts(video, lambda _: None)}
        looks = np.arange(math.ceil(video.duration * LOOKS_PER_SECOND)) / LOOKS_PER_SECOND
        for frame, (time, *_) in video.frames_at(looks.tolist()):
            pixels = np.asarray(frame.resize(THUMBNAIL, reducing_gap=1))[..., ::-1]
            if detector.process_frame(FrameTimecode(time, LOOKS_PER_SECOND), pixels):
                theirs.add((path, time))
    assert len(theirs) > 20
    assert len(ours & theirs) >= 0.95 * len(ours | theirs)
