"""The server's rules, with a model that moves only when told to."""

import errno
import re
import socket
from contextlib import ExitStack, closing

import pytest

import lfan
from lfan.runtime.errors import LfanError
from tests.serving.servers import answer_of, form, puppet_server, until

pytest.importorskip("fastapi")


@pytest.fixture
def start(monkeypatch, tmp_path):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(puppet_server(monkeypatch, tmp_path, **options))


@pytest.fixture
def server(start):
    return start()


def hold(server):
    """Keep the model busy with one request."""
    server.model.captions.clear()
    connection = server.send(form(b"first"))
    until(lambda: server.model.batches)
    return connection


def queue(server, *texts):
    """Each is in the queue before the next is sent."""
    from lfan.server.worker import Worker

    connections, submitted, submit = [], [], Worker.submit
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Worker, "submit", lambda *given: submitted.append(submit(*given)) or submitted[-1])
        for text in texts:
            connections.append(server.send(form(text.encode())))
            until(lambda: len(submitted) == len(connections))
    return connections


def test_health_says_when_the_model_is_ready(start):
    server = start(loaded=False)
    assert (server.get("/healthz").status, server.post(form(b"early")).status) == (503, 503)
    server.model.loads.set()
    until(lambda: server.get("/healthz").status == 200)
    assert server.get("/healthz").json == {"status": "ready", "requests": 0}


def test_health_answers_head(server):
    with closing(server.send(None, route="/healthz", method="HEAD")) as connection:
        assert connection.getresponse().status == 200


def test_waiting_requests_form_batches_and_each_gets_its_own_answer(server):
    texts = [f"clip {number}" for number in range(10)]
    connections = [hold(server), *queue(server, *texts)]
    server.model.captions.set()
    assert [answer_of(each).json["caption"] for each in connections] == ["first", *texts]
    assert server.model.batches == [["first"], texts[:8], texts[8:]]
    assert server.uploads() == []


def test_one_videos_failure_spares_its_batch_and_shows_nothing_of_the_server(server):
    first, connections = hold(server), queue(server, "good", "crash", "junk", "fine")
    server.model.captions.set()
    answers = [answer_of(each) for each in (first, *connections)]
    assert [each.status for each in answers] == [200, 200, 500, 422, 200]
    assert "secret" not in answers[2].json["detail"]
    assert answers[3].json == {"detail": "clip.mp4: it cannot be read."}
    assert answers[4].json["caption"] == "fine"


def test_a_full_queue_refuses_and_a_client_that_leaves_frees_its_place(start):
    server = start(max_queue=2)
    first, (leaver,) = hold(server), queue(server, "leaver")
    refused = server.post(form(b"third"))
    assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
    leaver.close()
    server.wait_for_requests(1)
    assert len(server.uploads()) == 1
    (last,) = queue(server, "last")
    server.model.captions.set()
    assert [answer_of(each).status for each in (first, last)] == [200, 200]
    assert server.model.batches == [["first"], ["last"]]


def test_subtitles_let_captions_through_and_stop_when_their_client_leaves(server):
    server.model.subtitles.clear()
    film = server.send(form(b"film"), "?segments=true")
    until(lambda: server.model.is_subtitling)
    assert server.post(form(b"short")).json["caption"] == "short"
    film.close()
    server.wait_for_requests(0)
    assert (server.model.cancelled, server.uploads()) == (["film"], [])


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(("size", "status"), [(2**20, 200), (2**20 + 1, 413), (2**25, 413)])
def test_the_size_limit_is_exact_and_its_refusal_reaches_a_client_that_sends_all(
    server, size, status, chunked
):
    body = form(b"x".ljust(size))
    answer = server.post(iter([body]) if chunked else body, headers={"Connection": "close"})
    assert (answer.status, server.uploads()) == (status, [])


def test_an_endless_upload_is_cut_off_at_the_limit(server, monkeypatch):
    monkeypatch.setattr("lfan.server.bodies.DISCARD_SECONDS", 0)
    connection = server.send(None, headers={"Transfer-Encoding": "chunked"})
    unfinished = form(bytes(2**20 + 2**17))[:-20]
    connection.send(b"%x\r\n%b\r\n" % (len(unfinished), unfinished))
    assert answer_of(connection).status == 413


def test_a_declared_size_is_refused_before_any_of_it_is_sent(server):
    assert server.post(None, headers={"Content-Length": 2**30, "Expect": "100-continue"}).status == 413


def test_an_upload_that_breaks_off_or_stalls_gives_up_its_place(server, monkeypatch):
    half = {"body": form(b"clip")[:-20], "headers": {"Content-Length": 1000}}
    connection = server.send(**half)
    server.wait_for_requests(1)
    connection.close()
    server.wait_for_requests(0)
    monkeypatch.setattr("lfan.server.bodies.SILENT_SECONDS", 0.05)
    assert server.post(**half).status == 408
    assert (server.get("/healthz").json["requests"], server.model.batches) == (0, [])


def test_a_wrong_request_is_told_what_is_wrong_and_never_reaches_the_model(server, tmp_path):
    (own := tmp_path / "own.mp4").write_text("the server's own")
    cases = [
        ((form(bytes(own), name=None),), 422, "No path, URL"),
        ((form(b"clip", field="file"),), 422, "field `video`"),
        ((form(b"one")[:-4] + b"\r\n" + form(b"two")[12:],), 422, "one file"),
        ((form(b"clip")[:-20],), 422, "one file"),
        ((form(b"clip"), f"?path={own}"), 422, "`path`"),
        ((form(b"clip"), "?alternatives=0"), 422, "`alternatives`"),
        ((b"no form",), 400, "multipart"),
        ((b"{}", "", {"Content-Type": "application/json"}), 415, "multipart"),
    ]
    for arguments, status, words in cases:
        answer = server.post(*arguments)
        assert (answer.status, words in answer.json["detail"]) == (status, True), (arguments, answer.json)
    assert (server.get("/healthz").json["requests"], server.model.batches) == (0, [])


@pytest.mark.parametrize(
    ("name", "video_id"), [("../../../out.mp4", "out"), ("猫 <b>.mov", "猫 <b>"), ("a." + "x" * 300, "a")]
)
def test_a_files_name_is_only_text(server, name, video_id):
    server.model.captions.clear()
    connection = server.send(form(b"clip", name))
    until(lambda: server.model.batches)
    assert [file.stem for file in server.uploads()] == ["video"]
    server.model.captions.set()
    assert answer_of(connection).json == {
        "video_id": video_id,
        "caption": "clip",
        "confidence": 0.62,
        "keywords": [],
    }


def test_a_full_disk_is_named(server, monkeypatch, caplog):
    def copy(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("shutil.copyfileobj", copy)
        assert (server.post(form(b"clip")).status, server.uploads()) == (507, [])
    assert re.search(r"Cannot write \S+lfan-serve-\S+video\.mp4: No space", caplog.text)


def test_a_token_guards_both_routes_that_take_videos(start):
    server = start(token="sesame")
    for route in ("/v1/captions", "/demo"):
        for given in ("", "sesame", "Bearer sesam", "Basic sesame", "Bearer sésame"):
            answer = server.post(form(b"clip"), headers={"Authorization": given}, route=route)
            assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert server.post(form(b"clip"), headers={"Authorization": "Bearer sesame"}).status == 200
    assert server.get("/openapi.json").json["paths"]["/v1/captions"]["post"]["security"] == [{"token": []}]


def test_the_description_is_valid_and_covers_every_key_of_an_answer(server):
    from fastapi.openapi.models import OpenAPI

    description = server.get("/openapi.json").json
    assert set(OpenAPI.model_validate(description).paths) == {"/v1/captions", "/healthz"}
    answer = server.post(form(b"blank"), "?alternatives=2&segments=true").json
    assert set(answer) == set(description["components"]["schemas"]["Caption"]["properties"])


def test_stopping_answers_those_who_wait(server):
    connections = [hold(server), *queue(server, "second")]
    server.model.stops = True
    server.model.captions.set()
    assert [answer_of(each).status for each in connections] == [503, 503]
    server.thread.join()


def test_stopping_during_uploads_answers_them_and_logs_no_error(start, caplog):
    server = start(max_queue=2)
    half = {"body": form(b"clip")[:-20], "headers": {"Content-Length": 1000}}
    connections = [hold(server), server.send(**half)]
    server.wait_for_requests(2)
    connections.append(server.send(**half))  # refused, and its body is being discarded
    server.get("/healthz")
    server.model.stops = True
    server.model.captions.set()
    server.thread.join()
    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []
    assert [answer_of(each).status for each in connections] == [503] * 3


def test_bad_settings_get_a_clear_error(monkeypatch, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(LfanError, match="Cannot listen"):
        lfan.serve(port=taken.getsockname()[1])
    with pytest.raises(LfanError, match="missing"):
        lfan.serve(tmp_path / "missing", port=0)
    monkeypatch.setenv("LFAN_TOKEN", "")
    with pytest.raises(LfanError, match="not empty"):
        lfan.serve(port=0)
