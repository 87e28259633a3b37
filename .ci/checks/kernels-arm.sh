# The kernels' tests on emulated ARM CPUs: one with plain NEON, one with dotprod, and one with i8mm.
# packages: qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
set -euo pipefail

for cpu in cortex-a53 cortex-a76 max; do
    QEMU_CPU=$cpu "$ARM_CARGO" test --release --locked --target "$ARM" -p priqa-kernels --lib -- --quiet
done
