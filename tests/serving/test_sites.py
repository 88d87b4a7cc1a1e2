"""Other sites' pages cannot use the server, while programs and its own page can."""

import socket

import pytest

from tests.serving.servers import form, puppet_server

pytest.importorskip("fastapi")


def statuses(server, cases):
    return [server.post(form(b"clip"), headers=headers).status for headers in cases]


def test_a_foreign_host_or_origin_is_refused(monkeypatch, tmp_path):
    with puppet_server(monkeypatch, tmp_path) as server:
        foreign = [
            {"Host": "other.example:7860", "Origin": "http://other.example:7860"},
            {"Host": "other.example", "Origin": "https://other.example", "Sec-Fetch-Site": "same-origin"},
            {"Host": "localhost.other.example"},
            {"Host": "127.0.0.1.other.example"},
            {"Origin": "https://other.example", "Sec-Fetch-Site": "cross-site"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
        ]
        assert statuses(server, foreign) == [403] * len(foreign)
        for route, method in [("/", "GET"), ("/healthz", "GET"), ("/openapi.json", "GET"), ("/demo", "POST")]:
            answer = server.post(None, headers={"Host": "other.example"}, route=route, method=method)
            assert (answer.status, "--allow-host" in answer.json["detail"]) == (403, True)
        assert server.model.batches == []

        own = [
            {},
            {"Origin": server.address.rstrip("/")},
            {"Host": "LocalHost:9000", "Origin": "http://localhost:9000"},  # through a tunnel
            {"Host": "[::1]:7860"},
            {"Host": socket.gethostname()},
            {"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"},
        ]
        assert statuses(server, own) == [200] * len(own)


def test_further_hosts_may_be_named(monkeypatch, tmp_path):
    with puppet_server(monkeypatch, tmp_path, allow_hosts=["Proxy.example:8443"]) as server:
        cases = [
            {"Host": "proxy.example"},
            {"Origin": "http://proxy.example:8443"},
            {"Host": "proxy.example", "Origin": "http://other.example"},
        ]
        assert statuses(server, cases) == [200, 200, 403]


def test_on_a_network_only_browsers_are_held_to_its_names(monkeypatch, tmp_path):
    create = socket.create_server  # the test's server stays on loopback
    monkeypatch.setattr(socket, "create_server", lambda at, **rest: create(("127.0.0.1", at[1]), **rest))
    with puppet_server(monkeypatch, tmp_path, host="0.0.0.0") as server:
        cases = [
            {"Host": "captions:7860"},
            {"Host": "192.0.2.7:7860", "Origin": "http://192.0.2.7:7860"},
            {"Host": "other.example:7860", "Origin": "http://other.example:7860"},
            {"Host": "192.0.2.7:7860", "Origin": "http://other.example"},
        ]
        assert statuses(server, cases) == [200, 200, 403, 403]


def test_a_token_works_under_any_name(monkeypatch, tmp_path):
    with puppet_server(monkeypatch, tmp_path, token="sesame") as server:
        named = {"Host": "proxy.example", "Origin": "https://proxy.example"}
        assert statuses(server, [named, named | {"Authorization": "Bearer sesame"}]) == [401, 200]
