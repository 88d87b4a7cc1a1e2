"""The demo page's main paths in Firefox."""

import pytest

from tests.builders import numbered_frames, write_video
from tests.reports import test_firefox
from tests.reports.test_firefox import find, texts, wait_until
from tests.serving.servers import puppet_server

pytest.importorskip("fastapi")
firefox = test_firefox.firefox


def test_fail_cancel_and_play_with_subtitles(firefox, monkeypatch, tmp_path):
    def choose(name, content=None):
        if content:
            (tmp_path / name).write_bytes(content)
        find(firefox, "#upload input").send_keys(str(tmp_path / name))

    write_video(tmp_path / "clip.webm", numbered_frames(20), codec="libvpx")
    with puppet_server(monkeypatch, tmp_path) as server:
        firefox.navigate(server.address)
        choose("large.mp4", bytes(2**20 + 1))
        assert "exceeds the limit" in find(firefox, "[role=alert]").text

        server.model.subtitles.clear()
        choose("film.mp4", b"a film")
        wait_until(firefox, lambda: find(firefox, "progress").get_property("value") == 0.4)
        assert texts(firefox, "#result h2") == ["A film."]
        choose("clip.webm")
        wait_until(firefox, lambda: server.model.cancelled == ["a film"])
        server.model.subtitles.set()

        find(firefox, "#subtitles button").click()
        shown = """const { videoWidth, textTracks: [track] } = document.querySelector("video");
            return [videoWidth, track.mode, track.activeCues?.[0]?.text ?? null]"""
        wait_until(firefox, lambda: firefox.execute_script(shown) == [64, "showing", "A real video."])
        assert texts(firefox, "#result h2") == ["A real video."]
