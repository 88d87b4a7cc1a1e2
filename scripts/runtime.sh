#!/usr/bin/env bash
# Repeats the Containerfile's steps in a fresh environment, without torch, and captions and serves there.
# The argument is an exported folder. Without one, a small model is trained on drawn clips and exported.
source "$(dirname "$0")/setup.sh"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if (($#)); then
  cp -r "$1" "$work/model"
else
  lfan train experiments/quickstart.yaml --out "$work/run" --no-meteor training.epochs=1 search.max_tokens=3 \
    'data.drawn={train: 10, validation: 2, test: 2}' recipe.streams.{appearance,regions}.weights=random >/dev/null
  lfan export "$work/run" --out "$work/model"
fi
mkdir "$work/source" && cp -r pyproject.toml README.md LICENSE lfan "$work/source"
pip wheel --quiet --no-deps --wheel-dir "$work/model" "$work/source"
python -c 'import sys; from PIL import Image; Image.radial_gradient("L").save(sys.argv[1])' "$work/picture.png"
python -m venv "$work/env"

cd "$work/model"
unset PYTHONPATH
PATH=$work/env/bin:$PATH
sed -n 's/^RUN //p' Containerfile | PIP_QUIET=1 bash -e
megabytes=$(($(du -sk "$work/env" | cut -f1) * 1024 / 10 ** 6))
echo "The runtime takes $megabytes MB."
((megabytes < 500))
lfan caption ../picture.png --model .
lfan caption ../picture.png --model . --shots
python -c 'import importlib.util, sys; sys.exit(bool(importlib.util.find_spec("torch")))'

exec 3< <(exec lfan serve --model . --port 0)
server=$!
read -r address <&3
curl --silent --show-error --fail --noproxy '*' --form video=@../picture.png "${address}v1/captions" || failed=1
kill "$server"
exit "${failed:-0}"
