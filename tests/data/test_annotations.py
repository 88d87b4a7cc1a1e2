import gzip
import json
import pickle

import pytest

import lfan
from lfan.data.clips import Span, group_by_video
from lfan.data.formats.records import read_records
from lfan.data.ids import read_id_map
from lfan.data.matching import match_files
from lfan.runtime.errors import LfanError
from lfan.sign.instances import read_spans
from lfan.video.discovery import find_videos
from tests.builders import write

PAIRS = [("007", "Ein Bär, der läuft"), ("007", "null"), ("1e5", '他说 "hi"')]
CSV = 'video_id,caption\n007,"Ein Bär, der läuft"\n007,null\n1e5,"他说 ""hi"""\n'
LAYOUTS = {
    "plain.csv": CSV,
    "windows.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "titled.csv": "My captions\n\n" + CSV.replace("video_id,caption", " Video ID , CAPTION") + ",\n\n",
    "semicolons.csv": 'path;text\nclips\\007.mp4;Ein Bär, der läuft\nclips/007.mp4;null\n1e5.AVI;他说 "hi"\n',
    "numbered.tsv": "id\tfile\tcaption\n" + "".join(f"{n}\t{v}.mp4\t{c}\n" for n, (v, c) in enumerate(PAIRS)),
    "tabs.txt": "".join(f"{video}\t{caption}\n" for video, caption in PAIRS),
    "old-mac.txt": "".join(f"{video}\t{caption}\r" for video, caption in PAIRS),
    "spaces.txt": "".join(f"{video} {caption}\n" for video, caption in PAIRS),
    "commented.txt": "# MSVD, in English\n#\n\n" + "".join(f"{video} {text}\n" for video, text in PAIRS),
    "own.jsonl": "".join(json.dumps({"id": f"{video}.mp4", "caption": text}) + "\n" for video, text in PAIRS),
    "list.json": json.dumps(
        [{"id": "007", "caption": [PAIRS[0][1], "null"]}, {"id": "1e5", "caption": PAIRS[2][1]}]
    ),
    "vatex.json": json.dumps([{"videoID": v, "enCap": [c], "chCap": ["猫"]} for v, c in PAIRS]),
    "results.json": json.dumps([{"image_id": video, "caption": text} for video, text in PAIRS]),
    "mapping.json": json.dumps({"007": [PAIRS[0][1], "null"], "1e5": PAIRS[2][1]}),
    "coco.json": json.dumps({"annotations": [{"id": 9, "image_id": v, "caption": c} for v, c in PAIRS]}),
    "numbered.csv": 'id,Caption,Caption 2,caption.3\n007,"Ein Bär, der läuft",,null\n1e5,,"他说 ""hi""",\n',
    "pandas.tsv": f"id\tcaption\n007\t{[PAIRS[0][1], 'null']}\n1e5\t{[PAIRS[2][1]]}\n",
    "numpy.tsv": f"id\tcaption\n007\t['Ein Bär, der läuft' 'null']\n1e5\t{json.dumps([PAIRS[2][1]])}\n",
    "webvid.csv": CSV.replace("video_id,caption", "videoid,name"),
    "titles.jsonl": "".join(json.dumps({"id": v, "text": "title", "caption": c}) + "\n" for v, c in PAIRS),
    "pycocoevalcap.json": json.dumps(
        {
            video: [{"image_id": v, "id": 0, "caption": c} for v, c in PAIRS if v == video]
            for video, _ in PAIRS
        }
    ),
    "open-sora-plan.json": json.dumps([{"path": f"{v}.mp4", "cap": [c], "fps": 5} for v, c in PAIRS]),
    "nested.json": json.dumps(
        [{"id": v, "description": "title", "captions": [{"id": 0, "text": c}]} for v, c in PAIRS]
    ),
    "comments.json": json.dumps([{"id": v, "caption": c, "comments": [{"text": "wow"}]} for v, c in PAIRS]),
    "llava.json": json.dumps(
        [
            {
                "id": 0,
                "video": f"{video}.mp4",
                "conversations": [
                    {"from": "human", "value": "<video> What?"},
                    {"from": "gpt", "value": text},
                ],
            }
            for video, text in PAIRS
        ]
    ),
    "messages.jsonl": "\n".join(
        json.dumps(
            {
                "messages": [
                    {"role": "system", "content": "Be brief."},
                    {"role": "user", "content": [{"type": "video", "video": f"{video}.mp4"}]},
                    {"role": "assistant", "content": [{"type": "text", "text": text}]},
                ]
            }
        )
        for video, text in PAIRS
    ),
    "uni-sign.txt": "".join(f"sample: {video}, ground-truth: {caption}\n" for video, caption in PAIRS),
    "msrvtt.json": json.dumps({"videos": [], "sentences": [{"video_id": v, "caption": c} for v, c in PAIRS]}),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_captions(tmp_path, name):
    records = read_records(write(tmp_path, name, LAYOUTS[name]))
    assert [(record.video_id, record.caption) for record in records] == PAIRS


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "a,a cat\n", "no header"),
        ("a.csv", "id,caption\n", "no captions"),
        ("a.csv", "id,caption\na,a cat, a dog\n", "line 2, has more cells"),
        ("a.csv", 'id,caption\na,fine\nb,"a cat\nc,a dog\n', "line 3, is not valid CSV"),
        ("a.csv", "id,caption,caption\na,b,c\n", "two columns"),
        ("a.csv", "id,caption\n,a cat\n", "line 2: no video"),
        ("a.csv", "id,caption,split\na,a cat,tarin\n", "unknown split 'tarin'"),
        ("a.csv", "id,description,text\na,b,c\n", "both 'description' and 'text'.*--caption-field"),
        ("a.csv", "id,caption\n#NAME?,a cat\n", "line 2: a spreadsheet has destroyed"),
        ("a.csv", 'id,caption\na,b\n"1,23E+11",a cat\n', "line 3: a spreadsheet has destroyed"),
        ("a.json", '{"a": "a cat", "a": "a pet"}', "the key 'a' twice"),
        ("a.xlsx", CSV, "as an Excel workbook"),
        ("a.parquet", CSV, "as a Parquet file"),
        ("a.xls", CSV, "Save it as .xlsx"),
        ("a.txt", "0|a|a cat\n", "line 1: expected an id"),
        ("a.txt", "a;a cat\n", "line 1: expected an id"),
        ("a.txt", "My captions\na\ta cat\n", "line 1: expected an id"),
        ("a.txt", "a\ta cat\ttrain\n", "line 1: expected an id"),
        ("a.txt", "caption: a cat\ncaption: a dog\n", "begin with labels such as 'caption:'"),
        ("a.json", "{", "not valid JSON"),
        ("a.json", "3", "list of objects"),
        ("a.json", '[{"id": "a", "caption": null}]', "entry 1: the caption"),
        ("a.json", '[{"id": "a", "blurb": "b"}]', "--caption-field.*The fields are 'id', 'blurb'"),
        ("a.json", '[{"id": "a", "x": [{"text": "b"}], "y": [{"text": "c"}]}]', "each of 'x', 'y'"),
        ("a.json", '[{"videos": ["a", "b"], "messages": []}]', "several videos"),
        ("a.json", '{"sentences": [{"caption": "a"}]}', "entry 1: 'video_id' is missing"),
        ("a.jsonl", '{"id": "a", "caption": "b"}\n{\n', "line 2"),
    ],
)
def test_a_malformed_file_is_named_with_the_cause(tmp_path, name, text, message):
    with pytest.raises(LfanError, match=f"{name}.*{message}"):
        read_records(write(tmp_path, name, text))


def test_inspect_says_how_columns_were_read_and_can_choose_one(cli, tmp_path):
    path = write(tmp_path, "a.csv", "id,description,text,text 2,subset,set\na,x,a cat,a pet,Testing,pets\n")
    report = json.loads(cli("inspect", path, "--caption-field", "description", "--json").out)
    assert (report["captions"], report["splits"]) == (1, {"test": 1})
    assert report["notes"] == ["The splits are read from 'subset'."]
    assert (
        "'caption', 'caption2'" in lfan.inspect(write(tmp_path, "b.csv", LAYOUTS["numbered.csv"]))["notes"][0]
    )
    assert "not from 'text'" in lfan.inspect(write(tmp_path, "c.jsonl", LAYOUTS["titles.jsonl"]))["notes"][0]


def test_cares_vatex_splits_hold_only_the_videos_that_were_available(tmp_path):
    splits = {"train": [0, 1], "validate": [2], "activate_train": [1], "activate_validate": [2]}
    content = {
        "info": {"split": splits, "itow": {6: "cat"}},
        "captions": {f"video{n}": [[6]] for n in range(3)},
    }
    (tmp_path / "info_corpus.pkl").write_bytes(pickle.dumps(content))
    records = read_records(tmp_path / "info_corpus.pkl")
    assert [(each.video_id, each.split) for each in records] == [
        ("video1", "train"),
        ("video2", "validation"),
    ]


def test_xmodalers_vocabulary_needs_no_prefix(tmp_path):
    path = tmp_path / "msvd_caption_anno_train.pkl"
    path.write_bytes(pickle.dumps([{"video_id": "0", "tokens_ids": [[0, 2, 1]], "target_ids": [[2, 1, 0]]}]))
    write(tmp_path, "vocabulary.txt", "cat\na\n")
    assert read_records(path)[0].caption == "a cat"


def test_another_encoding_must_be_named(tmp_path):
    (tmp_path / "a.csv").write_bytes("id,caption\na,Bär\n".encode("cp1252"))
    with pytest.raises(LfanError, match=r"a\.csv is not utf-8.*`encoding`"):
        read_records(tmp_path / "a.csv")
    assert read_records(tmp_path / "a.csv", "cp1252")[0].caption == "Bär"


@pytest.mark.parametrize("name", ["a.csv", "a.txt", "a.jsonl"])
def test_ids_that_look_like_other_things_stay_text(tmp_path, name):
    ids = ["007", "1e5", "NA", "null", "True", "-fZc_0", "#12", "take.2", "clip.mp4"]
    line = {"a.csv": "{},null\n", "a.txt": "{} null\n", "a.jsonl": '{{"id": "{}", "caption": "null"}}\n'}[
        name
    ]
    text = "id,caption\n" * (name == "a.csv") + "".join(map(line.format, ids))
    clips = group_by_video(read_records(write(tmp_path, name, text)))
    assert [(clip.video_id, clip.captions) for clip in clips] == [(v, ["null"]) for v in [*ids[:-1], "clip"]]
    found, missing = match_files(clips, ["7", "NA.avi", "clip"], {})
    assert ([clip.file_stem for clip in found], missing[0]) == (["NA.avi", "clip"], "007")


def test_vatex_gives_the_language_that_is_asked_for(tmp_path):
    path = write(tmp_path, "vatex.json", LAYOUTS["vatex.json"])
    assert {record.caption for record in read_records(path, caption_field="chCap")} == {"猫"}
    with pytest.raises(LfanError, match="entry 1: the deCap is missing"):
        read_records(path, caption_field="deCap")


def test_predictions_are_scored_against_the_language_that_is_asked_for(cli, tmp_path):
    references = write(tmp_path, "vatex.json", LAYOUTS["vatex.json"])
    command = [
        "score",
        write(tmp_path, "a.txt", "007 猫\n"),
        "--references",
        references,
        "--json",
        "--no-meteor",
    ]
    assert json.loads(cli(*command).out)["ROUGE-L"] == 0
    assert json.loads(cli(*command, "--caption-field", "chCap").out)["ROUGE-L"] == 100


def test_msvds_corpus_gives_its_english_rows_under_the_clips_names(tmp_path):
    text = (
        "VideoID,Start,End,WorkerID,Source,AnnotationTime,Language,Description\n"
        "-4wsu,5,15,1,clean,9,English,A squirrel eats.\n\n"
        "-4wsu,5,15,2,unverified,9,German,Ein Eichhörnchen frisst.\n"
        "-4wsu,20,30,3,clean,9,English,It runs.\n"
    )
    records = read_records(write(tmp_path, "video_corpus.csv", text))
    assert [(record.video_id, record.caption) for record in records] == [
        ("-4wsu_5_15", "A squirrel eats."),
        ("-4wsu_20_30", "It runs."),
    ]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (
            "PHOENIX.corpus.csv",
            "name|video|start|end|speaker|orth|translation\n"
            "day-1|day-1/1/*.png|-1|-1|S1|NORD REGEN|es regnet\n",
            ("day-1", "day-1", ["es regnet"], ["NORD", "REGEN"]),
        ),
        (
            "how2sign.csv",
            'VIDEO_ID\tSENTENCE_NAME\tSENTENCE\n-fZc\t-fZc_0-1-rgb_front\t"You know what?\n',
            ("-fZc_0-1-rgb_front", "-fZc_0-1-rgb_front", ['"You know what?'], []),
        ),
        (
            "video_map.txt",
            "index|name|length|gloss|char|word|postag\n0|S1_P0|52|他 4|他 四 岁 。|他 四岁 。|r m w\n",
            ("S1_P0", "S1_P0", ["他四岁。"], ["他", "4"]),
        ),
        (
            "labels.dev",
            {"dev/S1_P0": {"name": "dev/S1_P0", "gloss": ["他", "4"], "text": "他四岁。"}},
            ("S1_P0", "S1_P0", ["他四岁。"], ["他", "4"]),
        ),
    ],
)
def test_sign_language_layouts(tmp_path, name, content, expected):
    is_text = isinstance(content, str)
    (tmp_path / name).write_bytes(content.encode() if is_text else gzip.compress(pickle.dumps(content)))
    (clip,) = group_by_video(read_records(tmp_path / name))
    assert (clip.video_id, clip.file_stem, clip.captions, clip.glosses) == expected


def test_spans_may_have_pandas_points_but_no_fractions(tmp_path):
    header = "video_id,gloss,start,end\n"
    assert read_spans(write(tmp_path, "a.csv", header + "a.mp4,CAT,0.0,4\n"), "utf-8") == {
        "a": [Span("CAT", 0, 4)]
    }
    for row, message in [("a,CAT,0,1.200", r"line 2.*'1\.200'"), ("", "no spans")]:
        with pytest.raises(LfanError, match=message):
            read_spans(write(tmp_path, "a.csv", header + row), "utf-8")


def test_a_label_file_runs_no_code(tmp_path):
    (tmp_path / "labels.dev").write_bytes(gzip.compress(f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR.".encode()))
    with pytest.raises(LfanError, match=r"os\.mkdir"):
        read_records(tmp_path / "labels.dev")
    assert not (tmp_path / "ran").exists()


def test_one_id_for_two_files_is_refused(tmp_path):
    records = read_records(
        write(tmp_path, "a.csv", "video_id,path,caption\nyt,a.mp4,a cat\nyt,b.mp4,a car\n")
    )
    with pytest.raises(LfanError, match="two files, 'a' and 'b'"):
        group_by_video(records)


def test_coco_file_names_lead_to_the_videos(tmp_path):
    coco = {"images": [{"id": 0, "file_name": "cat.mp4"}], "annotations": [{"image_id": 0, "caption": "a"}]}
    (clip,) = group_by_video(read_records(write(tmp_path, "coco.json", json.dumps(coco))))
    assert (clip.video_id, clip.file_stem) == ("0", "cat")


@pytest.mark.parametrize(
    ("name", "videos", "captions"),
    [
        ("msrvtt-mini/videodatainfo.json", 850, 17_000),
        ("msrvtt/train_val_videodatainfo.json", 7_010, 140_200),
        ("msvd/sents_train_lc_nopunc.txt", 1_200, 48_774),
        ("msvd/sents_val_lc_nopunc.txt", 100, 4_290),
        ("msvd/sents_test_lc_nopunc.txt", 670, 27_763),
        ("msvd/video_corpus_val.csv", 100, 4_291),
        ("msvd/msvd_val_cocofmt.json", 100, 4_291),
        ("msvd/mlds_testing_label.json", 100, 1_674),
        ("msvd/raw-captions_mapped.pkl", 1_970, 80_827),
        ("predictions/msvd_svo_lstm.json", 670, 670),
        ("sign/phoenix/PHOENIX-2014-T.test.corpus.csv", 642, 642),
        ("sign/phoenix/labels.dev", 519, 519),
        ("sign/csl-daily/labels.dev", 1_077, 1_077),
        ("sign/how2sign/how2sign_realigned_test.csv", 2_357, 2_357),
        ("sign/wlasl100/labels.tsv", 1_013, 1_013),
    ],
)
def test_real_files_have_their_published_counts(data_root, name, videos, captions):
    report = lfan.inspect(data_root / name)
    assert (report["videos"], report["captions"]) == (videos, captions)


def test_msvd_names_map_to_its_files(data_root):
    clips = group_by_video(read_records(data_root / "msvd/sents_train_lc_nopunc.txt"))
    files = find_videos(data_root / "msvd/videos")
    found, missing = match_files(clips, files, read_id_map(data_root / "msvd/youtube_mapping.txt"))
    assert {clip.file_stem for clip in found} == set(files)
    assert len(missing) == 1_200 - len(files)
    assert len(read_id_map(data_root / "msvd/youtube_mapping.txt")) == 2 * 1_970
