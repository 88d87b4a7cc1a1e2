"""The instances of the commonest glosses in a plane, beside every gloss's ratio."""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from lfan.io.owned import OwnedFile

GLOSSES_SHOWN = 10


def draw_density(
    path: Path, instances: np.ndarray, glosses: Sequence[str], ratios: Mapping[str, float]
) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4.5), layout="constrained")
    plane, spread = figure.subplots(1, 2)
    centred = instances - instances.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1][:, :2]
    points = np.pad(centred @ axes, ((0, 0), (0, 2 - axes.shape[1])))
    plane.scatter(*points.T, s=6, color="lightgrey")
    shown = [gloss for gloss, _ in Counter(glosses).most_common(GLOSSES_SHOWN)]
    dots = [plane.scatter(*points[np.array(glosses) == gloss].T, s=18) for gloss in shown]
    legend = plane.legend(dots, shown, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    for label in legend.get_texts():
        label.set_parse_math(False)
    plane.set_title("Instances of the commonest glosses")
    plane.set(xlabel="first principal axis", ylabel="second principal axis")

    overall = float(np.mean(list(ratios.values())))
    spread.bar(range(len(ratios)), sorted(ratios.values()), width=1)
    spread.axhline(overall, color="black", linewidth=1)
    spread.set_title(f"Sign Density Ratio: {overall:.2f}%")
    spread.set(xlabel="glosses, tightest first", ylabel="ratio (%)")
    figure.savefig(picture := io.BytesIO(), format=path.suffix[1:].lower(), dpi=120)
    OwnedFile(path).write(picture.getvalue())
