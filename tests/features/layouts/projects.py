"""Small files in other projects' layouts, built from descriptions of them.

Video number n, counted from 0, has the caption `caption(n)`, and every one of its values is n + 1.
Each builder returns the `data` section that reads its files.
"""

import json
import pickle

import h5py
import numpy as np
import torch

COUNT = 12  # past ten, so that the order by name differs from the order by number
SPLITS = {"train": range(8), "valid": range(8, 10), "test": range(10, COUNT)}
WORDS = ["a", *(f"thing{number}" for number in range(COUNT))]


class Vocabulary:
    def __init__(self, words):
        self.idx2word, self.nwords = words, len(words)
        self.word2idx = {word: index for index, word in enumerate(words)}


def caption(number):
    return f"a thing{number}"


def values(number, *shape):
    return np.full(shape, number + 1, np.float32)


def rows(numbers, *shape):
    return np.stack([values(number, *shape) for number in numbers])


def write_hdf5(path, datasets):
    with h5py.File(path, "w") as file:
        for name, array in datasets.items():
            file[name] = array
    return path


def write_pickle(path, content):
    path.write_bytes(pickle.dumps(content, protocol=3))
    return path


def write_regions(path, numbers, frames=3, width=6):
    boxes = np.broadcast_to(np.float32([0.1, 0.2, 0.5, 0.7, 0.2]), (len(numbers), frames, 4, 5))
    return write_hdf5(path, {"vfeats": rows(numbers, frames, 4, width), "sfeats": boxes})


def write_joined(path, numbers, frames=3):
    """Appearance, then motion, which is negative."""
    joined = np.concatenate([rows(numbers, frames, 1536), -rows(numbers, frames, 1024)], axis=-1)
    return write_hdf5(path, {"feats": joined})


def rmn(folder):
    write_joined(folder / "msr-vtt_features.h5", range(COUNT))
    write_regions(folder / "msrvtt_region_feature0.h5", range(5))
    write_regions(folder / "msrvtt_region_feature1.h5", range(5, COUNT))
    write_pickle(folder / "msr-vtt_vocab.pkl", Vocabulary(["<pad>", "<start>", "<end>", "<unk>", *WORDS]))
    train = list(SPLITS["train"])[::-1]
    tokens = [torch.tensor([4, 5 + number, 2, 0, 0]) for number in train]
    write_pickle(folder / "msr-vtt_captions_train.pkl", (tokens, tokens, [3] * len(train), train))
    for name, split in (("val", "valid"), ("test", "test")):
        lines = "".join(f"{number}\t{caption(number)}\n" for number in SPLITS[split])
        (folder / f"msr-vtt_{name}_references.txt").write_text(lines)
    return {
        "annotations": {
            "train": "msr-vtt_captions_train.pkl",
            "validation": "msr-vtt_val_references.txt",
            "test": "msr-vtt_test_references.txt",
        },
        "features": {
            "appearance": "msr-vtt_features.h5",
            "motion": "msr-vtt_features.h5",
            "regions": "msrvtt_region_feature*.h5",
        },
        "row_ids": f"0..{COUNT - 1}",
    }


def hmn(folder):
    for split, numbers in SPLITS.items():
        for name, width, shortest in (("inceptionresnetv2", 7, 4), ("C3D", 5, 1)):
            videos = {f"video{n}": values(n, shortest + n % 3, width).astype(float) for n in numbers}
            write_hdf5(folder / f"MSVD_{name}_{split}.hdf5", videos)
        objects = {f"video{n}/feats": values(n, n % 4, 6) for n in numbers}
        write_hdf5(folder / f"MSVD_vg_objects_{split}.hdf5", objects)
        write_pickle(folder / f"MSVD_{split}_list.pkl", [f"video{n}" for n in numbers])
    language = {
        f"video{n}": [(caption(n), np.array([3, 4 + n, 0]), np.zeros(4), np.zeros((1, 4)), [], [])]
        for n in range(COUNT)
    }
    write_pickle(folder / "vid2language.pkl", language)
    return {
        "annotations": "vid2language.pkl",
        "splits": {split: f"MSVD_{split}_list.pkl" for split in SPLITS},
        "features": {
            "appearance": "MSVD_inceptionresnetv2_*.hdf5",
            "motion": "MSVD_C3D_*.hdf5",
            "regions": "MSVD_vg_objects_*.hdf5",
        },
        "feature_frames": 3,
    }


def care(folder):
    clip = {f"video{n}": values(n, 60, 8) for n in range(COUNT)}
    write_hdf5(folder / "CLIP_ViT-B-32.hdf5", clip | {"max_len": 60})
    write_hdf5(folder / "audio.hdf5", {f"video{n}": values(n, 5) for n in range(COUNT)})
    info = {
        "split": dict(zip(["train", "validate", "test"], map(list, SPLITS.values()), strict=True)),
        "itow": dict(enumerate(["<pad>", "<unk>", "<bos>", "<eos>", "<mask>", "<vis>", *WORDS])),
    }
    captions = {f"video{n}": [[2, 6, 7 + n, 3]] for n in range(COUNT)}
    write_pickle(folder / "info_corpus.pkl", {"info": info, "captions": captions})
    references = {
        f"video{n}": [{"image_id": f"video{n}", "cap_id": 0, "caption": caption(n)}] for n in range(COUNT)
    }
    write_pickle(folder / "refs.pkl", references)
    return {
        "annotations": "info_corpus.pkl",
        "features": {"appearance": "CLIP_ViT-B-32.hdf5", "audio": "audio.hdf5"},
        "feature_frames": 4,
    }


def xmodaler(folder):
    (folder / "resnet152").mkdir()
    for n in range(COUNT):
        array = values(n, 2 + n % 3, 8)
        with (folder / f"resnet152/{n}.npy").open("wb") as file:  # its .npy files may hold an archive
            if n % 3 == 0:
                np.save(file, array)
            else:
                np.savez(file, **({"x": array} if n % 3 == 1 else {"boxes": array[0], "features": array}))
    (folder / "msvd_vocabulary.txt").write_text("\n".join([*WORDS, "UNK"]) + "\n")
    entries = [
        [{"video_id": str(n)}, {"video_id": n}, {"image_id": str(n)}][n % 3]
        | {"tokens_ids": np.uint32([[0, 1, 2 + n, 0]]), "target_ids": np.int32([[1, 2 + n, 0, -1]])}
        for n in SPLITS["train"]
    ]
    write_pickle(folder / "msvd_caption_anno_train.pkl", entries)
    for split in ("valid", "test"):
        coco = {
            "images": [{"id": n, "file_name": f"clip{n}.avi"} for n in SPLITS[split]],
            "annotations": [{"id": 0, "image_id": n, "caption": caption(n)} for n in SPLITS[split]],
        }
        (folder / f"captions_{split}.json").write_text(json.dumps(coco))
    return {
        "annotations": {
            "train": "msvd_caption_anno_train.pkl",
            "validation": "captions_valid.json",
            "test": "captions_test.json",
        },
        "features": {"appearance": "resnet152"},
    }


def clip4caption(folder):
    features = {f"vid{n + 1}": values(n, 2 + n % 3, 8) for n in range(COUNT)}
    write_pickle(folder / "MSVD_CLIP4Clip_features.pickle", features)
    write_pickle(folder / "raw-captions.pkl", {f"vid{n + 1}": [caption(n).split()] for n in range(COUNT)})
    return {
        "annotations": "raw-captions.pkl",
        "splits": {"train": "vid1..vid8", "validation": "vid9..vid10", "test": "vid11..vid12"},
        "features": {"appearance": "MSVD_CLIP4Clip_features.pickle"},
    }


PROJECTS = [rmn, hmn, care, xmodaler, clip4caption]
