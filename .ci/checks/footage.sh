# Alarms on real footage of fixed cameras, with a third of the planted faults.
set -euo pipefail

"$PYTHON" models/tests/real_cameras.py "$PRIQA" "$SHARED/data/cameras" --every 3
