# What .ci/run and .ci/release share: their environment, installation, and running checks.
set -euo pipefail

export CACHE=${PRIQA_CI_CACHE:-$HOME/.cache/priqa-ci}
export CARGO_TARGET_DIR=$CACHE/target
export SHARED=${SHARED:-$PWD/../shared}
export PYTHON=$CACHE/python/bin/python
export PYTHONDONTWRITEBYTECODE=1
export ARM=aarch64-unknown-linux-gnu ARM_CARGO=$PWD/.ci/arm-cargo
export OTHER_SYSTEMS="aarch64-apple-darwin x86_64-pc-windows-msvc"
unset PRIQA_MODEL
mkdir -p "$CACHE"
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill; rm -rf "$work"' EXIT

step() {
    printf '\n== %s (at %d s)\n' "$1" "$SECONDS"
}

# Installs the Debian packages that the given scripts list in a line "# packages: ...".
install_packages() {
    local packages
    packages=$(sed -n 's/^# packages: //p' "$@")
    if [ -n "$packages" ] && ! dpkg -s $packages >/dev/null 2>&1; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages >/dev/null
    fi
}

# conda-forge has PyTorch without CUDA, at a tenth of the size, and the oldest Rust that priqa supports.
install_toolchains() {
    if command -v micromamba >/dev/null; then
        [ -x "$PYTHON" ] ||
            micromamba create -q -y -p "$CACHE/python" -c conda-forge python=3.12 pip 'pytorch=2.13.0=cpu*' 'torchvision=0.28.0=cpu*'
        [ -x "$CACHE/arm-rust/bin/cargo" ] ||
            micromamba create -q -y -p "$CACHE/arm-rust" -c conda-forge rust=1.94.0 "rust-std-$ARM=1.94.0"
    else
        python3 -m venv "$CACHE/python"
        rustup target add $ARM
    fi
    "$PYTHON" -m pip install -q --no-compile --root-user-action ignore -r .ci/requirements.txt -r bindings/python/tests/requirements.txt
    "$PYTHON" -m pip install -q --no-compile --root-user-action ignore --no-deps nerfstudio==1.1.5
}

install_other_systems() {
    if [ -x "$CACHE/arm-rust/bin/cargo" ]; then
        micromamba install -q -y -p "$CACHE/arm-rust" -c conda-forge rust-src=1.94.0 $(printf 'rust-std-%s=1.94.0 ' $OTHER_SYSTEMS)
    else
        rustup target add $OTHER_SYSTEMS {x86_64,aarch64}-unknown-linux-musl
    fi
    "$PYTHON" -m pip install -q --no-compile --root-user-action ignore -r packaging/requirements.txt
}

# Sets $PRIQA to the command and $PRIQA_MODEL to a packed model. Every build on this machine's own architecture has
# the features of the README's test command, so that the library is optimised once.
build_command() {
    cargo build --release --locked --features tract
    export PRIQA=$work/priqa
    cp "$CARGO_TARGET_DIR/release/priqa" "$PRIQA"
    "$PRIQA" model pack -o "$work/int8.priqa"
    export PRIQA_MODEL=$work/int8.priqa
}

run_check() {
    local scratch status=0
    scratch=$(mktemp -d -p "$work")
    SCRATCH=$scratch bash "$1" >"$scratch.log" 2>&1 || status=$?
    printf '\n== %s: exit %d after %d s\n%s\n' "$1" $status $SECONDS "$(cat "$scratch.log")"
    rm -rf "$scratch"
    return $((status != 0))
}

# Runs the given scripts two at a time, each with an empty folder as $SCRATCH, and fails if any does.
run_checks() {
    export work
    export -f run_check
    printf '%s\n' "$@" | xargs -P 2 -n 1 bash -c 'run_check "$0"'
}

# The scripts of a folder that are named, or all of them.
scripts_in() {
    local folder=$1
    shift
    if [ $# -eq 0 ]; then ls "$folder"/*.sh; else printf "$folder/%s.sh\n" "$@"; fi
}
