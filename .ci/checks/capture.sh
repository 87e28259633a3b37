# `priqa check`: faults planted in a real capture, a video, and the report in Chromium.
# packages: chromium ffmpeg
set -euo pipefail

PYTHONPATH=models/training "$PYTHON" models/tests/capture_check.py "$PRIQA" "$SHARED/data" "$SCRATCH"
