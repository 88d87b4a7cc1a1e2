#!/usr/bin/env bash
# Extracts any folder of videos, with a packaged recipe or a YAML file. A rerun does only what is missing.
set -euo pipefail
usage="usage: $0 VIDEOS STORE [RECIPE] [--set key.path=value ...]"
videos=${1:?$usage}
store=${2:?$usage}
shift 2
recipe=light
if [[ $# -gt 0 && $1 != -* ]]; then
  recipe=$1
  shift
fi
exec lfan extract "$videos" --recipe "$recipe" --out "$store" "$@"
