# The pixel stage: blur, floaters and haze, planted in large photos.
set -euo pipefail

"$PYTHON" models/tests/fidelity.py "$PRIQA" "$SHARED/data" "$SCRATCH"
