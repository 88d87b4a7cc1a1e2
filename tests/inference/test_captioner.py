import json
import shutil

import pytest
import torch
from torch.nn import functional as F

import lfan
from lfan.data.batches import stack_videos, to_device
from lfan.video.reader import Video


@torch.no_grad()
def test_alternatives_are_distinct_and_scored_by_their_probability(jolted, drawn):
    clip, wide = drawn / "test0000.mp4", ["search.beam=6"]
    captioner = lfan.Captioner.from_pretrained(jolted, overrides=wide, device="cpu")
    ranked = captioner.alternatives(clip)
    assert len({each.caption for each in ranked}) == 6
    assert ranked == sorted(ranked, key=lambda each: -each.score)
    assert ranked[0].caption == captioner.caption(clip)

    model, features = captioner._network, captioner._encode(dict(captioner._read([Video(clip)]))[0]).result()
    streams = to_device(stack_videos([features]), model.device)
    for each in ranked:
        targets = torch.tensor(model.vocabulary.encode(each.caption, 99))
        logits = model(streams, targets[None, None])
        surprise = F.cross_entropy(logits, targets, reduction="sum").item()
        assert each.score == pytest.approx(-surprise, abs=0.02)  # the noisy weights magnify rounding


def test_the_command_prints_alternatives_that_score_still_reads(cli, jolted, drawn, tmp_path):
    command = ("caption", drawn / "test0000.mp4", "--model", jolted, "--alternatives", 3)
    printed = cli(*command, "--set", "search.beam=5", "--format", "json", "--segments").out
    (row,) = json.loads(printed)
    assert row["caption"] == row["alternatives"][0]["caption"]
    assert row["segments"] == [{"start": 0, "end": 2, "caption": row["caption"]}]
    lines = [f"test0000\t{each['caption']}\t{each['score']:.2f}" for each in row["alternatives"]]
    assert len(lines) == 3
    assert cli(*command, "--set", "search.beam=5").out.splitlines() == lines
    assert len(cli(*command, "--set", "search.beam=1").out.splitlines()) == 1
    (tmp_path / "saved.json").write_text(printed)
    assert lfan.score(tmp_path / "saved.json", [drawn / "captions.jsonl"], meteor=False)["BLEU-1"] > 0


@pytest.mark.parametrize("output_format", ["json", "srt"])
def test_a_bad_file_costs_no_format_the_other_files(cli, trained, drawn, tmp_path, output_format):
    shutil.copy(drawn / "test0000.mp4", tmp_path / "good.mp4")
    (tmp_path / "empty.mp4").touch()
    out = ["--out", tmp_path / "out"] if output_format == "srt" else []
    result = cli("caption", tmp_path, "gone.mp4", "--model", trained.run, "--format", output_format, *out)
    assert result.code == 1
    assert "empty.mp4: it cannot be read" in result.err
    assert "gone.mp4: " in result.err
    kept = (tmp_path / "out/good.srt").read_text() if out else result.out
    assert trained.test.captions["test0000"] in kept.lower()
    assert "empty" not in result.out


def test_missing_extractor_weights_say_what_to_fetch(trained):
    with pytest.raises(lfan.LfanError, match=r"fetch model\.safetensors from"):
        lfan.Captioner.from_pretrained(trained.run, overrides=["recipe.streams.regions.weights=absent.pt"])


def test_a_tab_or_a_newline_in_a_name_stays_in_its_column(cli, trained, drawn, tmp_path):
    shutil.copy(drawn / "test0000.mp4", tmp_path / "a\tb\nc\u2028.mp4")
    printed = cli("caption", tmp_path, "--model", trained.run).out
    assert printed == f"a\\tb\\nc\\u2028\t{trained.test.captions['test0000']}\n"
    assert (
        len(cli("caption", tmp_path, "--model", trained.run, "--format", "srt", "--beside").out.splitlines())
        == 1
    )


def test_cues_are_sentences_whichever_way_the_model_is_named(cli, trained, drawn):
    command = ("caption", drawn / "test0000.mp4", "--model", trained.run, "--format", "srt")
    caption = trained.test.captions["test0000"]
    assert cli(*command).out.splitlines()[2] == f"{caption.capitalize()}."
    assert cli(*command, "--no-sentences").out.splitlines()[2] == caption
