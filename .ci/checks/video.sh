# A video as the query, through the real ffmpeg.
# packages: ffmpeg
set -euo pipefail

"$PYTHON" models/tests/video.py "$PRIQA" "$SCRATCH"
