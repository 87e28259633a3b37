# Splats: every format against another renderer's pictures, planted floaters, the verdict, and the report in Chromium.
# packages: chromium
set -euo pipefail

command -v npm >/dev/null || apt-get install -y -qq --no-install-recommends npm >/dev/null
[ -x "$CACHE/npm/node_modules/.bin/splat-transform" ] ||
    npm install --silent --prefix "$CACHE/npm" @playcanvas/splat-transform@3.13.1
PATH=$CACHE/npm/node_modules/.bin:$PATH PYTHONPATH=models/training \
    "$PYTHON" models/tests/splat_files.py "$PRIQA" "$SHARED/data/splats/fox" "$SCRATCH"
