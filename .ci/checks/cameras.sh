# Real ffmpeg and GStreamer pipes, and a third of the simulated faults.
# packages: ffmpeg gstreamer1.0-tools gstreamer1.0-plugins-base gstreamer1.0-plugins-good
set -euo pipefail

"$PYTHON" models/tests/camera_pipes.py "$PRIQA"
"$PYTHON" models/tests/camera_faults.py "$PRIQA" "$SHARED/data/train/scenes" --every 3 --alarm-after 1
