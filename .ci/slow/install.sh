# `cargo install` outside the checkout, from a git URL and from the packaged crates; and the library's examples.
set -euo pipefail
checkout=$PWD
example=(cargo run --release --locked --features tract --example)
"${example[@]}" score_pair -- examples/query.png examples/reference.png "$SCRATCH/heat.png" | grep '^Ok'
[ -s "$SCRATCH/heat.png" ]
"${example[@]}" batch -- examples/query.png examples/reference.png "$SCRATCH/batch" | grep '"status":"ok"'
[ -s "$SCRATCH/batch/report.html" ]

scores_the_example() {
    env -u PRIQA_MODEL "$1/bin/priqa" score "$checkout/examples/query.png" -r "$checkout/examples/reference.png" --fail-below 0.5
}

cargo package --locked --no-verify --allow-dirty --target-dir "$SCRATCH/target" -p priqa-kernels -p priqa
commit=$(git rev-parse HEAD)
cd "$SCRATCH"
cargo install --locked --root from-git --git "file://$checkout" --rev "$commit"
scores_the_example from-git

# Fresh times, or cargo would take an earlier build for this one. The patch stands for the published kernels.
for crate in target/package/*.crate; do tar xmf "$crate"; done
patch=(--config "patch.crates-io.priqa-kernels.path='$(echo "$PWD"/priqa-kernels-*)'")
cargo update "${patch[@]}" --manifest-path priqa-[0-9]*/Cargo.toml -p priqa-kernels
cargo install "${patch[@]}" --locked --root from-package --path priqa-[0-9]*/
scores_the_example from-package
