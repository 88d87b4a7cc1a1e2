#!/usr/bin/env bash
# Extracts the store that experiments/msrvtt/lfan.yaml reads, from the MSR-VTT clips in $LFAN_DATA/msrvtt/videos.
# Further arguments go to `lfan extract`.
set -euo pipefail
exec "$(dirname "$0")/extract_folder.sh" "${LFAN_DATA:-data}/msrvtt/videos" stores/msrvtt paper "$@"
