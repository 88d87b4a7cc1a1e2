"""Finding held-out clips that a model was trained on, under whatever name."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from lfan.data.clips import Clip
from lfan.data.ids import Interval, nfc, split_timed_id, timed_id


@dataclass(frozen=True)
class Identity:
    """What a clip can be recognised by. A model keeps these for all that it was trained on."""

    names: list[str]  # the annotations' id first
    content: str | None = None  # a digest of the video, then `@start-end` for a part of it
    captions: str | None = None  # a digest of their words


def names_of(clip: Clip, id_map: Mapping[str, str]) -> list[str]:
    mapped = [timed_id(other, clip.interval)] if (other := id_map.get(clip.file_id)) else []
    return list(dict.fromkeys(map(nfc, [clip.video_id, clip.store_id, *mapped])))


def identify(clip: Clip, id_map: Mapping[str, str], content: str | None = None) -> Identity:
    words = sorted(re.sub(r"\W", "", caption.lower()) for caption in clip.captions)
    digest = hashlib.sha256(" ".join(words).encode()).hexdigest()[:16]
    return Identity(names=names_of(clip, id_map), content=content, captions=digest)


def find_leaks(held_out: Iterable[Identity], trained_on: Iterable[Identity]) -> dict[str, str]:
    """The id of each held-out clip that was trained on, with the id that it had in training.

    It is the same footage, or it has the same name and captions, as a re-encoded copy would. A name alone
    counts only if the captions are unknown, since unrelated data sets often number their clips alike.
    """
    by_name, by_video = defaultdict(list), defaultdict(list)
    for known in trained_on:
        for name in known.names:
            by_name[name].append(known)
        if known.content:
            video, span = split_timed_id(known.content)
            by_video[video].append((span, known))
    leaks = {}
    for clip in held_out:
        video, span = split_timed_id(clip.content or "")
        touching = [(other, known) for other, known in by_video.get(video, ()) if _overlap(span, other)]
        same = [known for _, known in touching] if _mostly_inside(span, [it for it, _ in touching]) else []
        same += [
            it for name in clip.names for it in by_name.get(name, ()) if it.captions in (None, clip.captions)
        ]
        if same:
            leaks[clip.names[0]] = same[0].names[0]
    return leaks


def _overlap(span: Interval | None, other: Interval | None) -> bool:
    """None is a whole video."""
    return not (span and other) or min(span[1], other[1]) > max(span[0], other[0])


def _mostly_inside(span: Interval | None, others: Sequence[Interval | None]) -> bool:
    """In all of `others` together. Neighbouring cues often overlap a little, which is no leak."""
    if not span or None in others:
        return True
    covered, reached = 0.0, span[0]
    for start, end in sorted(filter(None, others)):
        covered += max(0, min(end, span[1]) - max(start, reached))
        reached = max(reached, end)
    return covered > (span[1] - span[0]) / 2
