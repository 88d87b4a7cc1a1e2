"""The page of a library's shots."""

import base64
import io
import re
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import numpy as np
import pytest
from PIL import Image

import lfan
from lfan.inference.library.listing import Listing
from tests.builders import write_video
from tests.inference.scenes import GREEN, RED, scene
from tests.reports.reports import data_of, overflows_a_phone, texts

MARKUP = "</script><img src=x onerror=alert(1)> " + "w" * 200
SHOTS = [
    {"start": 0, "end": 2, "caption": "a woman sings", "confidence": 0.6, "keywords": ["stage"]},
    {
        "start": 2,
        "end": 4,
        "caption": "a man cooks",
        "confidence": 0.2,
        "keywords": ["kitchen"],
        "still": True,
    },
]


@pytest.fixture
def listing(tmp_path):
    """Two videos of two shots, the last of which is corrected."""
    (listing := Listing(tmp_path / "shots.jsonl", "0123456789ab")).resume({})
    for name in ("a #1", "b"):
        video = write_video(tmp_path / f"videos/{name}.mp4", [*scene(RED, 20), *scene(GREEN, 20)], fps=10)
        listing.add(listing.place(name, video), *SHOTS)
    listing.path.write_text(MARKUP.join(listing.path.read_text().rsplit("a man cooks", 2)))
    return listing.path


def test_each_shot_has_its_own_picture_unless_its_video_has_changed(cli, listing):
    write_video(listing.parent / "videos/b.mp4", scene(RED, 40), fps=10)
    done = cli("report", listing)
    assert (done.out, "gone or changed" in done.err) == (f"{listing.with_suffix('.html')}\n", True)
    first, second, *others = (shot["picture"] for shot in data_of(listing.with_suffix(".html")))
    assert others == [None, None]
    for picture, colour in ((first, RED), (second, GREEN)):
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(picture.partition(",")[2]))))
        assert np.allclose(pixels[0, 0], colour, atol=20)


def test_where_pictures_are_limited_the_least_confident_get_them(listing):
    shots = data_of(lfan.report(listing, pictures=1))
    assert [bool(shot["picture"]) for shot in shots] == [False, True, False, False]


def test_the_listing_is_not_replaced_by_its_report(listing):
    with pytest.raises(lfan.LfanError, match="not replaced"):
        lfan.report(listing, out=listing)


def test_the_page_filters_by_words_and_sorts_by_doubt(page, listing):
    page.goto(lfan.report(listing).as_uri())
    places = ["a #1 0:00.0–0:02.0", "a #1 0:02.0–0:04.0", "b 0:00.0–0:02.0", "b 0:02.0–0:04.0"]  # noqa: RUF001
    assert (texts(page, ".place"), texts(page, ".caption")[3]) == (places, MARKUP)
    assert page.evaluate("[...document.images].map((it) => it.naturalWidth > 0)") == [True] * 4
    assert not overflows_a_phone(page)
    link = urlsplit(page.evaluate("document.links[1].href"))
    assert (Path(url2pathname(link.path)), link.fragment) == (listing.parent / "videos/a #1.mp4", "t=2.0,4.0")

    def shown(typed):
        page.fill("#search", typed)
        return [places.index(place) for place in texts(page, ".place")]

    expected = {"man": [1], "Kitchen": [1, 3], "stage woman": [0, 2], "stage man": [], "corrected": [3]}
    assert {typed: shown(typed) for typed in expected} == expected
    page.select_option("#order", "doubtful")
    assert shown("") == [1, 0, 2, 3]


def test_a_long_list_comes_in_pages(page, listing):
    first = listing.read_text().splitlines(keepends=True)[0]
    listing.write_text("".join(re.sub('"end": 2', f'"end": {3600 + at}', first) for at in range(130)))
    page.goto(lfan.report(listing, pictures=0).as_uri())
    assert (texts(page, "#count"), page.locator("figure").count()) == (["130 of 130"], 120)
    page.click("#more")
    assert (texts(page, ".place")[129][-9:], page.is_hidden("#more")) == ("1:02:09.0", True)
