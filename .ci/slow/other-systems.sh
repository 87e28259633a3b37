# Type-checks and lints the library, the command and the C interface for macOS and Windows. Nothing is linked or run.
# packages: clang llvm
set -euo pipefail
export TARGET_CC=clang TARGET_AR=llvm-ar

# ring's C needs each system's headers, so it is not compiled. tract's kernels are assembled.
ring=ring_core_$(sed -n '/^name = "ring"/{n;s/.*"\(.*\)"/\1/p}' Cargo.lock | tr . _)_
for target in $OTHER_SYSTEMS; do
    "$ARM_CARGO" clippy --release --locked --target "$target" --config "target.$target.$ring.rustc-cfg=[]" \
        -p priqa -p priqa-c -- -D warnings
done
