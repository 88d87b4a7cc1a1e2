"""Subtitles and sidecars: caption files that are named like their videos."""

import random

import pytest
import srt
import webvtt

import lfan
from lfan.data.clips import group_by_video
from lfan.data.formats.records import read_annotations, read_records
from lfan.runtime.errors import LfanError

LITERAL = [
    "{laughing} he drops it",
    r"he opens C:\home\New",
    "x<y and z>3",
    "a<b or c>d",
    "42",
    "left --> right",
]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


def subtitles(suffix, texts):
    """A cue for each second."""
    mark, head = (".", "WEBVTT\n\n") if suffix == "vtt" else (",", "")
    timing = "00:00:{:02}" + mark + "000"
    return head + "".join(
        f"{at + 1}\n{timing.format(at)} --> {timing.format(at + 1)}\n{text}\n\n"
        for at, text in enumerate(texts)
    )


def read(path, **options):
    return [(clip.video_id, *clip.captions) for clip in group_by_video(read_records(path, **options))]


def captions(folder, suffix, texts):
    write(folder, {f"a.{suffix}": subtitles(suffix, texts)})
    return [record.caption for record in read_records(folder / f"a.{suffix}")]


@pytest.mark.parametrize("suffix", ["srt", "vtt"])
def test_text_stays_as_written_and_tags_go(tmp_path, suffix):
    code = "{\\an8}" if suffix == "srt" else ""
    tagged = code + '<font color="red"><I>a</I></font><br><c.loud>b</c><00:00:01.500> <v.first Ann>c'
    texts = [tagged, *LITERAL, " \nafter a blank", "around\n \na blank", "", "it shows\n42", "it shows\n43"]
    expected = ["a b c", *LITERAL, "after a blank", "around a blank", "", "it shows 42", "it shows 43"]
    assert captions(tmp_path, suffix, texts) == expected


@pytest.mark.parametrize("suffix", ["srt", "vtt"])
def test_lfans_own_subtitles_are_read_back(tmp_path, suffix):
    texts = [*LITERAL, "<i>a tag</i>", "{\\an8} &amp;"]
    segments = [lfan.Segment(at, at + 1, text) for at, text in enumerate(texts)]
    write(tmp_path, {f"a.{suffix}": getattr(lfan, f"to_{suffix}")(segments)})
    assert [record.caption for record in read_records(tmp_path)] == texts


def test_ordinary_files_are_read_as_other_parsers_read_them(tmp_path):
    rng = random.Random(0)
    words = ["a", "cat", "Bär", "7", "猫", "-", "no!"]
    texts = [
        "\n".join(" ".join(rng.choices(words, k=3)) for _ in range(rng.randint(1, 3))) for _ in range(50)
    ]
    others = {
        "srt": [cue.content for cue in srt.parse(subtitles("srt", texts))],
        "vtt": [cue.text for cue in webvtt.from_string(subtitles("vtt", texts))],
    }
    for suffix, cues in others.items():
        assert captions(tmp_path, suffix, texts) == [" ".join(cue.split()) for cue in cues]


def test_webvtts_comments_and_names_are_not_text(tmp_path):
    text = "WEBVTT\n\n00:01.000 --> 00:02.000\none\n\nNOTE a\nremark\n\n"
    text += "last cue\n00:03.000 --> 00:04.000\ntwo\n\nNOTE x"
    assert read(write(tmp_path, {"a.vtt": text})) == [("a@1-2", "one"), ("a@3-4", "two")]


@pytest.mark.parametrize("suffix", ["srt", "vtt"])
@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([" \nno", "no\n ", "no\nno", "no\n ", "no\nwait", "wait\n "], {0: "no", 2: "no", 4: "wait"}),
        (["a", "a\nb", "a\nb\nc", "b\nc\nd", " \n ", " \nd"], {0: "a", 1: "b", 2: "c", 3: "d", 5: "d"}),
        (["no", "no", "no"], {0: "no", 1: "no", 2: "no"}),
        (["a", "a\nb", "c", "d"], {0: "a", 1: "a b", 2: "c", 3: "d"}),
    ],
    ids=["youtube", "three rows", "said thrice", "one repeat"],
)
def test_only_rolling_subtitles_lose_their_repeats(tmp_path, suffix, texts, expected):
    write(tmp_path, {f"a.{suffix}": subtitles(suffix, texts)})
    assert read(tmp_path) == [(f"a@{at}-{at + 1}", text) for at, text in expected.items()]


@pytest.mark.parametrize(
    ("name", "beside", "video"),
    [
        *(
            (f"a.{tag}", "a.mp4", "a")
            for tag in ("en", "pt-BR", "zh-Hans", "en-orig", "eng.forced", "mp4.de")
        ),
        ("a.en", "a.en.MP4", "a.en"),
        ("take.two", "b.mp4", "take.two"),
        ("a.hd", "b.mp4", "a.hd"),
    ],
)
def test_a_language_is_no_part_of_the_videos_name(tmp_path, name, beside, video):
    write(tmp_path, {f"{name}.vtt": subtitles("vtt", ["x"]), beside: ""})
    assert read(tmp_path) == read(tmp_path / f"{name}.vtt") == [(f"{video}@0-1", "x")]


def test_two_languages_of_one_video_need_a_choice(tmp_path):
    names = ["a.en", "a.en-GB", "a.de", "b.en-US", "b", "c", "d.de"]
    write(tmp_path, {f"{name}.srt": subtitles("srt", [name]) for name in names})
    with pytest.raises(LfanError, match=r"several languages: 'de', 'en-gb', 'en'.*--caption-field"):
        read(tmp_path)
    assert read(tmp_path, caption_field="EN") == [("a@0-1", "a.en"), ("b@0-1", "b.en-US"), ("c@0-1", "c")]
    assert "4 files are passed over" in " ".join(lfan.inspect(tmp_path, caption_field="en")["notes"])
    with pytest.raises(LfanError, match="No subtitles are in the language 'fr'"):
        read(write(tmp_path / "other", {"a.de.srt": ""}), caption_field="fr")


def test_a_sidecar_is_one_caption_whatever_it_resembles(tmp_path):
    texts = {
        "a.txt": "\ufeffa cat\r\nsits\r\n",
        "b.mov.TXT": "id,caption",
        "train/c.txt": "scene 1 2 men walk",
    }
    write(tmp_path, {**texts, "a.MP4": "", "b.mov": "", "train/c.mkv": "", "README.txt": "read me"})
    assert read(tmp_path) == [("a", "a cat sits"), ("b", "id,caption"), ("c", "scene 1 2 men walk")]
    assert read_records(tmp_path)[2].split == "train"
    assert lfan.score({"a": "a cat sits"}, tmp_path, meteor=False)["ROUGE-L"] == pytest.approx(100)

    write(tmp_path, {"a.srt": subtitles("srt", ["hello"])})
    assert "data.format=sidecars" in read_annotations(tmp_path).notes[0]
    write(tmp_path, {"a.mp4.txt": "a dog"})
    with pytest.raises(LfanError, match="two formats or files"):
        read(tmp_path, format="sidecars")


def test_sidecars_apart_from_their_videos_need_the_format_named(tmp_path):
    write(tmp_path, {"a.txt": "a cat", "b.txt": "a dog"})
    with pytest.raises(LfanError, match=r"data\.format=sidecars"):
        read(tmp_path)
    assert read(tmp_path, format="sidecars") == [("a", "a cat"), ("b", "a dog")]
