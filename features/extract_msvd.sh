#!/usr/bin/env bash
# Extracts the store that experiments/msvd/lfan.yaml reads, from the MSVD clips in $LFAN_DATA/msvd/videos.
# Further arguments go to `lfan extract`.
set -euo pipefail
exec "$(dirname "$0")/extract_folder.sh" "${LFAN_DATA:-data}/msvd/videos" stores/msvd paper "$@"
