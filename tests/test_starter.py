"""The model that ships in the package."""

import json
import shutil
from pathlib import Path

import pytest

import lfan
from lfan.checkpoint.finding import STARTERS, load_checkpoint
from lfan.checkpoint.provenance import trained_on
from lfan.runtime.errors import LfanError
from lfan.text.echoes import echoes
from tests.formats.archives import unpack

# The release's caption and confidence in float32, for those of msrvtt-mini's first 20 validation clips that
# it did not mistake for blank. It is never regenerated.
RECORDED = json.loads((Path(__file__).parent / "formats/starter-2.json").read_text())

EXACT = "recipe.streams.appearance.int8=false"
ECHOING = ["video6547", "video6749", "video305"]

pytestmark = pytest.mark.usefixtures("siglip")


@pytest.fixture
def annotations(data_root):
    return data_root / "msrvtt-mini/videodatainfo.json"


def captions_of(names, annotations, *overrides):
    starter = lfan.Captioner.from_pretrained("starter-2", overrides=overrides, device="cpu")
    return dict(
        zip(names, starter.caption_many(annotations.parent / f"videos/{it}.mp4" for it in names), strict=True)
    )


def test_it_is_small_and_holds_no_captions():
    entries = load_checkpoint("starter-2").corpus.entries
    assert entries and not any(entries.values())
    assert sum(file.stat().st_size for folder in {*STARTERS.values()} for file in folder.iterdir()) <= 28e6


def test_it_knows_no_clip_that_it_is_scored_on(annotations):
    ids = {video["video_id"] for video in json.loads(annotations.read_text())["videos"]}
    assert not ids & load_checkpoint("starter-2").corpus.entries.keys()


def test_in_float32_it_gives_the_recorded_captions(annotations):
    results = captions_of(RECORDED, annotations, "recipe.streams.appearance.int8=false")
    assert {
        name: [it.caption, pytest.approx(it.confidence, abs=0.005)] for name, it in results.items()
    } == RECORDED


def test_in_int8_it_ranks_those_captions_high_and_calls_no_screen_recording_blank(annotations):
    """int8 differs between processors, and often tips a near tie."""
    results = captions_of([*RECORDED, "video7027", "video7333"], annotations)
    assert not any(each.blank for each in results.values())
    leading = {name: [each.caption for each in it.alternatives[:5]] for name, it in results.items()}
    assert sum(caption in leading[name] for name, (caption, _) in RECORDED.items()) >= len(RECORDED) / 2


def test_the_default_puts_a_caption_that_echoes_after_the_others(data_root):
    """On these validation clips, starter-2 says a word twice."""
    videos = [data_root / f"msrvtt-stills/videos/{name}.mp4" for name in ECHOING]
    before, now = (
        list(lfan.Captioner.from_pretrained(name, overrides=[EXACT]).caption_many(videos))
        for name in ("starter-2", None)
    )
    assert all(echoes(each.caption) for each in before)
    for old, new in zip(before, now, strict=True):
        assert new.caption == next(it.caption for it in old.alternatives if not echoes(it.caption))


def test_evaluating_it_on_clips_that_it_learnt_from_counts_them(data_root, tmp_path):
    stills = json.loads((data_root / "msrvtt-stills/videodatainfo.json").read_text())["videos"]
    for split in ("train", "test"):
        name = next(video["video_id"] for video in stills if video["split"] == split)
        shutil.copy(data_root / f"msrvtt-stills/videos/{name}.mp4", tmp_path / f"from-{split}.mp4")
    (tmp_path / "captions.csv").write_text("video,caption\nfrom-train,a thing\nfrom-test,another thing\n")
    result = lfan.evaluate("starter", videos=tmp_path, captions=tmp_path / "captions.csv", meteor=False)
    assert (len(result.captions), result.scores["leaked_videos"]) == (2, 1)


def test_a_run_that_was_tuned_from_it_before_format_4_inherits_its_clips(tmp_path, monkeypatch):
    unpack("v3.zip", tmp_path, monkeypatch)
    own, config = trained_on(Path("tuned")), Path("tuned/config.yaml")
    config.write_text(config.read_text().replace("run: start", "run: starter-2"))
    assert trained_on(Path("tuned")) == [*own, *trained_on(STARTERS["starter-2"])]


def test_it_captions_a_folder_past_a_bad_file(cli, data_root, tmp_path):
    shutil.copy(data_root / "msrvtt-mini/videos/video7021.mp4", tmp_path / "ball.mp4")
    (tmp_path / "bad.mp4").write_text("junk")
    result = cli("caption", tmp_path)
    assert result.code == 1 and "bad.mp4" in result.err
    assert result.out.startswith("ball\t") and "baseball" in result.out


def test_a_copy_that_lost_its_profiles_is_refused(tmp_path):
    folder = shutil.copytree(STARTERS["starter-2"], tmp_path / "copy")
    (folder / "profiles.safetensors").unlink()
    with pytest.raises(LfanError, match=r"profiles\.safetensors"):
        load_checkpoint(folder)


def test_int8_can_be_switched_off_and_the_backbones_weights_are_still_checked():
    usual, exact = (
        load_checkpoint(None, it).description for it in ([], ["recipe.streams.appearance.int8=false"])
    )
    assert [each.recipe.streams["appearance"].int8 for each in (usual, exact)] == [True, False]
    assert exact.weights_digests == usual.weights_digests != {}


def test_a_listing_is_not_continued_in_another_precision(cli, drawn, tmp_path):
    command = ("caption", drawn / "test0000.mp4", "--format", "jsonl", "--out", tmp_path / "out.jsonl")
    assert cli(*command).code == 0
    assert "other options" in cli(*command, "recipe.streams.appearance.int8=false").err
