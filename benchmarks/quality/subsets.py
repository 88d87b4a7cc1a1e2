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


def ids_of(subset: str, split: str) -> list[str]:
    return [video["video_id"] for video in annotations_of(subset)["videos"] if video["split"] == split]


def split_files(folder: Path, splits: dict[str, list[str]]) -> dict[str, str]:
    """Write each split's ids, and return the value of `data.splits`."""
    folder.mkdir(parents=True, exist_ok=True)
    files = {split: folder / f"{split}-{len(ids)}.txt" for split, ids in splits.items()}
    for split, file in files.items():
        file.write_text("\n".join(splits[split]))
    return {split: str(file) for split, file in files.items()}
