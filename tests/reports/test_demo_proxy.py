"""The demo page behind nginx, under a path prefix, with the manual's own settings."""

import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.serving.servers import free_port, puppet_server, until

pytest.importorskip("fastapi")
expect = pytest.importorskip("playwright.sync_api").expect

MANUAL = Path(__file__).parents[2] / "docs/serving.md"


@contextmanager
def nginx(folder, upstream):
    if not (program := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")):
        pytest.skip("needs nginx")
    location = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1]
    port, kinds = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid {folder}/nginx.pid; events {{}}
        http {{
            access_log off; {" ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)}
            server {{ listen 127.0.0.1:{port}; {location.replace("http://127.0.0.1:7860/", upstream)} }}
        }}""")

    def is_listening():
        assert process.poll() is None
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    with subprocess.Popen([program, "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            until(is_listening)
            yield f"http://127.0.0.1:{port}/lfan"
        finally:
            process.kill()


@pytest.mark.parametrize("token", [None, "sesame"])
def test_the_page_streams_cancels_and_gives_subtitles(page, monkeypatch, tmp_path, token):
    def choose(text):
        content = text.encode().ljust(2**21)  # more than nginx takes by default
        page.locator("#upload input").set_input_files({"name": "a.mp4", "mimeType": "", "buffer": content})

    with (
        puppet_server(monkeypatch, tmp_path, token=token, max_upload_mb=3) as server,
        nginx(tmp_path, server.address) as address,
    ):
        page.goto(address)
        if token:
            page.get_by_label("token").fill(token)
        server.model.subtitles.clear()
        choose("a film")
        expect(page.locator("#result h2")).to_have_text("A film.")
        expect(page.get_by_role("progressbar")).to_have_js_property("value", 0.4)
        choose("a dog runs")
        expect(page.locator("#result h2")).to_have_text("A dog runs.")
        until(lambda: server.model.cancelled == ["a film"])
        server.model.subtitles.set()
        with page.expect_download() as download:
            page.get_by_text("Download SRT").click()
        assert "A dog runs." in download.value.path().read_text(encoding="utf-8")
        assert page.request.get(f"{address}/healthz").json() == {"status": "ready", "requests": 0}
