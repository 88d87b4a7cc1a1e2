"""Languages that put no spaces between words, under default settings."""

import pytest
import sacrebleu

import lfan

# Predictions, their references, and the tokenizer that suits them.
TEXTS = {
    "Chinese": (
        ["一个男人正在切洋葱", "一只狗跑过草地"],
        ["一个男人在厨房里切洋葱。", "一只狗在草地上奔跑"],
        "zh",
    ),
    "short Chinese": (["猫在睡觉", "你好，朋友"], ["猫在睡觉", "你好，世界"], "zh"),  # noqa: RUF001
    "Chinese with names": (
        ["有人在玩Minecraft", "他打开iPhone"],
        ["有人在玩Minecraft游戏", "他拿着iPhone"],
        "zh",
    ),
    "Japanese": (
        ["男性が玉ねぎを切る", "犬が走っている"],
        ["男性が玉ねぎを切っている", "犬が芝生を走る"],
        "char",
    ),
    "Thai": (["ผู้ชายกำลังหั่นหัวหอม", "สุนัขวิ่ง"], ["ผู้ชายกำลังหั่นผักในครัว", "สุนัขวิ่งบนหญ้า"], "char"),
}


def score(predictions, references, scorer):
    return lfan.score(dict(enumerate(predictions)), dict(enumerate(references)), scorer=scorer, meteor=False)


@pytest.mark.parametrize("language", TEXTS)
def test_sacrebleu_chooses_the_tokenizer_and_signs_with_it(language):
    predictions, references, tokenizer = TEXTS[language]
    scores = score(predictions, references, "sacrebleu")
    assert scores["BLEU-4"] == sacrebleu.corpus_bleu(predictions, [references], tokenize=tokenizer).score > 0
    assert f"tok:{tokenizer}|" in scores["signature"]


def test_a_tokenizer_that_is_named_runs():
    assert score(*TEXTS["Chinese"][:2], {"type": "sacrebleu", "tokenize": "13a"})["BLEU-4"] == 0


@pytest.mark.parametrize("language", TEXTS)
def test_the_coco_scores_give_credit_for_part_of_a_phrase(language):
    assert 50 < score(*TEXTS[language][:2], "coco")["ROUGE-L"] < 100


@pytest.mark.parametrize("scorer", ["coco", "sacrebleu"])
def test_words_count_only_if_both_sides_are_segmented(scorer):
    predictions = ["一个 男人 正在 切 洋葱", "一只 狗 跑过 草地"]
    references = ["一个 男人 在 厨房 里 切 洋葱", "一只 狗 在 草地 上 奔跑"]
    joined = [[text.replace(" ", "") for text in side] for side in (predictions, references)]
    by_character = score(*joined, scorer)
    assert score(joined[0], references, scorer) == score(predictions, joined[1], scorer) == by_character
    assert score(predictions, references, scorer) != by_character
    split = score(*([" ".join(text) for text in side] for side in joined), scorer)
    assert split["BLEU-4"] == by_character["BLEU-4"]


def test_an_exact_match_ignores_segmentation():
    assert score(["谢谢 你", "再见"], ["谢谢你", "你好"], "exact") == {"Exact": 50}
