"""The subsets of MSR-VTT below LFAN_DATA, which these scripts share."""

import json
import os
from pathlib import Path

DATA = Path(os.environ.get("LFAN_DATA") or "data").expanduser().absolute()
EXPERIMENTS = Path(__file__).absolute().parents[2] / "experiments"


def annotations_of(subset: str) -> dict[str, list[dict]]:
    return json.loads((DATA / subset / "videodatainfo.json").read_bytes())


def captions_of(subset: str, *splits: str) -> dict[str, list[str]]:
    """Each video's captions, in the order of the sentences. The splits are `train`, `validate` and `test`."""
    file, captions = annotations_of(subset), {}
    wanted = {video["video_id"] for video in file["videos"] if video["split"] in splits}
    for sentence in file["sentences"]:
        if sentence["video_id"] in wanted:
            captions.setdefault(sentence["video_id"], []).append(sentence["caption"])
    return captions
