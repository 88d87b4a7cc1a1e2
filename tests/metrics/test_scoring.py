import json
from itertools import zip_longest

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


def test_partial_coverage_is_part_of_the_result(score):
    pairs = [("vid1", "a man"), ("vid2", "a cat"), ("vid3", "dogs")]
    whole, part = score(pairs), score(pairs[:2])
    assert list(whole) == ["BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4", "METEOR", "ROUGE-L", "CIDEr", "identified"]
    assert {key: part[key] for key in part.keys() - whole} == {"scored_videos": 2, "total_videos": 3}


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
    result = cli(
        "score", files[0], "--references", files[1], "--reference-lines", "--scorer=sacrebleu", "--json"
    )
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
    assert score("\n".join(predictions), lines=True, scorer="sacrebleu")["BLEU-4"] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["coco", "sacrebleu"])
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


@pytest.mark.parametrize("sizes", [(1, 1), (2, 2), (1, 2)])
def test_sacrebleus_own_scores_and_signature_come_out(sizes):
    predictions = {"a": "The man cuts it, twice.", "b": "a cat sleeps"}
    texts = [["The man cuts it twice.", "A cook cuts it, slowly"], ["a cat sleeps on a bed", "cats sleep"]]
    references = {video: group[:size] for video, group, size in zip("ab", texts, sizes, strict=True)}
    scores = lfan.score(predictions, references, scorer={"type": "sacrebleu", "tokenize": "intl"})
    for order in (1, 2, 3, 4):
        bleu = sacrebleu.BLEU(tokenize="intl", max_ngram_order=order)
        expected = bleu.corpus_score(list(predictions.values()), list(zip_longest(*references.values())))
        assert scores[f"BLEU-{order}"] == expected.score
    assert scores["signature"] == str(bleu.get_signature())


def test_dictionaries_score_as_files_do(score, tmp_path):
    predictions = {"vid1": "a man cuts", "vid2.mp4": "a cat", "vid3": ""}
    references = {
        "vid1": ["a man cuts an onion", "a cook chops"],
        "vid2": "a cat sleeps on a bed",
        "vid3": ("two dogs run fast",),
    }
    expected = score(predictions.items())
    assert lfan.score(predictions, references, meteor=False) == expected
    assert lfan.score(predictions, tmp_path / "references.txt", meteor=False) == expected
    assert lfan.score(tmp_path / "predictions.json", references, meteor=False) == expected
    numbered = dict(enumerate(predictions.values(), start=1))
    assert lfan.score(numbered, references, id_prefix="vid", meteor=False) == expected


@pytest.mark.parametrize(
    ("predictions", "references", "options", "message"),
    [
        ({}, {"a": "x"}, {}, "predictions is empty"),
        ({"a": None}, {"a": "x"}, {}, "predictions give None for 'a'"),
        ({"a": ["x", "y"]}, {"a": "x"}, {}, "several predictions for 'a'"),
        ({"a": "x"}, {"a": [["x"]]}, {}, "references give .* for 'a'"),
        ({1.5: "x"}, {"a": "x"}, {}, "the key 1.5"),
        ({"b": "x"}, {"a": "x"}, {}, "no references: 'b'"),
        (["x"], {"a": "x"}, {}, "predictions must be a file, or a dictionary"),
        ({"a": "x"}, [["x"]], {}, "references must be files, or a dictionary"),
        ({"a": "x"}, {"a": "x"}, {"lines": True}, "not a dictionary"),
        ({"a": "x"}, {"a": "x"}, {"scorer": "spice"}, "no scorer 'spice', only 'coco', 'sacrebleu'"),
        ({"a": "x"}, {"a": "x"}, {"tokenize": "zh"}, "Add --scorer sacrebleu"),
    ],
)
def test_faulty_arguments_are_named(predictions, references, options, message):
    with pytest.raises(LfanError, match=message):
        lfan.score(predictions, references, **options)


def rouge(folder, predictions, references, suffix="csv", **options):
    paths = [folder / f"{name}.{suffix}" for name in ("ours", "theirs")]
    for path, text in zip(paths, (predictions, references), strict=True):
        path.write_text(text, encoding="utf-8")
    return lfan.score(*paths, meteor=False, **options)["ROUGE-L"]


def test_timed_predictions_are_scored_by_their_span(tmp_path):
    references = "id,start,end,caption\na,0,1.5,cut it\na,1.5,4,fry them\nb,2,6,dogs run\n"
    for predictions in [
        "path,start,end,caption\nv/a.mp4,0:01.5,4.0,fry them\nv/a.mp4,0,1.5,cut it\n",
        "id,caption\na@1.50-4.0,fry them\na@0-1.5,cut it\nb,dogs run\n",
    ]:
        assert rouge(tmp_path, predictions, references) == pytest.approx(100)
    for predictions in ["id,start,end,caption\nb,2,5,dogs run\n", "id,caption\na,cut it\n"]:
        with pytest.raises(LfanError, match="needs the start and end of its references"):
            rouge(tmp_path, predictions, references)


def test_predictions_for_files_with_one_stem_stay_apart(tmp_path):
    references = "path,caption\ncats/1.mp4,a cat\ndogs/1.mp4,two dogs\n"
    assert rouge(tmp_path, "path,caption\nv/dogs/1.mp4,two dogs\n", references) == pytest.approx(100)
    with pytest.raises(LfanError, match="any of 'cats/1', 'dogs/1'"):
        rouge(tmp_path, "id,caption\n1,a cat\n", references)


def test_a_column_of_predictions_wins_over_the_captions_beside_it(tmp_path):
    table = "id,caption,prediction\na,a cat,a cat\nb,two dogs,no\n"
    assert rouge(tmp_path, table, table) == pytest.approx(50)


def test_labelled_lines_are_refused_and_can_be_paired_by_id(tmp_path):
    predictions = "sample: S1_P0, prediction: it rains\nsample: S2_P0, prediction: no\n"
    references = "sample: S1_P0, ground-truth: it rains\nsample: S2_P0, ground-truth: snow falls\n"
    assert rouge(tmp_path, predictions, references, "txt") == pytest.approx(50)
    rouge(tmp_path, "2 men: a duel\nnote: rain\n", "3 men fight\nit rains\n", "txt", reference_lines=True)
    with pytest.raises(LfanError, match="such as 'sample: S1_P0,', which would be scored as words"):
        rouge(tmp_path, predictions, references, "txt", reference_lines=True)
    with pytest.raises(LfanError, match="such as 'v1'"):
        rouge(tmp_path, "v1 a cat\nv2 a dog\n", "v1 a cat\nv2 a dog\n", "txt", lines=True)


@pytest.mark.parametrize("scorer", ["coco", "sacrebleu"])
def test_both_spellings_of_an_accent_score_alike(scorer):
    composed, decomposed = {"a": "caf\xe9", "b": "the\u0301"}, {"a": "cafe\u0301", "b": "th\xe9"}
    assert lfan.score(composed, decomposed, scorer=scorer, meteor=False)["ROUGE-L"] == pytest.approx(100)


def test_the_encoding_option_leaves_json_alone(tmp_path):
    (tmp_path / "a.json").write_text('{"a": "der Bär läuft", "b": "die Tür"}', encoding="utf-8")
    (tmp_path / "b.csv").write_text("id,caption\na,der Bär läuft\nb,die Tür\n", encoding="cp1252")
    scores = lfan.score(tmp_path / "a.json", tmp_path / "b.csv", encoding="cp1252", meteor=False)
    assert scores["ROUGE-L"] == pytest.approx(100)
