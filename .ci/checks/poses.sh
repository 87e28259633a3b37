# The pose check, a capture against itself, and a comparison of methods, on real captures.
set -euo pipefail

"$PYTHON" models/tests/poses.py "$PRIQA" "$SHARED/data/geometry" "$SCRATCH"
"$PYTHON" models/tests/captures.py "$PRIQA" "$SHARED/data" "$SCRATCH"
