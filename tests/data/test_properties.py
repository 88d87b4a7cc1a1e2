"""Seeded random captions, written by the standard library's writers and read back by ours."""

import csv
import io
import json
import pickle
import random
import unicodedata

import pytest

from lfan.data.formats.records import read_records
from lfan.text.splitting import Splitter
from lfan.text.vocabulary import SPECIAL_TOKENS, TextConfig, Vocabulary
from tests.builders import END

PIECES = [
    *("a", "Cat", "null", "NA", "007", "1e5", "Straße", "gru\u0308n", "İ", "他", "四岁", "बिल्ली", "🙂"),
    *("<end>", "##", "'", "\u2019", "-", ".", ",", ";", "|", '"', "\\", "=", "#", "{", "caption", "id"),
    *(" ", " ", " ", "\t", "\n", "\r", "\r\n", "\u2028", "\x85", "\xa0"),
]
ROUNDS = 60


def random_caption(chance):
    return "".join(chance.choices(PIECES, k=chance.randint(0, 12))) + chance.choice("aü他")


def random_pairs(chance):
    """Each video's captions stand together, as a dict would keep them."""
    ids = chance.sample(
        ["007", "7", "1e5", "NA", "-fZc_0", "take.2", "视频", "null", "0"], chance.randint(1, 5)
    )
    return [(video, random_caption(chance)) for video in ids for _ in range(chance.randint(1, 3))]


def as_table(pairs, chance):
    columns = {
        chance.choice(["video_id", "Video ID", " videoID ", "ID", "path"]): lambda video, _: (
            video + chance.choice(["", ".mp4", ".AVI"])
        ),
        chance.choice(["caption", "CAPTION", "Sentence", "text "]): lambda _, caption: caption,
        "notes": lambda *_: random_caption(chance),
    }
    order = chance.sample(list(columns), 3)
    rows = [[columns[name](*pair) for name in order] for pair in pairs]
    rows.insert(chance.randint(0, len(rows)), chance.choice([[], ["", "", ""]]))
    text = io.StringIO()
    quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=chance.choice(",;\t|"), quoting=quoting)
    writer.writerows([*chance.choice([[], [["My captions"], []]]), order, *rows])
    return "a.csv", text.getvalue()


def as_lines(pairs, chance):
    gap, end = chance.choice([" ", "\t"]), chance.choice(["\n", "\r\n", "\n\n"])
    return "a.txt", "".join(f"{video}{gap}{' '.join(caption.split())}{end}" for video, caption in pairs)


def as_json_lines(pairs, chance):
    escaped = chance.random() < 0.5
    rows = (json.dumps({"video_id": video, "caption": text}, ensure_ascii=escaped) for video, text in pairs)
    return "a.jsonl", chance.choice(["\n", "\r\n"]).join(rows)


def by_video(pairs):
    return {video: [caption for other, caption in pairs if other == video] for video, _ in pairs}


def as_json(pairs, chance):
    layouts = [
        by_video(pairs),
        [{"videoID": video, "enCap": captions} for video, captions in by_video(pairs).items()],
        {"annotations": [{"id": 1, "image_id": video, "caption": text} for video, text in pairs]},
        {"sentences": [{"video_id": video, "caption": text} for video, text in pairs]},
    ]
    return "a.json", json.dumps(chance.choice(layouts), indent=chance.choice([None, 1]))


def as_pickle(pairs, chance):
    return "a.pkl", pickle.dumps(by_video(pairs), chance.randint(0, pickle.HIGHEST_PROTOCOL))


@pytest.mark.parametrize("writer", [as_table, as_lines, as_json_lines, as_json, as_pickle])
def test_what_is_written_is_read_back(tmp_path, writer):
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        pairs = random_pairs(chance)
        name, content = writer(pairs, chance)
        encoding = chance.choice(["utf-8", "utf-16", "gb18030"])
        if isinstance(content, str):
            content = (chance.choice(["", "\ufeff"]) + content).encode(
                "utf-8" if ".json" in name else encoding
            )
        (tmp_path / name).write_bytes(content)
        read = [(record.video_id, record.caption) for record in read_records(tmp_path / name, encoding)]
        assert read == [(video, " ".join(caption.split())) for video, caption in pairs], f"seed {seed}"


@pytest.fixture
def captions():
    chance = random.Random(0)
    return [random_caption(chance) for _ in range(10 * ROUNDS)]


def letters(text):
    return [sign for sign in unicodedata.normalize("NFC", text) if sign.isalnum()]


@pytest.mark.parametrize("verbatim", [False, True])
@pytest.mark.parametrize("tokens", ["word", "character"])
def test_tokens_keep_every_letter_and_are_stable(captions, tokens, verbatim):
    tokenizer = Splitter(tokens=tokens, verbatim=verbatim)
    for caption in captions:
        split = tokenizer.split(caption)
        assert letters("".join(split)) == letters(caption if verbatim else caption.lower())
        assert tokenizer.split(tokenizer.join(split)) == split
        assert tokenizer.split(unicodedata.normalize("NFD", f" {caption}\n")) == split
        if verbatim:
            assert tokenizer.join(split) == " ".join(unicodedata.normalize("NFC", caption).split())


@pytest.mark.parametrize("verbatim", [False, True])
@pytest.mark.parametrize("tokens", ["word", "character"])
def test_a_saved_vocabulary_spells_its_captions_and_none_of_them_ends_early(
    tmp_path, captions, tokens, verbatim
):
    config, captions = TextConfig(tokens=tokens, verbatim=verbatim), [*captions, " ".join(SPECIAL_TOKENS)]
    Vocabulary.build(captions, config).save(tmp_path / "vocabulary.json")
    vocabulary = Vocabulary.load(tmp_path / "vocabulary.json")
    assert vocabulary.tokens == Vocabulary.build(captions[::-1], config).tokens
    for caption in captions:
        *ids, last = vocabulary.encode(caption, max_tokens=999)
        assert (min(ids) >= len(SPECIAL_TOKENS), last) == (True, END)
        assert vocabulary.decode(ids) == config.join(config.split(caption))
