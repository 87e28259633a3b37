# The Python package, from a built wheel: its stubs match the module, and its tests pass, those on Ray among them.
set -euo pipefail

"$PYTHON" -m maturin build --quiet --release --locked --features priqa/tract --manifest-path bindings/python/Cargo.toml \
    --interpreter "$PYTHON" --compatibility linux --out "$SCRATCH/wheels"
"$PYTHON" -m venv --system-site-packages "$SCRATCH/env"
python=$SCRATCH/env/bin/python
"$python" -m pip install -q --no-deps --no-index "$SCRATCH"/wheels/*.whl
(cd "$SCRATCH" && "$python" -m mypy.stubtest priqa._native)
"$python" -m pytest -q -p no:cacheprovider bindings/python
