#!/usr/bin/env bash
# Runs the tests with the oldest releases that pyproject.toml allows. Arguments go to pytest.
# The environment is made in LOWER_VENV, by default .venv-lower. The oldest releases suit Python 3.11.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=${LOWER_VENV:-.venv-lower}

[[ -x $venv/bin/python ]] || "${PYTHON:-python3}" -m venv "$venv"
PATH=$(cd "$venv" && pwd)/bin:$PATH

# Tools without a bound, such as ruff, are left out: their oldest release would be their first.
python - >"$venv/bounds.txt" <<'PYTHON'
import tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
for group in (project["dependencies"], *project["optional-dependencies"].values()):
    print(*(requirement for requirement in group if ">=" in requirement), sep="\n")
PYTHON
python -m pip install --quiet uv >&2
# Resolving apart from installing lets a bound that was lowered take effect in an existing environment.
uv pip compile --quiet --python python --resolution lowest-direct "$venv/bounds.txt" >"$venv/pins.txt"
uv pip install --python "$venv" --requirements "$venv/pins.txt" --no-deps --editable .
exec pytest "$@"
