"""Damaged copies of every kind of file give a result or an LfanError."""

import gzip
import io
import json
import pickle
import zipfile

import numpy as np
import openpyxl
import pyarrow.parquet
import pytest

import lfan
from lfan.data.ids import read_id_list, read_id_map
from lfan.sign.instances import read_spans
from lfan.text.vocabulary import Vocabulary
from lfan.text.word_vectors import load_word_vectors
from tests.damage import JSON_PIECES, NUMBERS, damaged_copies, fuzz, mistyped_copies
from tests.features.layouts import projects

COPIES = 100
TEXT_PIECES = [*JSON_PIECES, *rb"; | \ud800 id caption split train path nan".split(), b"\t", b"\r", b"\0"]
TEXT_PIECES += ["\ufeff".encode(), "\u2028".encode(), "²".encode(), b"9" * 5000]
PICKLE_PIECES = [*NUMBERS, *(bytes([opcode]) for opcode in b"()]}012NRabestu\x81\x85\x86\x88\x8f\x90\x94")]

TEXTS = {
    "own.csv": 'Title\nvideo_id,caption,split\n007,"A cat, ""Tom""",train\nb.mp4,Ein Bär,val\n',
    "own.txt": "a\ta cat\nb\ta dog\n",
    "own.jsonl": '{"id": 1, "caption": ["a cat"]}\n{"path": "x/b.mp4", "text": "a dog", "gloss": "DOG"}\n',
    "msvd.csv": "VideoID,Start,End,Language,Description\n-4w,5,15,English,A cat\n-4w,5,15,German,Katze\n",
    "phoenix.csv": "name|video|orth|translation\nday|day/*.png|NORD REGEN|es regnet\n",
    "lists.csv": "id,caption,caption 2,subset\na,\"['a cat', 'it\\'s']\",a pet,val\n",
    "video_map.txt": "index|name|gloss|char|word\n0|S1|他|他 好|他 好\n",
    "uni-sign.txt": "sample: a, prediction: a cat\nsample: b, prediction: a dog\n",
    "timed.csv": "path,start,end,caption\nx/a.mp4,0,1.5,a cat\ny/a.mp4,0:02,1:00:03.5,a dog\n",
    "charades.txt": "a 0.0 4.5##a cat\na 4.5 9##a dog\n",
    "a.srt": "1\n00:00:01,000 --> 00:00:02,500\n<i>a cat</i>\n\n2\n00:00:03,000 --> 00:00:04,000\na dog\n",
    "a.vtt": "WEBVTT\n\nNOTE x\n\n00:01.000 --> 00:02.500 line:0\n<v Tom>a cat &amp; a dog\n",
    "panda.csv": "id,timestamp,caption\na,\"[['0:01', '0:02'], [3, 4]]\",\"['a cat', 'a dog']\"\n",
    "how2sign.csv": 'SENTENCE_NAME\tSENTENCE\n-fZc_0\t"You know\n',
}
STRUCTURES = {
    "msrvtt": {
        "videos": [{"video_id": "a", "split": "train"}],
        "sentences": [{"video_id": "a", "caption": "a cat"}],
    },
    "coco": {"images": [{"id": 0, "file_name": "a.mp4"}], "annotations": [{"image_id": 0, "caption": "a"}]},
    "vatex": [{"videoID": "a", "enCap": ["a cat"], "chCap": ["猫"], "gloss": ["CAT"], "split": "dev"}],
    "mapping": {"a": ["a cat", "a pet"], "b": "a dog"},
    "activitynet": {"a": {"timestamps": [[0, 1.5], [2, 3]], "sentences": ["a cat", "a dog"]}},
    "youcook2": {
        "database": {"a": {"subset": "val", "annotations": [{"segment": [0, 4], "sentence": "cut"}]}}
    },
    "didemo": [{"video": "a.mp4", "description": "a cat", "times": [[0, 1], [0, 0]], "num_segments": 6}],
    "tvc": [{"vid_name": "a", "ts": [1, 2.5], "clip_id": 0, "descs": [{"desc": "a cat"}, {"desc": "a pet"}]}],
    "chat": [{"videos": ["a.mp4"], "messages": [{"role": "assistant", "content": [{"text": "a cat"}]}]}],
    "care": {"info": {"split": {"train": [0]}, "itow": {6: "a"}}, "captions": {"video0": [[2, 6, 3]]}},
    "xmodaler": [{"video_id": "0", "tokens_ids": [[0, 1]], "target_ids": [[1, 0]]}],
    "rmn": [[[4, 2]], [[0, 0]], [2], [7]],
    "hmn": {"a": [["a cat", [3, 0]]]},
    "gfslt": {"dev/a": {"name": "dev/a", "gloss": ["他"], "text": "他。"}},
}


def describe(path):
    """As `lfan inspect --json` would print it."""
    return lambda: json.dumps(lfan.inspect(path))


@pytest.mark.parametrize("name", TEXTS)
def test_text_annotations(tmp_path, name):
    fuzz(
        tmp_path / name, damaged_copies(TEXTS[name].encode(), COPIES, TEXT_PIECES), describe(tmp_path / name)
    )


@pytest.mark.parametrize(
    "layout", ["msrvtt", "coco", "vatex", "mapping", "activitynet", "youcook2", "didemo", "tvc", "chat"]
)
def test_json_annotations(tmp_path, layout):
    content, path = STRUCTURES[layout], tmp_path / "a.json"
    fuzz(path, damaged_copies(json.dumps(content).encode(), COPIES, TEXT_PIECES), describe(path))
    fuzz(path, (json.dumps(copy).encode() for copy in mistyped_copies(content, COPIES)), describe(path))


def test_workbooks(tmp_path):
    """Damage to the archive would only fail its checksum, so it goes into the sheet's XML."""
    path, book, member = tmp_path / "a.xlsx", openpyxl.Workbook(), "xl/worksheets/sheet1.xml"
    for row in (["id", "start", "end", "caption"], [7, 0, 1.5, "a cat"]):
        book.active.append(row)
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}

    def packed(sheet):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, content in (members | {member: sheet}).items():
                archive.writestr(name, content)
        return buffer.getvalue()

    fuzz(path, map(packed, damaged_copies(members[member], COPIES, TEXT_PIECES)), describe(path))


def test_parquet(tmp_path):
    path, row = tmp_path / "a.parquet", {"id": "a", "start": 0, "end": 1.5, "caption": ["a cat"]}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), path, store_schema=False)
    fuzz(path, damaged_copies(path.read_bytes(), COPIES), describe(path))


@pytest.mark.parametrize("layout", ["mapping", "care", "xmodaler", "rmn", "hmn", "gfslt"])
def test_pickled_annotations(tmp_path, layout):
    projects.write_pickle(tmp_path / "a_vocab.pkl", projects.Vocabulary([*"abcde"]))
    (tmp_path / "a_vocabulary.txt").write_text("cat\nUNK\n")
    path, pack = (tmp_path / "a.dev", gzip.compress) if layout == "gfslt" else (tmp_path / "a.pkl", bytes)
    strangers = [b"\xff", {1}, (), np.array(1), np.zeros((2, 2)), np.array(["a"]), np.ones((1, 1, 1), int)]
    copies = mistyped_copies(STRUCTURES[layout], COPIES, strangers)
    fuzz(path, (pack(pickle.dumps(copy)) for copy in copies), describe(path))


@pytest.mark.parametrize(
    ("project", "name"),
    [
        (projects.rmn, "msr-vtt_captions_train.pkl"),
        (projects.rmn, "msr-vtt_vocab.pkl"),
        (projects.rmn, "msrvtt_region_feature0.h5"),
        (projects.hmn, "MSVD_C3D_test.hdf5"),
        (projects.hmn, "MSVD_vg_objects_test.hdf5"),
        (projects.hmn, "vid2language.pkl"),
        (projects.xmodaler, "resnet152/0.npy"),
        (projects.xmodaler, "resnet152/2.npy"),
        (projects.clip4caption, "MSVD_CLIP4Clip_features.pickle"),
    ],
)
def test_other_projects_files(tmp_path, project, name):
    project(tmp_path)
    path = tmp_path / name
    pieces = NUMBERS if path.suffix in (".h5", ".hdf5") else PICKLE_PIECES
    fuzz(path, damaged_copies(path.read_bytes(), COPIES // 2, pieces), describe(path))


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (read_id_map, "-4w_5_15 vid1\nmy clip.avi\tvid2\n"),
        (read_id_list, "vid1\nvid2.mp4\n"),
        (read_spans, "video_id,gloss,start,end\na,CAT,0,4\na,DOG,4,12\n"),
    ],
)
def test_ids_and_spans(tmp_path, read, text):
    path = tmp_path / "a.txt"
    fuzz(path, damaged_copies(text.encode(), COPIES, TEXT_PIECES), lambda: read(path, "utf-8"))


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("a.json", '[{"image_id": "a", "caption": "a cat"}, {"image_id": "b", "caption": "a dog"}]', False),
        ("a.txt", "a cat\na dog\n", True),
    ],
)
def test_predictions(tmp_path, name, text, lines):
    path, references = tmp_path / name, tmp_path / "references.txt"
    references.write_text(TEXTS["own.txt"])
    copies = damaged_copies(text.encode(), COPIES, TEXT_PIECES)
    fuzz(path, copies, lambda: lfan.score(path, references, lines=lines, meteor=False))


@pytest.mark.parametrize("name", ["glove.txt", "word2vec.txt", "word2vec.bin", "glove.txt.gz", "glove.zip"])
def test_word_vectors(tmp_path, name):
    path, glove = tmp_path / name, b"cat 0.5 -1\ndog 2 3e-2\nthe 0 0\n"
    with zipfile.ZipFile(tmp_path / "sound.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("glove.2d.txt"), glove, zipfile.ZIP_DEFLATED)
    content = {
        "glove.txt": glove,
        "word2vec.txt": b"3 2\n" + glove,
        "word2vec.bin": b"2 2\ncat %s\ndog %s\n" % ((np.float32([1, 2]).tobytes(),) * 2),
        "glove.txt.gz": gzip.compress(glove, mtime=0),
        "glove.zip": (tmp_path / "sound.zip").read_bytes(),
    }[name]

    def read():
        for vector in load_word_vectors(path, Vocabulary(["cat", "dog"]), width=2).values():
            assert vector.shape == (2,) and np.isfinite(vector).all()

    fuzz(path, damaged_copies(content, COPIES, [*TEXT_PIECES, *NUMBERS]), read)
