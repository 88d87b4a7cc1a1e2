"""The package as a whole: what it imports, and what it ships."""

import ast
import json
import subprocess
import sys
import tomllib
from importlib.util import resolve_name
from pathlib import Path

import pytest

import lfan
from lfan.kinds import KINDS

PACKAGE = Path(lfan.__file__).parent
# Each may import those before it.
LAYERS = [
    *("runtime", "io", "pretrained", "structures", "config", "video", "features", "text", "data", "metrics"),
    *("models", "decoding", "ranking", "kinds", "checkpoint", "inference", "exporting", "searching"),
    *("evaluation", "training", "finetuning"),
    *("sign", "sweeps", "reports", "server", "sharing", "inspection", "parts", "cli", "__init__", "__main__"),
]


def imported_layers(path):
    package = ".".join(path.relative_to(PACKAGE.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            source = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else None
            for alias in node.names:
                name = f"{resolve_name(source, package)}.{alias.name}" if source else alias.name
                match name.split("."):
                    case ["lfan", layer, *_] if layer in LAYERS:
                        yield layer
                    case ["lfan", *_]:
                        yield "cli"  # the public interface reaches every stage


def test_imports_point_towards_earlier_stages():
    backwards = [
        f"{path.relative_to(PACKAGE)} imports {layer}"
        for path in PACKAGE.rglob("*.py")
        for layer in imported_layers(path)
        if LAYERS.index(layer) > LAYERS.index(path.relative_to(PACKAGE).with_suffix("").parts[0])
    ]
    assert backwards == []


@pytest.mark.parametrize(
    "arguments",
    [["--help"], ["score", "a.json", "--references", "a.json", "--no-meteor"], ["inspect", "a.json"]],
    ids=lambda arguments: arguments[0],
)
def test_quick_commands_do_not_import_torch(arguments, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"id": name, "caption": f"a {name}"} for name in "xy"]))
    command = [sys.executable, "-X", "importtime", "-m", "lfan", *arguments]
    log = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "lfan.cli" in imported
    assert "torch" not in imported


def test_the_wheel_takes_every_file_that_is_not_code():
    settings = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())["tool"]["setuptools"]
    packed = {file for pattern in settings["package-data"]["lfan"] for file in PACKAGE.glob(pattern)}
    assert packed == {
        file for file in PACKAGE.rglob("[!.]*") if file.is_file() and file.suffix not in (".py", ".pyc")
    }


@pytest.mark.usefixtures("siglip")
def test_the_starter_captions_without_the_parts_that_it_does_not_use(drawn):
    command = [sys.executable, "-X", "importtime", "-m", "lfan", "caption", drawn / "test0000.mp4"]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.stdout.startswith("test0000\t")
    assert "lfan.models.layers.transformer" in imported
    assert not [
        name for name in imported if name.startswith(("torch_geometric", "lfan.models.encoders.lfan"))
    ]


def test_only_its_own_files_name_a_kind_of_model():
    shared = [PACKAGE / "kinds/__init__.py", PACKAGE / "checkpoint/upgrade.py"]
    for kind in KINDS.built_in:
        naming = {path for path in PACKAGE.rglob("*.py") if kind in path.read_text(encoding="utf-8").lower()}
        assert [it for it in naming - {*shared} if f"/kinds/{kind}" not in it.as_posix()] == []


def test_models_import_nothing_of_data_or_files():
    used = {layer for path in (PACKAGE / "models").rglob("*.py") for layer in imported_layers(path)}
    assert used <= {"runtime", "pretrained", "structures", "config", "models"}
