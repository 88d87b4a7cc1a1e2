import json

import pytest
import sacrebleu

import lfan
from lfan.metrics import SCORERS
from lfan.metrics.meteor import java_available
from lfan.runtime.errors import LfanError

REFERENCES = (
    "vid1\ta man cuts an onion\nvid1\ta cook chops\nvid2\ta cat sleeps on a bed\nvid3\ttwo dogs run fast\n"
)


@pytest.fixture
def score(tmp_path):
    (tmp_path / "references.txt").write_text(REFERENCES)

    def run(predictions, **options):
        path = tmp_path / ("predictions.txt" if isinstance(predictions, str) else "predictions.json")
        if not isinstance(predictions, str):
            predictions = json.dumps([{"video_id": video, "caption": text} for video, text in predictions])
        path.write_text(predictions, encoding="utf-8")
        return lfan.score(path, tmp_path / "references.txt", **{"meteor": False} | options)

    return run


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("msvd_scn.txt", ["--lines"], [51.096, 33.541, 70.554, 77.673]),
        ("msvd_svo_lstm.json", ["--id-prefix", "vid"], [37.970, 30.018, 64.639, 60.416]),
    ],
)
def test_published_msvd_scores_are_reproduced(cli, data_root, name, options, expected):
    if not java_available():
        pytest.skip("needs Java")
    references = data_root / "msvd/sents_test_lc_nopunc.txt"
    result = cli("score", data_root / "predictions" / name, "--references", references, "--json", *options)
    scores = json.loads(result.out)
    assert [scores[key] for key in ("BLEU-4", "METEOR", "ROUGE-L", "CIDEr")] == pytest.approx(
        expected, abs=0.001
    )


def test_only_the_named_videos_count_and_case_and_punctuation_do_not(score):
    scores = score([("vid2", "A cat sleeps on a bed."), ("vid3", "Two\rdogs ||| run\u2028fast!")])
    assert [scores[key] for key in ("BLEU-4", "ROUGE-L", "CIDEr")] == pytest.approx([100, 100, 1000])


@pytest.mark.parametrize("separator", ["\r", "\u2028", "\x85", "|||"])
def test_a_break_inside_a_caption_moves_no_other_caption(score, separator):
    clean = [("vid1", "a man"), ("vid2", "a cat sleeps")]
    assert score([("vid1", f"a{separator}man"), clean[1]]) == score(clean)


def test_an_empty_prediction_scores_nothing(score):
    assert score("\na cat sleeps on a bed\n\n", lines=True)["ROUGE-L"] == pytest.approx(100 / 3)


@pytest.mark.parametrize("empty", ["", " ", "..."])
def test_an_empty_prediction_beside_an_id_counts_too(score, empty):
    assert score([("vid1", empty), ("vid2", "a cat sleeps on a bed")])["ROUGE-L"] == pytest.approx(50)


def test_the_share_of_videos_that_have_predictions_is_stated(score, caplog):
    with caplog.at_level("INFO", "lfan"):
        score([("vid1", "a man"), ("vid2", "a cat")])
    assert "2 of the 3 videos" in caplog.text


def test_ids_can_be_mapped(score, tmp_path):
    (tmp_path / "map.txt").write_text("onion_1_5 vid1\nvid2 cat_0_9\n")
    expected = score([("vid1", "a man"), ("vid2", "a cat")])
    assert score([(1, "a man"), (2, "a cat")], id_prefix="vid") == expected
    assert score([("onion_1_5", "a man"), ("cat_0_9.avi", "a cat")], id_map=tmp_path / "map.txt") == expected


@pytest.mark.parametrize(
    ("predictions", "options", "message"),
    [
        ([(1, "a man")], {}, "'1'.*'vid1'.*--id-prefix"),
        ([("vid1", "a"), ("vid1", "b")], {}, "several predictions for 'vid1'"),
        ("a man\na cat\n", {}, "--lines"),
        ("a man\na cat\n", {"lines": True}, "2 lines.*3 videos"),
    ],
)
def test_predictions_that_do_not_match_are_refused(score, predictions, options, message):
    with pytest.raises(LfanError, match=message):
        score(predictions, **options)


def test_without_java_only_meteor_is_missing(score, monkeypatch, caplog):
    monkeypatch.setenv("PATH", "")
    scores = score([("vid1", "a man"), ("vid2", "a cat")], meteor=True)
    assert [key for key, value in scores.items() if value is None] == ["METEOR"]
    assert "METEOR is unavailable" in caplog.text


def test_one_video_gets_a_note_about_cider(score, caplog):
    score([("vid1", "a man")])
    assert "for one video" in caplog.text


def test_the_published_csl_daily_bleu_is_reproduced(cli, data_root):
    files = [data_root / f"predictions/csl_daily_{name}.txt" for name in ("signcl", "references")]
    result = cli("score", files[0], "--references", files[1], "--reference-lines", "--sacrebleu", "--json")
    scores = json.loads(result.out)
    assert [round(scores[f"BLEU-{n}"], 2) for n in (1, 2, 3, 4)] == [46.83, 32.20, 22.35, 15.99]
    assert "tok:13a" in scores["signature"]


def test_sacrebleu_keeps_case_and_takes_any_number_of_references(score):
    predictions = ["A man cuts an onion", "a cat sleeps on it", "two dogs run fast"]
    references = [
        ["a man cuts an onion", "a cat sleeps on a bed", "two dogs run fast"],
        ["a cook chops", None, None],
    ]
    expected = sacrebleu.corpus_bleu(predictions, references).score
    assert score("\n".join(predictions), lines=True, sacrebleu=True)["BLEU-4"] == pytest.approx(expected)


@pytest.mark.parametrize("name", SCORERS)
def test_the_main_metric_follows_from_statistics_by_video(name):
    references = {
        "1": ["a man cuts an onion", "a cook chops"],
        "2": ["a cat sleeps on a bed"],
        "3": ["dogs run"],
    }
    predictions = {"1": "a man cuts an apple", "2": "a cat sleeps", "3": ""}
    scorer = SCORERS[name](references, SCORERS[name].Config(type=name))
    assert scorer.main_score(predictions) == pytest.approx(
        scorer.all_scores(predictions, False)[scorer.main_metric]
    )
    assert scorer.main_score(predictions) > 0
