"""`written` tokens give back a caption as it was written."""

import pytest

from lfan.text.splitting import Splitter, style_of


@pytest.mark.parametrize(
    "caption",
    [
        "Ein großer, weißer Würfel gleitet nach links.",
        "一个小的红色圆形\N{FULLWIDTH COMMA}向左移动。",
        "NASA's rover (no. 2) lifts a T-shirt!",
        "工人用 iPhone 拍照。",
        "bay ##3: 50% full",
        "Éva sourit 🙂.",
        "ผู้ชายกำลังวิ่ง",
    ],
)
def test_splitting_and_joining_changes_nothing(caption):
    splitter = Splitter(**style_of([caption]))
    assert splitter.join(splitter.split(caption)) == caption


def test_a_sentences_capital_and_full_stop_are_no_new_words():
    splitter = Splitter(**style_of(["A man cooks.", "Two dogs run.", "a cat"]))
    assert splitter.split("A man cooks.") == Splitter().split("A man cooks.")
    assert splitter.join(["a", "cat"]) == "A cat."
