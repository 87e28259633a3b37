#!/usr/bin/env bash
# Estimates the ARM inner loops' share of each core's multiply peak with llvm-mca. These are a
# model's estimates, with every load hitting L1; they are not timings.
# LLVM has no model of the Cortex-A76 itself; the Neoverse N1 is the same core. Needs Debian's llvm-19.
# Usage: cargo build --release -p priqa-kernels --target aarch64-unknown-linux-gnu
#        arm_loops.sh target/aarch64-unknown-linux-gnu/release/libpriqa_kernels.rlib
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
llvm-objdump-19 -d --no-show-raw-insn --mattr=+dotprod,+i8mm "$1" >"$work/code"

# The shortest branch-free loop that holds at least $2 instructions matching $1.
loop() {
    awk -v pattern="$1" -v least="$2" '
        /^ *[0-9a-f]+:/ {
            address = "0x" substr($1, 1, length($1) - 1)
            if ($2 !~ /^(b|bl|blr|ret|b\..*|cbn?z|tbn?z)$/) { at[address] = ++n; $1 = ""; line[n] = $0; next }
            if ($2 ~ /^b\./ && $3 in at) {
                text = ""; count = 0
                for (i = at[$3]; i <= n; i++) { text = text line[i] "\n"; count += line[i] ~ pattern }
                if (count >= least && (best == "" || length(text) < length(best))) best = text
            }
            delete at; n = 0
        }
        END { printf "%s", best; exit best == "" }' "$work/code"
}

cycles() {
    llvm-mca-19 -mtriple=aarch64 -mcpu="$1" -mattr=+dotprod,+i8mm -iterations=100 | awk '/^Total Cycles/ { print $3 }'
}

# The peak is the same loop with nothing but its multiplications.
estimate() {
    loop "$2" "$3" >"$work/loop"
    for cpu in "${@:4}"; do
        echo "| $1 | $cpu | $((100 * $(grep -E "$2" "$work/loop" | cycles "$cpu") / $(cycles "$cpu" <"$work/loop")))% |"
    done
}

echo '| Kernel | Core | Share of the multiply peak |'
echo '|---|---|---|'
estimate 'int8 `neon`' 'smlal|smull' 96 cortex-a53 cortex-a72 neoverse-n1
estimate 'int8 `dotprod`' sdot 96 cortex-a55 neoverse-n1
estimate 'int8 `i8mm`' smmla 24 neoverse-n2
estimate 'f32 `neon`' 'fmla.*s.0.' 24 cortex-a53 cortex-a72 neoverse-n1
