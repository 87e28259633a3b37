//! Pictures and depth as renderers, phones and scientific tools save them.

use std::io::Cursor;

use exr::prelude::{AnyChannel, AnyChannels, FlatSamples, WritableImage};
use image::codecs::png::PngEncoder;
use image::{DynamicImage, ImageEncoder, ImageFormat, Rgb, RgbImage};
use priqa::io::{Image, read_depth};
use tiff::encoder::{TiffEncoder, colortype};
use tiff::tags::Tag;

use crate::images::encoded;
use crate::support::*;

fn open<T>(bytes: &[u8], read: impl Fn(std::path::PathBuf) -> priqa::Result<T>) -> priqa::Result<T> {
    let sandbox = Sandbox::new();
    sandbox.write("file", bytes);
    read(sandbox.path("file"))
}

fn pixels(bytes: &[u8]) -> Vec<u8> {
    open(bytes, Image::open).unwrap().pixels().into()
}

fn depths(bytes: &[u8]) -> Vec<f32> {
    open(bytes, |file| read_depth(file, None)).unwrap().values().into()
}

/// An image of 2x1 pixels.
fn exr_file(channels: &[(&str, [f32; 2])]) -> Vec<u8> {
    let channels = channels.iter().map(|(name, values)| AnyChannel::new(*name, FlatSamples::F32(values.into())));
    let mut bytes = Cursor::new(vec![]);
    let image = exr::prelude::Image::from_channels((2, 1), AnyChannels::sort(channels.collect()));
    image.write().non_parallel().to_buffered(&mut bytes).unwrap();
    bytes.into_inner()
}

/// An image of 2x1 pixels.
fn tiff_file<C: colortype::ColorType>(samples: &[C::Inner], palette: Option<&[u16]>) -> Vec<u8>
where
    [C::Inner]: tiff::encoder::TiffValue,
{
    let mut bytes = Cursor::new(vec![]);
    let mut encoder = TiffEncoder::new(&mut bytes).unwrap();
    let mut image = encoder.new_image::<C>(2, 1).unwrap();
    if let Some(palette) = palette {
        image.encoder().write_tag(Tag::PhotometricInterpretation, 3u16).unwrap();
        image.encoder().write_tag(Tag::ColorMap, palette).unwrap();
    }
    image.write_data(samples).unwrap();
    bytes.into_inner()
}

#[test]
fn a_layered_exr_gives_its_picture_and_its_depth() {
    let (off, on) = ([0.0; 2], [1.0; 2]);
    let passes = [("View.AO.R", off), ("View.AO.G", off), ("View.AO.B", on), ("View.Depth.Z", [2.5, 1e10])];
    let combined = [("View.Combined.R", on), ("View.Combined.G", [0.0, 1.0]), ("View.Combined.B", off)];
    let file = exr_file(&[&passes[..], &combined].concat());
    assert_eq!(pixels(&file), [255, 0, 0, 255, 255, 0]);
    assert_eq!(depths(&file), [2.5, 0.0]);
    let error = open(&exr_file(&[("Normal.X", on), ("Normal.Q", on)]), Image::open).unwrap_err();
    assert!(error.to_string().contains("Normal.X"), "{error}");
}

#[test]
fn a_tiff_of_any_sample_type_is_read() {
    let mut palette = [0; 768];
    [palette[1], palette[512 + 2]] = [u16::MAX; 2];
    let black_and_white = [0, 0, 0, 255, 255, 255];
    for (file, expected) in [
        (tiff_file::<colortype::Gray32Float>(&[0.0, 1.0], None), black_and_white),
        (tiff_file::<colortype::Gray64>(&[0, u64::MAX], None), black_and_white),
        (tiff_file::<colortype::GrayI16>(&[0, i16::MAX], None), black_and_white),
        (tiff_file::<colortype::RGB64Float>(&[1.0, 0.0, 0.0, 0.0, 0.0, 1.0], None), [255, 0, 0, 0, 0, 255]),
        (tiff_file::<colortype::RGB32>(&[u32::MAX, 0, 0, 0, 0, u32::MAX], None), [255, 0, 0, 0, 0, 255]),
        (tiff_file::<colortype::Gray8>(&[1, 2], Some(&palette)), [255, 0, 0, 0, 0, 255]),
    ] {
        assert_eq!(pixels(&file), expected);
    }
    let mut big = Cursor::new(vec![]);
    TiffEncoder::new_big(&mut big).unwrap().write_image::<colortype::Gray8>(2, 1, &[0, 255]).unwrap();
    assert_eq!(pixels(big.get_ref()), black_and_white);
    assert_eq!(depths(&tiff_file::<colortype::Gray32Float>(&[0.5, 7.0], None)), [0.5, 7.0]);
    assert_eq!(depths(&tiff_file::<colortype::Gray16>(&[0, 2000], None)), [0.0, 2.0]);
}

#[test]
fn display_p3_becomes_srgb_and_srgb_stays() {
    let tagged = |colour: [u8; 3], profile: moxcms::ColorProfile| {
        let mut bytes = vec![];
        let mut encoder = PngEncoder::new(&mut bytes);
        encoder.set_icc_profile(profile.encode().unwrap()).unwrap();
        RgbImage::from_pixel(1, 1, Rgb(colour)).write_with_encoder(encoder).unwrap();
        pixels(&bytes)
    };
    // The red of sRGB is (0.917, 0.200, 0.139) in Display P3.
    let red = tagged([234, 51, 35], moxcms::ColorProfile::new_display_p3());
    assert!(red[0] > 252 && red[1] < 8 && red[2] < 8, "{red:?}");
    assert_eq!(tagged([234, 51, 35], moxcms::ColorProfile::new_srgb()), [234, 51, 35]);
}

#[test]
fn what_follows_a_jpegs_pixels_does_not_matter() {
    let whole = encoded(&DynamicImage::from(noise(40, 30)), ImageFormat::Jpeg);
    let without_end = &whole[..whole.len() - 2];
    for file in
        [[&whole[..], b"\0\0\0\x18ftypmp42\xff\xda"].concat(), without_end.into(), [without_end, &[0; 99]].concat()]
    {
        assert_eq!(pixels(&file), pixels(&whole));
    }
    assert!(open(&whole[..whole.len() - 200], Image::open).unwrap_err().to_string().contains("cut short"));
}
