#!/bin/sh
# Installs the header, the pkg-config file and the libraries that `cargo build --release -p priqa-c` made.
# BUILT is cargo's output folder. DESTDIR stages the files for a package.
set -eu
usage="usage: $0 PREFIX [BUILT]"
here=$(dirname "$0")
prefix=$(realpath -ms "${1:?$usage}")
built=${2:-${CARGO_TARGET_DIR:-$here/../../target}/release}
to=${DESTDIR:-}$prefix

if [ ! -f "$built/libpriqa.a" ]; then
    echo "$built/libpriqa.a is missing; run: cargo build --release -p priqa-c" >&2
    exit 1
fi
mkdir -p "$to/include" "$to/lib/pkgconfig"
install -m 644 "$here/include/priqa.h" "$to/include"
install -m 644 "$built/libpriqa.a" "$to/lib"
# A target that links its C library statically has no shared library.
if [ -f "$built/libpriqa.so" ]; then
    install -m 755 "$built/libpriqa.so" "$to/lib/libpriqa.so.0"
    ln -sf libpriqa.so.0 "$to/lib/libpriqa.so"
fi
{
    printf 'prefix=%s\n' "$prefix"
    sed -n '/^version = /{s/.*"\(.*\)"/version=\1/p;q}' "$here/../../Cargo.toml"
    cat "$here/priqa.pc.in"
} >"$to/lib/pkgconfig/priqa.pc"
