"""Every form of an image gives what its file gives, and what is no image is refused with the cause."""

import tracemalloc

import numpy as np
import pytest
import torch
from PIL import Image
from support import QUERY, ROOT, run_python

import priqa


def chw(pixels):
    return torch.from_numpy(pixels).permute(2, 0, 1).contiguous()


def unaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


FORMS = {
    "text path": lambda pixels: str(QUERY),
    "PIL": Image.fromarray,
    "array": lambda pixels: pixels,
    "read-only": lambda pixels: np.frombuffer(pixels.tobytes(), np.uint8).reshape(pixels.shape),
    "view of BGR": lambda pixels: pixels[..., ::-1].copy()[..., ::-1],
    "negative strides": lambda pixels: pixels[::-1, ::-1].copy()[::-1, ::-1],
    "crop": lambda pixels: np.pad(pixels, ((1, 2), (3, 4), (0, 0)))[1:-2, 3:-4],
    "Fortran order": np.asfortranarray,
    "channels first": lambda pixels: pixels.transpose(2, 0, 1).copy(),
    "opaque alpha": lambda pixels: np.dstack([pixels, np.full(pixels.shape[:2], 255, np.uint8)]),
    "uint16": lambda pixels: pixels.astype(np.uint16) * 257,
    "float16": lambda pixels: (pixels / 255).astype(np.float16),
    "float64": lambda pixels: pixels / 255,
    "big-endian": lambda pixels: (pixels / 255).astype(">f4"),
    "unaligned": lambda pixels: unaligned((pixels / 255).astype(np.float32)),
    "uint8 tensor": chw,
    "tensor with gradients": lambda pixels: (chw(pixels) / 255).requires_grad_() * 1,
    "channels-last tensor": lambda pixels: torch.from_numpy(pixels) / 255,
    "batch of one": lambda pixels: chw(pixels)[None].double() / 255,
}


def assert_same(engine, references, image, other):
    first, second = engine.assess(image, references), engine.assess(other, references)
    assert np.array_equal(first.map, second.map)
    assert (first.sharpness, first.color_shift) == (second.sharpness, second.color_shift)
    assert np.array_equal(first.loss_mask(image), second.loss_mask(other))


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_result_of_the_file(engine, references, result, pixels, form):
    own = engine.assess(FORMS[form](pixels), references)
    assert np.array_equal(own.map, result.map)
    assert (own.sharpness, own.color_shift) == (result.sharpness, result.color_shift)


def test_bfloat16_is_widened(engine, references, pixels):
    image = (chw(pixels) / 255).bfloat16()
    assert_same(engine, references, image, image.float())


def test_a_little_overshoot_is_clipped(engine, references, pixels):
    image = pixels / 255 * 1.3 - 0.1
    image[:4, :4] = 3
    assert_same(engine, references, image, np.rint(image.astype(np.float32).clip(0, 1) * 255).astype(np.uint8))


def test_grey_has_no_channel_or_one(engine, references, pixels):
    grey = pixels[..., 1]
    assert_same(engine, references, grey, np.dstack([grey] * 3))
    assert_same(engine, references, torch.from_numpy(grey > 99)[None], (grey > 99).astype(np.uint8) * 255)


def test_an_ambiguous_shape_follows_its_library(engine, references):
    values = np.zeros((3, 5, 4), np.uint8)
    assert engine.assess(values, references).weights().shape == (3, 5)
    assert engine.assess(torch.from_numpy(values), references).weights().shape == (5, 4)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "P with transparency", "RGBA", "I;16", "CMYK"])
def test_pil_modes_equal_their_files(engine, references, pixels, tmp_path, mode):
    alpha = np.broadcast_to(np.linspace(0, 255, pixels.shape[1]).astype(np.uint8), pixels.shape[:2])
    image, file = Image.fromarray(np.dstack([pixels, alpha])), tmp_path / ("a.tif" if mode == "CMYK" else "a.png")
    if mode == "I;16":
        image = Image.fromarray(pixels[..., 0].astype(np.uint16) * 250)
    elif mode == "P with transparency":
        image = image.quantize()
    else:
        image = (image if "A" in mode else image.convert("RGB")).convert(mode)
    image.save(file)
    assert_same(engine, references, Image.open(file), file)


@pytest.mark.parametrize(("orientation", "suffix"), [(2, "png"), (5, "png"), (6, "png"), (8, "tif")])
def test_pil_images_are_turned_upright_as_their_files_are(engine, references, pixels, tmp_path, orientation, suffix):
    exif, file = Image.Exif(), tmp_path / f"turned.{suffix}"
    exif[0x0112] = orientation
    Image.fromarray(pixels).save(file, exif=exif)
    assert_same(engine, references, Image.open(file), file)


@pytest.mark.parametrize("wrap", [np.asarray, torch.from_numpy, lambda pixels: pixels[..., ::-1]])
def test_contiguous_bytes_are_not_copied(engine, references, pixels, wrap):
    from priqa._images import picture

    tracemalloc.start()
    shared = picture(wrap(pixels))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < pixels.nbytes / 4
    # The extension's own memory is not traced, but a copy there would miss this change.
    pixels[:] = 0
    assert engine._native.assess(shared, references._native, None, None, None, None).status == "no_overlap"


def with_one(value):
    image = np.full((40, 50, 3), 0.5, np.float32)
    image[39, 49, 2] = value
    return image


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (with_one(np.nan), "1 of its 6000 values are NaN"),
        (torch.from_numpy(with_one(-np.inf)).permute(2, 0, 1), "infinite"),
        (with_one(255), "from 0.5 to 255.0"),
        (np.linspace(-1, 1, 300).reshape(10, 10, 3), r"outside the range \[0, 1\]"),
        (np.full((9, 9), 1e300), "outside the range"),
        (np.zeros((0, 9, 3), np.uint8), "empty"),
        (torch.zeros(3, 9, 0), "empty"),
        (Image.new("RGB", (0, 0)), "empty"),
        (np.zeros((9, 9, 2), np.uint8), "1, 3 or 4 channels"),
        (np.zeros(9, np.uint8), r"shape is \(9,\)"),
        (torch.zeros(2, 3, 9, 9), "assess_many"),
        (np.zeros((9, 9, 3), np.int64), "dtype is int64"),
        (np.zeros((9, 9, 3), complex), "dtype is complex128"),
        (np.broadcast_to(np.float32(0), (60_000, 60_000, 3)), "150 megapixels"),
        (np.zeros((1, 70_000), np.uint8), "65535 pixels a side"),
        (torch.zeros(3, 9, 9, device="meta"), "cannot be read as an array"),
        (torch.zeros(3, 9, 9).to_sparse(), "cannot be read as an array"),
        (None, "not NoneType"),
        ([[0.5]], "not list"),
        ("missing.png", "missing.png: No such file"),
        ("a\0b", "NUL"),
        (ROOT / "README.md", "README.md: it is not a PNG"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isprintable() else "",
)
def test_bad_images_are_refused_with_the_cause(engine, references, image, cause):
    with pytest.raises(priqa.Error, match=cause) as caught:
        engine.assess(image, references)
    assert caught.value.kind == "input"


def test_a_cut_pil_image_names_its_file(engine, references, tmp_path):
    file = tmp_path / "cut.png"
    file.write_bytes(QUERY.read_bytes()[:9000])
    with pytest.raises(priqa.Error, match="cut.png") as caught:
        engine.assess(Image.open(file), references)
    assert caught.value.file == str(file)


def test_numpy_is_all_that_is_imported():
    imported = run_python("""
        import sys, numpy, priqa
        engine = priqa.Engine(threads=1)
        engine.assess(numpy.ones((9, 9, 3)), [REFERENCE])._repr_png_()
        print(*sys.modules)
    """)
    assert not {"torch", "PIL", "ray"} & set(imported.split())
