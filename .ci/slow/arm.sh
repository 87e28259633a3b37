# The static ARM builds and the C example, on emulated CPUs. Emulation proves results, never speed.
# packages: qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross lld file
set -euo pipefail
built=$CACHE/target-arm/$ARM/release/priqa

"$ARM_CARGO" build --release --locked --target "$ARM"
cp "$built" "$SCRATCH/full"
PRIQA_EMBED_MODEL=$PRIQA_MODEL "$ARM_CARGO" rustc --profile device --locked --target "$ARM" --no-default-features \
    --features embedded --bin priqa -- -C link-args="-B/usr/bin -fuse-ld=lld -Wl,--icf=all,-O2"
cp "${built/release/device}" "$SCRATCH/device"

file "$SCRATCH/full" | grep -E 'aarch64.*static'
file "$SCRATCH/device" | grep -E 'aarch64.*static'
size=$(stat -c %s "$SCRATCH/device")
echo "the device binary has $size bytes"
grep -q rustls "$SCRATCH/full"
if grep -q rustls "$SCRATCH/device"; then
    echo "the device binary holds network code" >&2
    exit 1
fi

pair=(score examples/query.png -r examples/reference.png --offline --format jsonl)
export HF_HUB_CACHE=$SCRATCH/empty
"$PRIQA" "${pair[@]}" >"$SCRATCH/x86.jsonl"
qemu-aarch64 -cpu cortex-a53 "$SCRATCH/full" "${pair[@]}" >"$SCRATCH/cortex-a53.jsonl"
env -u PRIQA_MODEL qemu-aarch64 -cpu max "$SCRATCH/device" "${pair[@]}" >"$SCRATCH/max.jsonl"
"$PYTHON" models/tests/same_scores.py 0.003 "$SCRATCH"/{x86,cortex-a53,max}.jsonl

# The device's watcher finds a black picture covered, and runs until it is stopped.
cat >"$SCRATCH/watch.toml" <<TOML
[[camera]]
name = "a"
references = ["$PWD/examples/reference.png"]
command = ["sh", "-c", "while head -c 4096 /dev/zero; do sleep 0.5; done"]
pixel_format = "gray"
frame_size = "64x64"
TOML
grep -m 1 '"alarm":"covered"' <(exec env -u PRIQA_MODEL timeout 120 qemu-aarch64 "$SCRATCH/device" watch "$SCRATCH/watch.toml")
kill $!
wait $!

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

# Last, so that a binary that has grown is still checked.
[ "$size" -le 44000000 ]
