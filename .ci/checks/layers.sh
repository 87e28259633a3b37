# layers.py finds each kind of fault that is planted in a copy of the source.
set -euo pipefail

expect_fault() {
    local file=$1 line=$2 message=$3
    rm -rf "$SCRATCH"/{src,crates}
    cp -r src crates "$SCRATCH"
    sed -i "2i $line" "$SCRATCH/$file"
    if "$PYTHON" .ci/layers.py "$SCRATCH" 2>"$SCRATCH/faults"; then
        echo "layers.py accepts '$line' in $file" >&2
        exit 1
    fi
    grep -m 1 "$message" "$SCRATCH/faults"
}

expect_fault src/pixels/map.rs 'use crate::{error::Error, stages::regions::Region};' 'pixels::map imports stages::regions'
expect_fault src/stages/partial.rs 'type Later = super::super::engine::Engine;' 'stages::partial imports engine'
expect_fault src/stages/partial.rs 'use crate::Map;' 'through lib.rs'
expect_fault src/engine/query.rs 'use super::scorer::Scorer;' 'circle'
expect_fault src/io/maps.rs 'use tract_core::prelude::Tensor;' 'uses tract'
expect_fault src/io/maps.rs '#[path = "a.rs"] mod a;' 'attribute'
