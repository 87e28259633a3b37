# The ARM build with default features and the C example, on emulated CPUs. Emulation proves results, never speed.
# packages: qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross file
set -euo pipefail
built=$CACHE/target-arm/$ARM/release/priqa

"$ARM_CARGO" build --release --locked --target "$ARM"
cp "$built" "$SCRATCH/full"

file "$SCRATCH/full" | grep -E 'aarch64.*static'

pair=(score examples/query.png -r examples/reference.png --offline --format jsonl)
export HF_HUB_CACHE=$SCRATCH/empty
"$PRIQA" "${pair[@]}" >"$SCRATCH/x86.jsonl"
qemu-aarch64 -cpu cortex-a53 "$SCRATCH/full" "${pair[@]}" >"$SCRATCH/cortex-a53.jsonl"
"$PYTHON" models/tests/same_scores.py 0.003 "$SCRATCH"/{x86,cortex-a53}.jsonl

"$ARM_CARGO" build --release --locked --target "$ARM" -p priqa-c --no-default-features
aarch64-linux-gnu-gcc -static -I bindings/c/include bindings/c/examples/score.c "$(dirname "$built")/libpriqa.a" -lm -o "$SCRATCH/c" 2>/dev/null
printf '{"score": %s}\n' "$(qemu-aarch64 "$SCRATCH/c" "$PRIQA_MODEL" examples/{query,reference}.png)" >"$SCRATCH/c.jsonl"
"$PYTHON" models/tests/same_scores.py 0.003 "$SCRATCH"/{x86,c}.jsonl

for expected in cortex-a53:neon cortex-a76:dotprod max:i8mm; do
    cpu=${expected%:*}
    qemu-aarch64 -cpu "$cpu" "$SCRATCH/full" profile --runs 1 >"$SCRATCH/profile"
    chosen=$(grep -o 'priqa int8 .*' "$SCRATCH/profile" | sort -u)
    echo "$cpu runs $chosen"
    [ "$chosen" = "priqa int8 ${expected#*:}" ]
done
