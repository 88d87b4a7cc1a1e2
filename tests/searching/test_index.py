"""Searching real files with the real backbone."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import lfan
from lfan.pretrained.hub_files import hub_folder
from lfan.searching import index, query, shots
from tests.builders import write_video
from tests.inference.scenes import GREEN, RED, scene

BLUE = (20, 20, 200)


@pytest.fixture(scope="module")
def encoder(siglip):
    return query.QueryEncoder(index.BACKBONE)


@pytest.fixture(scope="module")
def indexed(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    black = np.zeros((20, 48, 64, 3), np.uint8)
    write_video(folder / "videos/film.mp4", [*scene(RED, 30), *black, *scene(GREEN, 30)])
    write_video(folder / "videos/more/sea.mp4", scene(BLUE, 20))
    write_video(folder / "videos/night.mp4", black)
    lfan.SearchIndex(folder / "videos", store=folder / "index")
    return folder


@pytest.fixture
def decoded(indexed, encoder, tmp_path, monkeypatch):
    """The names of the files that are opened, in a copy of the library."""
    shutil.copytree(indexed, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(index, "QueryEncoder", lambda _: encoder)
    names, original = [], shots.open_input
    monkeypatch.setattr(shots, "open_input", lambda path: names.append(path.name) or original(path))
    return names


def best(text, videos="videos", **options):
    match = lfan.search(videos, text, store="index", **options)[0]
    return match.path.name, match.start, match.end


def test_the_query_is_embedded_as_transformers_does_it(encoder):
    from transformers import AutoTokenizer, SiglipTextModel

    folder, texts = hub_folder(index.BACKBONE), ["A dog  in a KITCHEN", "ein Bär, 一只狗 🐕", "long " * 99]
    plain = [" ".join(text.lower().split()) for text in texts]
    padding = {"padding": "max_length", "max_length": 64, "truncation": True, "return_tensors": "pt"}
    tokens = AutoTokenizer.from_pretrained(folder)(plain, **padding)["input_ids"]
    assert tokens.tolist() == list(map(encoder.tokens, texts))
    with torch.no_grad():
        expected = SiglipTextModel.from_pretrained(folder)(tokens).pooler_output
    assert torch.cosine_similarity(encoder(texts), expected).min() > 0.97


def test_each_shot_is_found_by_its_picture_and_blank_ones_are_left_out(decoded):
    found = lfan.SearchIndex("videos", store="index")
    firsts = [found.search(f"a {colour} background")[0] for colour in ("red", "green", "blue")]
    expected = [("film.mp4", 0, 3), ("film.mp4", 5, 8), ("sea.mp4", 0, 2)]
    assert [(it.path.name, it.start, it.end) for it in firsts] == expected
    assert len(found.search("a black picture")) == 3
    assert decoded == []


def test_only_new_content_is_decoded_and_nothing_is_written_among_the_videos(decoded):
    Path("videos/more/sea.mp4").rename("videos/ocean.mp4")
    os.utime("videos/film.mp4")
    assert (best("a blue background"), decoded) == (("ocean.mp4", 0, 2), [])
    write_video(Path("videos/ocean.mp4"), scene((230, 220, 20), 10))
    before = sorted(Path("videos").rglob("*"))
    assert (best("a yellow background"), decoded) == (("ocean.mp4", 0, 1), ["ocean.mp4"])
    Path("videos/ocean.mp4").unlink()
    assert best("a yellow background")[0] == "film.mp4"
    assert {*Path("videos").rglob("*")} < {*before}


def test_a_corrected_listing_counts_and_may_stand_in_for_the_videos(decoded, jolted):
    lfan.caption_library(lfan.Captioner.from_pretrained(jolted), "videos", "shots.jsonl", shots=True)
    rows = list(map(json.loads, Path("shots.jsonl").read_text().splitlines()))
    next(it for it in rows if it["start"] == 5)["caption"] = "Rosa's first steps"
    Path("shots.jsonl").write_text("".join(json.dumps(it) + "\n" for it in rows))
    assert best("rosa") != ("film.mp4", 5, 8)
    assert best("rosa", captions="shots.jsonl") == best("rosa", "shots.jsonl") == ("film.mp4", 5, 8)


def test_the_command_prints_text_or_json_and_goes_on_past_a_bad_file(decoded, cli, monkeypatch):
    monkeypatch.setattr(index, "STORES", Path("cache"))
    shutil.copytree("index", "cache/siglip2-base-patch16-224")
    Path("videos/film.mp4").rename("videos/a\tfilm.mp4")
    text = cli("search", "videos", "a green background", "--count", 1)
    path, start, end, score, _ = text.out.split("\t")
    assert (text.code, path, start, end, decoded) == (0, "videos/a\\tfilm.mp4", "5.00", "8.00", [])
    Path("videos/broken.mp4").write_text("no video")
    listed = cli("search", "videos", "a green background", "--format", "json")
    assert (listed.code, "Skipped videos/broken.mp4" in listed.err) == (1, True)
    first = {"path": "videos/a\tfilm.mp4", "start": 5, "end": 8, "caption": None}
    assert json.loads(listed.out)[0] == first | {"score": pytest.approx(float(score), abs=1e-3)}


def test_mistakes_are_named(decoded, cli):
    Path("notes.csv").write_text("video,caption\nfilm.mp4,a film\n")
    for arguments, message in {
        ("videos", " "): "Say what to find",
        ("videos", "videos/film.mp4"): "Say what to find",
        ("videos", "a " * 600): "at most 1000 characters",
        ("videos", "red", "--captions", "notes.csv"): "lfan caption",
        ("absent", "red"): "absent",
    }.items():
        result = cli("search", *arguments, "--store", "index")
        assert (result.code, message in result.err) == (1, True), result.err


def test_a_library_of_only_blank_videos_has_no_match(decoded):
    assert lfan.search("videos/night.mp4", "a dog", store="index") == []
