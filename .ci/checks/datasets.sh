# Whole data sets: shards under GNU parallel, a full disk, exports in pycolmap and nerfstudio, and the report in Chromium.
# packages: chromium parallel libegl1 libgl1 libidn2-0 libusb-1.0-0
set -euo pipefail

tests=$PWD/models/tests
scene=$(realpath "$SHARED")/data/geometry/colmap_text_maupertuis
cd "$SCRATCH"

# Two real views; for each of the others, its photo, a blurred photo and a copy of a real view.
mkdir -p photos views/01 views/02
cp "$scene"/images/0[03].jpg photos/
for view in 01 02; do
    "$PYTHON" -c "
from PIL import Image, ImageFilter
photo = Image.open('$scene/images/$view.jpg').resize((480, 270))
photo.filter(ImageFilter.GaussianBlur(5)).save('views/$view/blurred.png')
photo.save('views/$view/good.png')
Image.open('photos/00.jpg').resize((480, 270)).save('views/$view/copy.jpg')"
done
job=(score views -r photos --masks nerfstudio --cameras "$scene/reconstruction" --format jsonl --quiet)

"$PRIQA" "${job[@]}" -o whole --export set >whole.jsonl
"$PYTHON" "$tests/check_export.py" set "$scene/reconstruction" 00.jpg 03.jpg 01_good.png 02_good.png

# That export's transforms.json is the other kind of camera file. Without its points, some must be made.
"$PRIQA" score set/images/0[12]* -r photos --fast --quiet --cameras set/transforms.json --masks nerfstudio --export again >/dev/null
"$PYTHON" "$tests/check_export.py" again set/sparse/0 00.jpg 03.jpg 01_good.png 02_good.png
grep -v ply_file_path set/transforms.json | sed 's|"masks/|"set/masks/|' >bare.json
"$PRIQA" score set/images/0[12]* -r photos --fast --quiet --cameras bare.json --export seeded --undistort --soft >/dev/null
"$PYTHON" "$tests/check_loaders.py" set again seeded

parallel --will-cite --halt now,fail=1 -j 3 -q "$PRIQA" "${job[@]}" -o shards --shard {}/3 ::: 0 1 2 >/dev/null
"$PRIQA" merge shards --export merged --format jsonl --quiet | cmp - whole.jsonl
diff -r set merged

# A limit on the size of files makes writes fail as a full disk does: first every file's, then the heat maps'.
for kilobytes in 1 100; do
    status=0
    (ulimit -f $kilobytes && "$PRIQA" "${job[@]}" -o full --resume) >/dev/null 2>&1 || status=$?
    test $status = 3
done
"$PRIQA" "${job[@]}" -o full --resume | cmp - whole.jsonl
diff -r whole full

"$PYTHON" "$tests/check_report.py" "$PRIQA" whole
