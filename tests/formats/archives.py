"""Opening the frozen archives of each format version."""

import json
import zipfile
from pathlib import Path


def unpack(archive, folder, monkeypatch):
    """`folder` becomes the working folder and LFAN_DATA, since the archives hold relative paths."""
    with zipfile.ZipFile(Path(__file__).with_name(archive)) as files:
        files.extractall(folder)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("LFAN_DATA", str(folder))


def read(path):
    return json.loads(Path(path).read_bytes())
