import base64
import json
import shutil

import numpy as np
import pytest
import srt

import lfan
from lfan.inference.subtitles import as_sentence
from tests.builders import write_video
from tests.serving.servers import command, free_port, puppet_server, until

pytest.importorskip("fastapi")
expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<script>alert(1)</script><img/src=x/onerror=alert(2)>${alert(3)}{{x}}"


@pytest.fixture(scope="module")
def model(trained, tmp_path_factory):
    """A model whose every word holds markup."""
    folder = shutil.copytree(trained.run / "model", tmp_path_factory.mktemp("demo") / "model")
    vocabulary = json.loads((folder / "vocabulary.json").read_text())
    vocabulary["tokens"][4:] = [token + MARKUP for token in vocabulary["tokens"][4:]]
    (folder / "vocabulary.json").write_text(json.dumps(vocabulary))
    return folder


@pytest.fixture(scope="module")
def real(model):
    with command(model.parent, "--model", model, "--port", 0, "--max-upload-mb", 1) as server:
        yield server


@pytest.fixture
def server(page, monkeypatch, tmp_path):
    """The page is open on a server whose captions are its files' text."""
    with puppet_server(monkeypatch, tmp_path) as server:
        visit(page, server)
        yield server


def visit(page, server):
    page.add_init_script("delete Map.groupBy; delete Object.groupBy")  # as in browsers before 2024
    page.goto(server.address)
    expect(page.locator("#upload")).to_contain_text("up to 1 MB")


def choose(page, content, name="clip.mp4"):
    page.locator("#upload input").set_input_files({"name": name, "mimeType": "", "buffer": content})


def drop(page, *contents):
    page.locator("body").evaluate(
        """(target, contents) => {
          const dataTransfer = new DataTransfer();
          for (const content of contents) dataTransfer.items.add(new File([atob(content)], "dropped.mp4"));
          for (const type of ["dragover", "drop"]) {
            const event = new DragEvent(type, { dataTransfer, bubbles: true, cancelable: true });
            if (target.dispatchEvent(event)) throw Error(`The browser would handle the ${type} itself.`);
          }
        }""",
        [base64.b64encode(content).decode() for content in contents],
    )


def test_a_video_gets_its_caption_attention_and_subtitles_all_as_text(page, real, model, drawn):
    visit(page, real)
    choose(page, b"junk", "<b>junk.mp4")
    expect(page.locator("#result [role=alert]")).to_contain_text("<b>junk.mp4: it cannot be read")

    choose(page, (drawn / "test0000.mp4").read_bytes())
    ranked = lfan.Captioner.from_pretrained(model).alternatives(drawn / "test0000.mp4")
    sentence = as_sentence(ranked[0].caption)
    expect(page.locator("#result h2")).to_have_text(sentence)
    candidates = [f"{as_sentence(each.caption)} ({each.score:.2f})" for each in ranked[:5]]
    expect(page.locator("#result li")).to_have_text(candidates)
    expect(page.locator("#confidence, [role=alert]")).to_have_count(0)
    with page.expect_download() as download:
        page.locator("#subtitles a[download='clip.srt']").click()
    (cue,) = srt.parse(download.value.path().read_text(encoding="utf-8"))
    assert cue.content.replace("\u2060", "") == sentence

    page.locator(".words button").last.click()
    expect(page.locator(".words [aria-pressed=true]")).to_have_text(ranked[0].caption.split()[-1])
    expect(page.locator("figure img")).to_have_count(3)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.locator(".columns").evaluate("columns => columns.scrollWidth") <= 360


def test_the_player_shows_the_subtitles(page, real, model, tmp_path):
    frames = np.random.default_rng(0).integers(256, size=(20, 48, 64, 3), dtype=np.uint8)
    write_video(clip := tmp_path / "clip.webm", list(frames), codec="libvpx")
    (segment,) = lfan.Captioner.from_pretrained(model).segments(clip)
    visit(page, real)
    choose(page, clip.read_bytes(), clip.name)
    page.locator("#subtitles button").click()
    video = page.locator("video")
    expect(video).to_have_js_property("videoWidth", 64)
    shown = """({ textTracks: [track] }) =>
        track.mode === "showing" && track.activeCues?.[0]?.getCueAsHTML().textContent"""
    until(lambda: video.evaluate(shown))
    assert video.evaluate(shown) == as_sentence(segment.caption)


def test_no_file_is_served(real, model):
    for route in (f"/{model / 'model.json'}", "/assets/demo.js", "/docs"):
        assert real.get(route).status == 404


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (bytes(2**20 + 1), "exceeds the limit of 1 MB"),
        (b"crash", "failed on this"),
        (b"cut", "upload failed"),
    ],
    ids=["oversized", "failed", "cut off"],
)
def test_after_a_bad_first_upload_a_good_one_gets_its_caption(page, server, content, message):
    if content == b"cut":
        page.route("**/demo", lambda route: route.abort(), times=1)
    choose(page, content)
    expect(page.get_by_role("alert")).to_contain_text(message)
    choose(page, b"a dog runs")
    expect(page.locator("#result h2")).to_have_text("A dog runs.")
    expect(page.locator("#confidence")).to_have_text("Confidence: 62%")
    expect(page.locator("#player")).to_contain_text("cannot play")
    expect(page.locator("#subtitles li")).to_contain_text("A dog runs.")
    expect(page.locator("[role=alert], lfan-viewer")).to_have_count(0)


def test_a_video_that_is_changed_while_it_is_captioned_never_shows_its_result(page, server):
    server.model.captions.clear()
    choose(page, b"old", "old.mp4")
    expect(page.get_by_role("status")).to_have_text("Captioning…")
    until(lambda: server.model.batches)
    with page.expect_event("requestfailed"):
        choose(page, b"new", "new.mp4")
    page.evaluate("""() => {
      const result = document.querySelector("#result");
      window.seen = [];
      const watcher = new MutationObserver(() => seen.push(result.firstChild.textContent));
      watcher.observe(result, { childList: true });
    }""")
    server.model.captions.set()
    expect(page.locator("#subtitles a[download='new.srt']")).to_be_visible()
    assert page.evaluate("seen") == ["New."]


def test_a_long_video_shows_progress_and_changing_or_clearing_it_cancels_the_work(page, server):
    server.model.subtitles.clear()
    for text in ("one", "two"):
        choose(page, text.encode())
        expect(page.locator("#result h2")).to_have_text(f"{text.title()}.")
        expect(page.get_by_role("progressbar")).to_have_js_property("value", 0.4)
    page.get_by_label("Clear").click()
    server.wait_for_requests(0)
    assert (server.model.cancelled, server.uploads()) == (["one", "two"], [])
    expect(page.locator("#result")).to_be_empty()
    expect(page.get_by_role("progressbar")).to_be_hidden()


def test_a_second_dropped_video_replaces_the_first(page, server):
    for text in ("one", "two"):
        drop(page, text.encode())
        expect(page.locator("#result h2")).to_have_text(f"{text.title()}.")
        expect(page.locator("#subtitles li span")).to_have_text([f"{text.title()}."])
    drop(page, b"three", b"four")
    expect(page.locator("#result")).to_have_text("Drop one video at a time.")


def test_a_blank_picture_is_called_blank_and_failed_subtitles_leave_the_caption(page, server):
    choose(page, b"blank")
    expect(page.locator("#result")).to_contain_text("Blank.There is no scene in it to describe.")
    expect(page.locator("#confidence")).to_have_count(0)
    expect(page.locator("#subtitles")).to_contain_text("There are none")
    choose(page, b"damaged")
    expect(page.get_by_role("alert")).to_have_text("clip.mp4: it is damaged.")
    expect(page.locator("#result h2")).to_have_text("Damaged.")


def test_the_page_asks_for_the_token(page, monkeypatch, tmp_path):
    with puppet_server(monkeypatch, tmp_path, token="sesame") as server:
        visit(page, server)
        choose(page, b"a dog runs")
        for message, token in [("needs its token", "barley"), ("not this server's token", "sesame")]:
            expect(page.get_by_role("alert")).to_contain_text(message)
            page.get_by_label("token").fill(token)
            page.keyboard.press("Enter")
        expect(page.locator("#result h2")).to_have_text("A dog runs.")


def test_a_page_from_before_the_server_had_a_token_gets_the_field(page, monkeypatch, tmp_path):
    port = free_port()
    with puppet_server(monkeypatch, tmp_path, port=port) as server:
        visit(page, server)
        expect(page.get_by_label("token")).to_be_hidden()
    with puppet_server(monkeypatch, tmp_path, port=port, token="sesame"):
        choose(page, b"a dog runs")
        expect(page.get_by_role("alert")).to_contain_text("token")
        assert page.get_by_label("token").is_visible()
        page.keyboard.type("sesame\n")
        expect(page.locator("#result h2")).to_have_text("A dog runs.")


def test_another_sites_page_cannot_post_a_video(page, server, tmp_path):
    (tmp_path / "other.html").write_text("another page")
    page.goto((tmp_path / "other.html").as_uri())
    post = """(address) => {
      const body = new FormData();
      body.append("video", new File(["clip"], "clip.mp4"));
      return fetch(address, { method: "POST", mode: "no-cors", body }).catch(() => {});
    }"""
    page.evaluate(post, f"{server.address}v1/captions")
    assert server.model.batches == []


@pytest.mark.usefixtures("siglip")
def test_the_starter_gets_no_attention_panel(drawn):
    from lfan.server.attention import attention_view

    starter, clip = lfan.Captioner.from_pretrained(), drawn / "test0000.mp4"
    assert attention_view(starter, clip, starter.caption(clip)) is None
