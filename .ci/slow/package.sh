# Builds a release, and has each part score the example pair outside the checkout, without a cache. ARM is emulated.
# packages: qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross lld file help2man man-db pkg-config systemd zsh fish
set -euo pipefail
checkout=$PWD
STATIC_CARGO=$ARM_CARGO packaging/build "$SCRATCH/release"
cp examples/{query,reference}.png bindings/c/examples/score.c "$SCRATCH"
cargo run --quiet --release --locked --features tract --example toy_scene -- "$SCRATCH/toy"
cd "$SCRATCH"
(cd release && sha256sum --quiet --check SHA256SUMS)
pair=(score query.png -r reference.png --offline --format jsonl)
"$PRIQA" "${pair[@]}" >expected.jsonl
unset PRIQA_MODEL
export HF_HUB_CACHE=$SCRATCH/empty
x86=$(echo release/priqa-*-x86_64) arm=$(echo release/priqa-*-aarch64) model=$(echo release/*.priqa)

file "$x86" | grep -E 'x86-64.*static'
file "$arm" | grep -E 'aarch64.*static'
if grep -q libnss_ "$x86" "$arm"; then
    echo "a static binary holds glibc's name service" >&2
    exit 1
fi
env -i "$x86" "${pair[@]}" >x86.jsonl
qemu-x86_64 -cpu Nehalem "$x86" "${pair[@]}" --fast >without-avx.jsonl
qemu-aarch64 -cpu max "$arm" "${pair[@]}" >arm.jsonl
grep -q rustls "$x86"
if grep -q rustls "$arm"; then
    echo "the ARM binary holds TLS" >&2
    exit 1
fi

"$PYTHON" -m venv env
env/bin/pip install -q release/*.whl
[ "$(env/bin/pip list --format freeze --exclude pip | cut -d = -f 1 | xargs)" = "numpy priqa" ]
env/bin/priqa "${pair[@]}" --model "$model" >wheel.jsonl
printf '{"score": %s}\n' "$(PRIQA_MODEL=$model env/bin/python -c "import priqa; print(priqa.score('query.png', 'reference.png'))")" >python.jsonl

tar xf release/libpriqa-*.tar.gz
library=$(echo "$PWD"/libpriqa-*)/lib
cc score.c $(PKG_CONFIG_PATH=$library/pkgconfig pkg-config --cflags --libs priqa) -o score
printf '{"score": %s}\n' "$(LD_LIBRARY_PATH=$library ./score "$model" query.png reference.png)" >c.jsonl

# dpkg installs into a root of its own, and runs the packages' scripts outside it.
for architecture in amd64 arm64; do
    mkdir -p "$architecture/var/lib/dpkg"
    dpkg --root "$PWD/$architecture" --log "$PWD/dpkg.log" --force-script-chrootless,architecture,not-root --install release/*_$architecture.deb
done
amd64/usr/bin/priqa "${pair[@]}" >deb.jsonl
qemu-aarch64 -cpu cortex-a53 arm64/usr/bin/priqa "${pair[@]}" >arm-deb.jsonl
"$PYTHON" "$checkout/models/tests/same_scores.py" 0.003 {expected,x86,without-avx,arm,wheel,python,c,deb,arm-deb}.jsonl

share=$PWD/amd64/usr/share
MANPATH=$share/man man priqa | grep 'Exit codes'
MANPATH=$share/man man priqa-score | grep -e --resume
MANPATH=$share/man man priqa-model-pack | grep -e --precision
MANPATH=$share/man man priqa | grep -x ' *priqa watch cameras.toml'
MANPATH=$share/man man priqa-watch | grep -x ' *name = "door"'
bash -c "source '$share/bash-completion/completions/priqa' && complete -p priqa"
zsh -n "$share/zsh/vendor-completions/_priqa"
fish -c "source '$share/fish/vendor_completions.d/priqa.fish'; complete -C 'priqa sco'" | grep ^score
amd64/usr/bin/priqa watch "$share/doc/priqa/examples/watch.toml" --check
sed "s|/usr/bin/priqa|$PWD/amd64&|" amd64/lib/systemd/system/priqa.service >priqa.service
MANPATH=$share/man systemd-analyze verify "$PWD/priqa.service"
dpkg --root "$PWD/amd64" --log "$PWD/dpkg.log" --force-script-chrootless,not-root --purge priqa
[ ! -e amd64/usr/bin/priqa ]

inspection=(inspect toy/scene.ply -r toy/photos --cameras toy --views 2 --format jsonl --quiet)
"$x86" "${inspection[@]}" >x86-splat.jsonl
qemu-aarch64 -cpu cortex-a76 "$arm" "${inspection[@]}" >arm-splat.jsonl
"$PYTHON" "$checkout/models/tests/same_scores.py" 0.003 {x86,arm}-splat.jsonl

# The ARM binary's watcher finds its broker by name and a black picture covered, and runs until it is stopped.
coproc BROKER {
    "$PYTHON" -uc 'import socket; s = socket.create_server(("127.0.0.1", 0)); s.settimeout(120); print(s.getsockname()[1]); print(s.accept()[0].recv(99))'
}
exec {broker}<&"${BROKER[0]}"
read -ru "$broker" port
cat >watch.toml <<TOML
mqtt = "mqtt://localhost:$port"
[[camera]]
name = "a"
references = ["reference.png"]
command = ["sh", "-c", "while head -c 4096 /dev/zero; do sleep 0.5; done"]
pixel_format = "gray"
frame_size = "64x64"
TOML
grep -m 1 '"alarm":"covered"' <(exec timeout 120 qemu-aarch64 "$arm" watch watch.toml)
kill $!
wait $!
grep MQTT <&"$broker"

# Last, so that a binary that has grown is still checked.
[ "$(stat -c %s "$arm")" -le 46500000 ]
