# `pip install` into clean environments outside the checkout: from the folder and from a git URL.
set -euo pipefail
checkout=$PWD
commit=$(git rev-parse HEAD)
cd "$SCRATCH"

for source in "$checkout/bindings/python" "git+file://$checkout@$commit#subdirectory=bindings/python"; do
    "$PYTHON" -m venv --clear env
    env/bin/pip install -q "$source"
    [ "$(env/bin/pip list --format freeze --exclude pip | cut -d = -f 1 | xargs)" = "numpy priqa" ]
    env/bin/python -c "import priqa, sys; assert priqa.score(*sys.argv[1:]) > 0.5" "$checkout"/examples/{query,reference}.png
    env/bin/priqa score "$checkout/examples/query.png" -r "$checkout/examples/reference.png" --fail-below 0.5
done
