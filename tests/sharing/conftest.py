"""A stand-in for the Hub on loopback: the routes that the real client uses, with every file sent inline."""

import base64
import hashlib
import json
import re
import socket
import threading
from http.server import ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from huggingface_hub import constants

from tests.hub_handler import HubHandler

TOKEN = "stand-in"


def digest(content):
    return hashlib.sha1(content).hexdigest()


def loopback_only(host, *arguments, look_up=socket.getaddrinfo, **options):
    assert host == "127.0.0.1", f"the client left the stand-in for {host}"
    return look_up(host, *arguments, **options)


class Handler(HubHandler):
    def do_POST(self):
        body, repos = self.rfile.read(int(self.headers["Content-Length"])), self.server.repos
        if self.path == "/api/validate-yaml":
            return self.reply({})
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.reply({"error": "Invalid credentials"}, 401)
        if self.path == "/api/repos/create":
            asked = json.loads(body)
            name = f"{asked['organization']}/{asked['name']}"
            private = asked.get("private") or asked.get("visibility") == "private"
            repos.setdefault(name, {"private": private, "files": {}})
            return self.reply({"url": f"{self.server.address}/{name}"})
        name, action = re.match(r"/api/models/([^/]+/[^/]+)/(\w+)", self.path).groups()
        if action == "preupload":
            inline = {"uploadMode": "regular", "shouldIgnore": False}
            return self.reply(
                {"files": [{"path": file["path"]} | inline for file in json.loads(body)["files"]]}
            )
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "file":
                repos[name]["files"][line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del repos[name]["files"][line["value"]["path"]]
        return self.reply({"commitUrl": f"{self.server.address}/{name}/commit/0", "commitOid": digest(body)})

    def do_GET(self):
        route = re.match(r"(?:/api/models)?/([^/]+/[^/]+)/?(\w*)/?[^/]*/?(.*)", urlsplit(self.path).path)
        if not route or route[1] not in self.server.repos:
            return self.reply({"error": "Repository not found"}, 404, {"X-Error-Code": "RepoNotFound"})
        files = self.server.repos[route[1]]["files"]
        commit = digest(b"".join(files.values()))
        if route[2] == "resolve":
            return self.reply(
                files[route[3]], 200, {"ETag": digest(files[route[3]]), "X-Repo-Commit": commit}
            )
        if route[2] == "tree":
            listed = [{"path": path, "size": len(data), "oid": digest(data)} for path, data in files.items()]
            return self.reply([{"type": "file"} | entry for entry in listed])
        return self.reply(
            {
                "id": route[1],
                "sha": commit,
                "private": self.server.repos[route[1]].get("private"),
                "siblings": [{"rfilename": path} for path in files],
            }
        )


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Its repositories by id, each with `private` and `files`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.repos, server.address = {}, f"http://127.0.0.1:{server.server_port}"
        settings = {"ENDPOINT": server.address, "HF_HUB_CACHE": str(tmp_path / "cache")}
        for name, value in (settings | {"HF_HUB_DISABLE_XET": True, "HF_HUB_OFFLINE": False}).items():
            monkeypatch.setattr(constants, name, value)
        files = constants.HUGGINGFACE_CO_URL_TEMPLATE
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.address + files[files.index("/{") :]
        )
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.repos
        server.shutdown()
