# What earlier releases write, and the programs that they showed, still work. It needs the repository's history.
set -euo pipefail
pair=("$PWD/examples/query.png" -r "$PWD/examples/reference.png")
score() { "$PRIQA" score "${pair[@]}" --format jsonl "$@"; }
unset PRIQA_MODEL

for release in 7f68e9e 55b01e1; do
    old=$SCRATCH/$release
    mkdir "$old"
    git archive $release | tar -x -m -C "$old"
    cargo install --quiet --locked --path "$old" --root "$old" --features tract
    "$old/bin/priqa" model pack -o "$old/f32.priqa" --precision f32
    "$old/bin/priqa" model pack -o "$old/int8.priqa"
    score --model "$old/f32.priqa" | diff - <(score --precision f32)
    # The first release rounded its backbone less exactly.
    "$PYTHON" - <(score --model "$old/int8.priqa") <(score) <<'END'
import json, sys
old, new = (json.load(open(file)) for file in sys.argv[1:])
assert old["model"] == new["model"] and all(abs(old[name] - new[name]) < 0.015 for name in ["score", "fidelity"]), old
END

    "$old/bin/priqa" score "${pair[@]}" --model "$old/int8.priqa" -o "$old/out" --masks plain >/dev/null
    cp "$old/out/results.jsonl" "$old/rows.jsonl"
    "$PRIQA" merge "$old/out" --export "$old/set" --report "$old/report.html" >/dev/null
    score -o "$old/out" --masks plain --resume >/dev/null
    cmp "$old/out/previous.jsonl" "$old/rows.jsonl"
done

library=$(cargo build --release --locked --features tract --lib --message-format json | grep -o '[^"]*/libpriqa\.rlib')
for example in "$old"/examples/*.rs; do
    rustc --edition 2024 "$example" --extern priqa="$library" -L "$CARGO_TARGET_DIR/release/deps" --out-dir "$SCRATCH/examples"
done
"$SCRATCH/examples/score_pair" examples/query.png examples/reference.png "$SCRATCH/heatmap.png"
test -s "$SCRATCH/heatmap.png"
