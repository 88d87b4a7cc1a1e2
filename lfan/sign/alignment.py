"""CTC forced alignment: where in a clip each of its known glosses is."""

from collections.abc import Sequence

import numpy as np

BLANK = 0


def forced_path(log_probabilities: np.ndarray, labels: Sequence[int]) -> np.ndarray | None:
    """The likeliest way for frames [T, classes] to spell `labels`, by Viterbi.

    Gives each frame's index into `labels`, or -1 for a blank: [T]. None if the frames are too few.
    """
    states = np.full(2 * len(labels) + 1, BLANK)
    states[1::2] = labels
    # A blank may be jumped over only between two different labels.
    may_jump = np.concatenate([[False, False], states[2:] != states[:-2]])[: len(states)]
    emitted = log_probabilities[:, states]

    scores = np.where(np.arange(len(states)) < 2, emitted[0], -np.inf)
    moves = []
    for frame in emitted[1:]:
        earlier = np.concatenate([[-np.inf, -np.inf], scores])
        options = np.stack([scores, earlier[1:-1], np.where(may_jump, earlier[:-2], -np.inf)])
        moves.append(options.argmax(axis=0))
        scores = options.max(axis=0) + frame

    path = [max(range(len(states))[-2:], key=lambda state: scores[state])]
    if np.isneginf(scores[path[0]]):
        return None
    for move in reversed(moves):
        path.append(path[-1] - move[path[-1]])
    visited = np.array(path[::-1])
    return np.where(visited % 2 == 1, visited // 2, -1)


def peak_frames(log_probabilities: np.ndarray, labels: Sequence[int]) -> list[int] | None:
    """For each label, the frame of its aligned span at which it is likeliest."""
    if (path := forced_path(log_probabilities, labels)) is None:
        return None
    return [
        int(np.where(path == place, log_probabilities[:, label], -np.inf).argmax())
        for place, label in enumerate(labels)
    ]
