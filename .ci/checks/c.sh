# The C interface: its header is current, and its example and tests build through pkg-config and run clean.
# packages: cbindgen g++ pkg-config valgrind
set -euo pipefail
pair=(examples/query.png examples/reference.png)

(cd bindings/c && cbindgen --quiet --config cbindgen.toml src/lib.rs | diff include/priqa.h -)
cargo build --release --locked -p priqa-c --features priqa/tract
bindings/c/install.sh "$SCRATCH/prefix"
export PKG_CONFIG_PATH=$SCRATCH/prefix/lib/pkgconfig LD_LIBRARY_PATH=$SCRATCH/prefix/lib
strict=(-Wall -Wextra -Wpedantic -Werror $(pkg-config --cflags priqa))

cc -std=c99 "${strict[@]}" bindings/c/examples/score.c $(pkg-config --libs priqa) -o "$SCRATCH/c"
c++ -std=c++11 "${strict[@]}" -x c++ bindings/c/examples/score.c $(pkg-config --libs priqa) -o "$SCRATCH/c++"
cc "${strict[@]}" bindings/c/examples/score.c -static $(pkg-config --static --libs priqa) -o "$SCRATCH/static" 2>/dev/null
expected=$("$PRIQA" score "${pair[0]}" -r "${pair[1]}" --format csv | tail -n 1 | cut -d , -f 4)
for program in c c++ static; do
    [ "$("$SCRATCH/$program" "$PRIQA_MODEL" "${pair[@]}")" = "$(printf %.6f "$expected")" ]
done

# The archive keeps the symbols that the suppression names.
cc "${strict[@]}" bindings/c/examples/score.c $(pkg-config --static --libs priqa | sed 's/-lpriqa/-l:libpriqa.a/') -o "$SCRATCH/symbols"
valgrind --quiet --error-exitcode=1 --leak-check=full --show-leak-kinds=definite --errors-for-leak-kinds=definite \
    --suppressions=bindings/c/valgrind.supp "$SCRATCH/symbols" "$PRIQA_MODEL" "${pair[@]}"

cc -std=c99 "${strict[@]}" -g -fsanitize=address,undefined bindings/c/tests/api.c $(pkg-config --libs priqa) -pthread -o "$SCRATCH/api"
"$SCRATCH/api" "$PRIQA_MODEL" "${pair[@]}"
