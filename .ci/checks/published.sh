# The published preprocessing and network against the authors' outputs, on stand-in weights.
set -euo pipefail
data=$SHARED/conformance/network
cargo run --release --locked --features tract --example published_inputs -- 64 "$data"/{query,reference,partial_map,partial_mask}.png "$SCRATCH/inputs"
"$PYTHON" models/tests/conformance.py "$PRIQA" "$data" --sizes 64 --inputs "$SCRATCH/inputs" --variants
