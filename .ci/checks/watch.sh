# `priqa watch` with a real broker, a real RTSP server and ffmpeg 4 and 5, all on loopback.
# packages: ffmpeg mosquitto mosquitto-clients openssl procps prometheus systemd
set -euo pipefail

[ -x "$CACHE/rtsp/bin/mediamtx" ] || micromamba create -q -y -p "$CACHE/rtsp" -c conda-forge mediamtx 'ffmpeg=4'
PATH=$PATH:/usr/sbin "$PYTHON" models/tests/watch_service.py "$PRIQA" "$CACHE/rtsp/bin" "$SCRATCH"
mkdir "$SCRATCH/sources"
"$PYTHON" models/tests/watch_sources.py "$PRIQA" "$SCRATCH/sources"

sed -n '/^```toml$/,/^```$/{/```/!p}' docs/cameras.md | diff packaging/debian/watch.toml -
"$PRIQA" watch packaging/debian/watch.toml --check
sed "s|/usr/bin/priqa|$PRIQA|" packaging/debian/priqa.service >"$SCRATCH/priqa.service"
systemd-analyze verify --man=no "$SCRATCH/priqa.service"
