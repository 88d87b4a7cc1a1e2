"""Weights from a stand-in for the Hub on loopback, in a cache of the test's own. They are random."""

import hashlib
import json
import os
import re
import shutil
import socket
import threading
from contextlib import suppress
from http.server import ThreadingHTTPServer
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import h5py
import numpy as np
import pytest
import timm
import transformers
from huggingface_hub import constants
from safetensors.torch import save_file

import lfan
from lfan.features.digests import weights_digests
from lfan.features.recipe import Recipe
from lfan.pretrained import towers
from lfan.pretrained.weights import file_digest
from lfan.runtime.errors import LfanError
from lfan.text.word_vectors import GLOVE_REPOSITORY, locate_word_vectors
from tests.hub_handler import HubHandler

TOWER = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
STARTERS_BACKBONE = "google/siglip2-base-patch16-224"
PINNED, OLD, NEW = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2", "a" * 40, "b" * 40
# By the name of its folder in `models`: a stream, and the Hub id that it reads.
STREAMS = {
    "siglip": ({"type": "siglip", "model": "some/siglip"}, "some/siglip"),
    "vit": ({"type": "transformers", "model": "some/vit"}, "some/vit"),
    "sharded": ({"type": "transformers", "model": "some/sharded"}, "some/sharded"),
    "detr": ({"type": "detr", "model": "some/detr", "regions": 2, "short_side": 32}, "some/detr"),
    "timm": ({"type": "timm", "model": "test_resnet.r160_in1k", "size": 32}, "timm/test_resnet.r160_in1k"),
    "timm by id": ({"type": "timm", "model": "hf-hub:some/timm", "size": 32}, "some/timm"),
}


class Handler(HubHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        route = re.match(r"(/api/models)?/([^/]+/[^/]+)(?:/(resolve|revision|tree)/([^/]+))?/?(.*)", path)
        commits = self.server.repos.get(route[2], {}) if route else {}
        commit = next(reversed(commits), None) if route and route[4] in (None, "main") else route and route[4]
        if commit not in commits:
            return self.reply(b"", 404, {"X-Error-Code": "RepoNotFound"})
        files = {file.name: file.read_bytes() for file in commits[commit].iterdir()}
        if route[3] == "tree":
            return self.reply(
                [{"type": "file", "path": name, "size": len(it), "oid": OLD} for name, it in files.items()]
            )
        if route[1]:
            return self.reply(
                {"id": route[2], "sha": commit, "siblings": [{"rfilename": it} for it in files]}
            )
        if (content := files.get(route[5])) is None:
            return self.reply(b"", 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        if self.server.serves_ranges and (asked := self.headers.get("Range")):
            first, last = map(int, re.findall(r"\d+", asked))
            return self.reply(content[first : last + 1], 206)
        git_id = hashlib.sha1(b"blob %d\0" % len(content) + content)
        etag = git_id if route[5].endswith(".json") else hashlib.sha256(content)
        return self.reply(content, 200, {"ETag": f'"{etag.hexdigest()}"', "X-Repo-Commit": commit})


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """`repos` has each model's folders by commit, the last being `main`."""

    transformers_client = transformers.utils.hub.hf_api()  # it keeps the address that it was made with

    def use(port):
        monkeypatch.setattr(constants, "ENDPOINT", address := f"http://127.0.0.1:{port}")
        monkeypatch.setattr(transformers_client, "endpoint", address)
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)

    def loopback_only(host, *rest, look_up=socket.getaddrinfo, **options):
        assert host == "127.0.0.1"
        return look_up(host, *rest, **options)

    settings = {"HF_HUB_CACHE": str(tmp_path / "cache"), "HF_ASSETS_CACHE": str(tmp_path / "assets")}
    for name, value in (settings | {"HF_HUB_DISABLE_XET": True, "HF_HUB_OFFLINE": False}).items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.repos, server.serves_ranges = {}, False
        use(server.server_port)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield SimpleNamespace(repos=server.repos, cache=tmp_path / "cache", use=use, server=server)
        server.shutdown()


def write_siglip(folder):
    text = TOWER | {"vocab_size": 20_000, "bos_token_id": 0, "eos_token_id": 1}  # it makes the file 1.3 MB
    config = transformers.SiglipConfig(text_config=text, vision_config=TOWER | {"image_size": 32})
    transformers.SiglipModel(config).save_pretrained(folder)
    transformers.SiglipImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    write_siglip(root / "siglip")
    write_siglip(root / "other siglip")
    for name, size in {"vit": "1GB", "sharded": "20KB"}.items():
        vit = transformers.ViTModel(transformers.ViTConfig(**TOWER, image_size=32))
        vit.save_pretrained(root / name, max_shard_size=size)
        transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(root / name)

    backbone = {"backbone": "test_resnet", "backbone_kwargs": {"out_indices": [1, 2, 3, 4]}}
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 4}
    nested = {"model_type": "timm_backbone", "backbone": "test_resnet", **backbone["backbone_kwargs"]}
    detr = transformers.DetrForObjectDetection(transformers.DetrConfig(backbone_config=nested, **sizes))
    detr.save_pretrained(root / "detr")
    transformers.DetrImageProcessor().save_pretrained(root / "detr")
    as_transformers_4_wrote_it = {"model_type": "detr", "use_timm_backbone": True, **backbone, **sizes}
    (root / "detr/config.json").write_text(json.dumps(as_transformers_4_wrote_it))

    for name in ("timm", "timm by id"):
        (root / name).mkdir()
        resnet = timm.create_model("test_resnet.r160_in1k")
        save_file(resnet.state_dict(), root / name / "model.safetensors")
        timm.models._hub.save_config_for_hf(resnet, root / name / "config.json")
    return root


@pytest.fixture
def extract(clip, tmp_path):
    """The features of one clip, each time into a new store."""
    numbers = count()

    def run(stream):
        store = tmp_path / f"store-{next(numbers)}"
        assert not lfan.extract(clip, {"frames": 1, "streams": {"only": stream}}, store, device="cpu").failed
        with h5py.File(next(store.glob("only/*.h5"))) as shard:
            return shard["values"][:].tolist()

    return run


@pytest.fixture
def publish(hub, models):
    def of_kind(kind):
        stream, name = STREAMS[kind]
        hub.repos[name] = {OLD: models / kind}
        return stream

    return of_kind


def cached(hub, pattern="model*.safetensors"):
    return max(hub.cache.glob(f"*/snapshots/*/{pattern}"))


def spoil(file, how):
    content = file.read_bytes()
    kept = content[: len(content) * 19 // 20]
    file.write_bytes(kept if how == "truncated" else kept.ljust(len(content), b"\0"))
    os.utime(file, (1, 1))  # a coarse clock might not show the change


def test_glove_is_downloaded_alone_and_again_if_damaged(hub, tmp_path):
    with pytest.raises(LfanError, match=r"Fetch glove\.6B\.zip .* text\.word_vectors"):
        locate_word_vectors("glove.6B", tmp_path)
    (published := tmp_path / "glove").mkdir()
    for name in ("glove.6B.zip", "glove.42B.300d.zip"):
        (published / name).write_text(name * 20)
    hub.repos[GLOVE_REPOSITORY] = {OLD: published}
    spoil(file := locate_word_vectors("glove.6B", tmp_path), "zeroed")
    assert locate_word_vectors("glove.6B", tmp_path).read_text() == "glove.6B.zip" * 20
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize("how", ["zeroed", "truncated"])
@pytest.mark.parametrize("kind", ["siglip", "vit", "sharded", "timm"])
def test_damaged_weights_are_fetched_again_at_their_own_commit(hub, models, publish, extract, kind, how):
    expected = extract(stream := publish(kind))
    hub.repos[STREAMS[kind][1]][NEW] = models / "other siglip"
    spoil(file := cached(hub), how)
    assert extract(stream) == expected
    assert file.read_bytes() == (models / kind / file.name).read_bytes()


def test_damaged_settings_and_a_missing_shard_are_fetched_again(hub, publish, extract):
    expected = extract(stream := publish("sharded"))
    spoil(cached(hub, "preprocessor_config.json"), "truncated")
    cached(hub).resolve().unlink()
    assert extract(stream) == expected


def test_a_cache_without_links_gets_a_truncated_file_again(hub, publish, extract):
    expected = extract(stream := publish("siglip"))
    (file := cached(hub)).resolve().replace(file)
    spoil(file, "truncated")
    assert extract(stream) == expected


@pytest.mark.parametrize("by_folder", [False, True])
def test_damage_that_cannot_be_mended_is_refused(hub, publish, extract, monkeypatch, by_folder):
    extract(stream := publish("siglip"))
    spoil(file := cached(hub), "zeroed")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    stream = stream | ({"model": str(file.parent)} if by_folder else {})
    with pytest.raises(LfanError, match=r"model\.safetensors is damaged"):
        extract(stream)
    recipe = Recipe.parse({"streams": {"only": stream}}, "test")
    assert weights_digests(recipe) == {"only": hashlib.sha256(file.read_bytes()).hexdigest()}


@pytest.mark.parametrize("writable", [True, False])
def test_content_is_hashed_once(hub, publish, extract, monkeypatch, tmp_path, writable):
    from lfan.pretrained.weights import _remembered_digest

    if not writable:  # permission bits don't bind root, which CI may be
        (tmp_path / "assets").write_text("not a folder")
    hashed, digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda it, kind: hashed.append(it.name) or digest(it, kind))
    expected = extract(stream := publish("siglip"))
    _remembered_digest.cache_clear()  # as in a new process
    assert extract(stream) == expected
    assert hashed.count(str(cached(hub).resolve())) == (1 if writable else 2)


@pytest.fixture
def silent(hub, monkeypatch):
    """Turns the Hub into a socket that accepts and never answers. It returns what connected."""
    connections = []

    def hold():
        with suppress(OSError):
            while True:
                connections.append(connection := listener.accept()[0])
                threading.Timer(2, connection.close).start()  # so that a failing test ends

    def begin():
        hub.use(listener.getsockname()[1])
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.1)
        threading.Thread(target=hold, daemon=True).start()
        return connections

    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield begin


@pytest.mark.parametrize("kind", STREAMS)
def test_a_cached_model_never_asks_the_hub(publish, extract, silent, kind):
    expected = extract(stream := publish(kind))
    connections = silent()
    assert (extract(stream), connections) == (expected, [])


def test_a_silent_hub_is_given_up_on(extract, silent):
    silent()
    with pytest.raises(LfanError, match=r"timed out.*hf download some/siglip"):
        extract(STREAMS["siglip"][0])


def test_the_starters_backbone_is_pinned_and_any_model_can_be(hub, models, extract):
    first, latest = models / "siglip", models / "other siglip"
    hub.repos |= {STARTERS_BACKBONE: {PINNED: first, NEW: latest}, "some/siglip": {OLD: first, NEW: latest}}
    expected = {folder: extract({"type": "siglip", "model": str(folder)}) for folder in (first, latest)}
    assert not np.allclose(*expected.values())
    names = {STARTERS_BACKBONE: first, f"{STARTERS_BACKBONE}@main": latest}
    for model, folder in (names | {f"some/siglip@{OLD}": first, "some/siglip": latest}).items():
        assert extract({"type": "siglip", "model": model}) == expected[folder]


def test_a_pinned_models_tower_is_fetched_alone_checked_and_known_as_the_whole(
    hub, models, extract, monkeypatch
):
    folder, stream = models / "siglip", {"type": "siglip", "model": STARTERS_BACKBONE}
    hub.repos[STARTERS_BACKBONE], hub.server.serves_ranges = {PINNED: folder}, True
    with pytest.raises(LfanError, match="is damaged"):  # these are not the published weights
        extract(stream)
    (tower,), whole = hub.cache.rglob("*.safetensors"), folder / "model.safetensors"
    monkeypatch.setitem(towers.BY_COMMIT, PINNED, towers.Digests(file_digest(whole), file_digest(tower)))
    spoil(tower, "zeroed")

    expected = extract({"type": "siglip", "model": str(folder)})
    assert extract(stream) == expected
    assert [*hub.cache.rglob("*.safetensors")] == [tower]
    assert tower.stat().st_size < whole.stat().st_size / 4
    assert weights_digests(Recipe.parse({"streams": {"a": stream}}, "test")) == {"a": file_digest(whole)}
    hub.repos.clear()
    assert extract(stream) == expected


def test_the_text_files_are_added_to_a_cached_model_without_other_weights(
    hub, models, extract, silent, tmp_path
):
    from lfan.pretrained.hub_files import hub_folder

    published = Path(shutil.copytree(models / "siglip", tmp_path / "published"))
    for name in ("tokenizer_config.json", "tokenizer.model", "pytorch_model.bin", "README.md"):
        (published / name).write_text("{}")
    hub.repos["some/siglip"] = {OLD: published}
    extract(STREAMS["siglip"][0])
    folder = hub_folder("some/siglip")
    left_out = {file.name for file in published.iterdir() if not (folder / file.name).exists()}
    assert left_out == {"pytorch_model.bin", "README.md"}
    connections = silent()
    assert (hub_folder("some/siglip"), connections) == (folder, [])
