"""`lfan serve` as a process, with a real model."""

import json
import signal

import pytest

from tests.serving.servers import PATIENCE, answer_of, command, form, free_port, until

pytest.importorskip("fastapi")


def test_the_api_alone_gives_what_the_caption_command_gives(jolted, drawn, cli, tmp_path):
    clips, port, token = sorted(drawn.glob("test*.mp4")), free_port(), {"Authorization": "Bearer sesame"}
    printed = cli("caption", *clips, "--model", jolted, "--format", "json", "--alternatives", 2, "--segments")
    rows = json.loads(printed.out)
    assert len({row["caption"] for row in rows}) > 1
    for each in (each for row in rows for each in row["alternatives"]):
        each["score"] = pytest.approx(each["score"], rel=1e-2)  # so noisy a model magnifies rounding

    options = ["--model", jolted, "--no-page", "--port", port]
    with command(tmp_path, *options, launcher=["nohup"], LFAN_TOKEN="sesame") as server:
        assert server.address == f"http://127.0.0.1:{port}/"
        server.process.send_signal(signal.SIGHUP)  # under nohup, it must go on
        sent = [
            server.send(form(clip.read_bytes(), clip.name), "?alternatives=2&segments=true", token)
            for clip in clips
        ]
        assert [answer_of(each).json for each in sent] == rows
        assert (server.post(form(b"")).status, server.get("/").status) == (401, 404)

        (tmp_path / "own.mp4").write_bytes(clips[0].read_bytes())
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{tmp_path}/own.mp4\n#EXT-X-ENDLIST\n"
        for content, name in [(playlist.encode(), "list.m3u8"), (b"", "empty.mp4"), (b"junk", "junk.png")]:
            answer = server.post(form(content, name), headers=token)
            assert (answer.status, answer.json["detail"].split(":")[0]) == (422, name)
            assert str(tmp_path) not in answer.json["detail"]


def test_closing_the_terminal_deletes_the_uploads(trained, tmp_path, request):
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests themselves may be under nohup
    request.addfinalizer(lambda: signal.signal(signal.SIGHUP, inherited))
    with command(tmp_path, "--model", trained.run, "--port", 0) as server:
        unfinished = server.send(form(b"clip")[:-20], headers={"Content-Length": 1000})
        until(lambda: list(tmp_path.glob("lfan-serve-*/*")))
        server.process.send_signal(signal.SIGHUP)
        until(lambda: not is_ready(server))
        server.process.send_signal(signal.SIGHUP)  # the shell's, after the terminal's
        unfinished.close()
        assert server.process.wait(PATIENCE) == 0
        assert list(tmp_path.glob("lfan-serve-*")) == []


def is_ready(server):
    try:
        return server.get("/healthz").status == 200
    except ConnectionError:
        return False
