# The main job: real splat renders with their cameras, and whether retouching them pays.
set -euo pipefail

"$PYTHON" "$SHARED/judge_posed.py" "$SHARED/data/splats" "$PRIQA" --json >"$SCRATCH/figures.json"
"$PYTHON" models/tests/splat_renders.py "$PRIQA" "$SHARED/data/splats/fox" "$SCRATCH"
