"""Servers for tests: the real command, and one in this process whose model the test holds back at will."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from threading import Event, Thread
from types import SimpleNamespace
from urllib.parse import urlsplit

import lfan
from lfan.inference.results import Alternative, CaptionResult

PATIENCE = 60  # seconds, after which a test fails rather than hangs
FORM = {"Content-Type": "multipart/form-data; boundary=BOUNDARY"}


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def form(content, name="clip.mp4", field="video"):
    head = f'Content-Disposition: form-data; name="{field}"' + (f'; filename="{name}"' if name else "")
    return f"--BOUNDARY\r\n{head}\r\n\r\n".encode() + content + b"\r\n--BOUNDARY--\r\n"


def answer_of(connection):
    with closing(connection):
        response = connection.getresponse()
        return SimpleNamespace(status=response.status, headers=response.headers, json=json.load(response))


class Client:
    def __init__(self, address, temporary):
        self.address, self.temporary = address, temporary

    def send(self, body, query="", headers=(), route="/v1/captions", method="POST"):
        """The connection, whose answer is still to be read."""
        connection = HTTPConnection(urlsplit(self.address).netloc, timeout=PATIENCE)
        connection.request(method, route + query, body, FORM | dict(headers))
        return connection

    def post(self, *arguments, **options):
        return answer_of(self.send(*arguments, **options))

    def get(self, route):
        return self.post(None, route=route, method="GET")

    def wait_for_requests(self, count):
        until(lambda: self.get("/healthz").json["requests"] == count)

    def uploads(self):
        return list(self.temporary.glob("lfan-serve-*/*/*"))


@contextmanager
def command(temporary, *options, launcher=(), **environment):
    line = [*launcher, sys.executable, "-m", "lfan", "serve", *map(str, options)]
    settings = os.environ | {"TMPDIR": str(temporary)} | environment
    with subprocess.Popen(line, env=settings, stdout=subprocess.PIPE, text=True) as process:
        try:
            client = Client(process.stdout.readline().strip(), temporary)
            client.process = process
            yield client
        finally:
            process.terminate()
    assert list(temporary.glob("lfan-serve-*")) == []


def text_of(video):
    content = video.read_bytes()
    return content.decode().strip() if content.isascii() else "a real video"


class Puppet:
    """A Captioner around no VideoModel. A file's text is its caption. Clear an event to hold that step."""

    _model = None

    def __init__(self):
        self.loads, self.captions, self.subtitles = Event(), Event(), Event()
        self.batches, self.cancelled, self.is_subtitling, self.stops = [], [], False, False
        self.release()

    def release(self):
        for event in (self.loads, self.captions, self.subtitles):
            event.set()

    def load(self, *_, **__):
        self.loads.wait()
        return self

    def caption_many(self, videos, **_):
        self.batches.append(texts := [text_of(video) for video in videos])
        self.captions.wait()
        if self.stops:
            raise KeyboardInterrupt
        for video, text in zip(videos, texts, strict=True):
            if text == "crash":
                raise RuntimeError(f"a secret about {video}")
            if text == "junk":
                yield CaptionResult(error=lfan.VideoError(video, "it cannot be read."))
            else:
                yield CaptionResult(text, 0.62, text == "blank", [Alternative(text, -1.0)])

    def segments(self, video, progress):
        text, self.is_subtitling = text_of(video), True
        try:
            progress(0.4)
            while not self.subtitles.wait(0.01):
                progress(0.4)
        except Exception:
            self.cancelled.append(text)
            raise
        if text == "damaged":
            raise lfan.VideoError(video, "it is damaged.")
        return [] if text == "blank" else [lfan.Segment(0.0, 1.0, text)]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def puppet_server(monkeypatch, temporary, loaded=True, **options):
    puppet, port = Puppet(), options.get("port") or free_port()
    monkeypatch.setattr(lfan.Captioner, "from_pretrained", puppet.load)
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    if not loaded:
        puppet.loads.clear()
    thread = Thread(target=lfan.serve, kwargs={"port": port, "max_upload_mb": 1} | options, daemon=True)
    thread.start()
    client = Client(f"http://127.0.0.1:{port}/", temporary)
    client.model, client.thread = puppet, thread

    def status():
        try:
            return client.get("/healthz").json["status"]
        except ConnectionError:
            return None

    until(lambda: status() == ("ready" if loaded else "loading"))
    try:
        yield client
    finally:
        puppet.stops = True
        puppet.release()
        if thread.is_alive():
            until(lambda: status() == "ready")
            client.post(form(b"stop"), headers={"Authorization": f"Bearer {options.get('token')}"})
        thread.join(PATIENCE)
    assert list(temporary.glob("lfan-serve-*")) == []
