# The default model: the judges' figures on real renders, and faults planted in photos.
set -euo pipefail
renders=$SHARED/data/renders

"$PRIQA" score --pairs "$renders/triples.csv" --output-dir "$SCRATCH/renders" --npy >/dev/null
"$PYTHON" "$SHARED/judge.py" "$renders" "$SCRATCH/renders/quality_map" --json >"$SCRATCH/figures.json"
"$PYTHON" "$SHARED/judge_fidelity.py" "$renders" "$SCRATCH/renders/fidelity_map" --json >"$SCRATCH/fidelity.json"
"$PYTHON" models/tests/accuracy.py "$SCRATCH"/{figures,fidelity}.json "$SCRATCH/renders/results.jsonl" "$renders"
"$PYTHON" models/tests/planted_faults.py "$PRIQA" "$renders" "$SCRATCH"
"$PYTHON" models/tests/real_photos.py "$PRIQA" "$SHARED/data/real" "$SCRATCH"
"$PYTHON" models/tests/smeared_patches.py "$PRIQA" "$SHARED/data/train/scenes" --seed 1
