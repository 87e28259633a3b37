//! `priqa::preprocess`

use priqa::half::{bf16, f16};
use priqa::preprocess::{Element, Layout, Preprocessor, Sample};
use priqa::{ErrorKind, Frame, FrameLayout, PixelFormat};

use crate::support::*;

fn tensor<T: Element + Default>(frame: Frame, size: usize, layout: Layout) -> Vec<T> {
    let mut values = vec![T::default(); 3 * size * size];
    Preprocessor::new(size, layout).unwrap().image(frame, &mut values).unwrap();
    values
}

#[test]
fn resizing_and_normalising_agree_with_pillow() {
    let photo = image::open(REFERENCE).unwrap().into_rgb8();
    let pillow =
        image::open(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/pillow_resized.png")).unwrap().into_rgb8();
    let sizes = [(370, 250), (50, 250), (30, 17), (7, 200), (1, 1), (24, 24)];
    assert_eq!(pillow.len(), sizes.len() * 24 * 24 * 3);
    for ((width, height), bytes) in sizes.into_iter().zip(pillow.chunks(24 * 24 * 3)) {
        let frame =
            Frame::with_layout(&photo, FrameLayout::new(width, height, PixelFormat::Rgb).stride(3 * 370)).unwrap();
        let channels = [(0.485, 0.229), (0.456, 0.224), (0.406, 0.225)].into_iter().cycle();
        let expected: Vec<f32> = bytes
            .iter()
            .zip(channels)
            .map(|(&byte, (mean, deviation))| (byte as f32 / 255.0 - mean) / deviation)
            .collect();
        assert!(tensor::<f32>(frame, 24, Layout::ChannelsLast) == expected, "{width}x{height}");
    }
}

#[test]
fn types_layouts_and_pixel_formats_hold_the_same_values() {
    let photo = noise(37, 23);
    let frame = Frame::new(&photo, 37, 23, PixelFormat::Rgb).unwrap();
    let last = tensor::<f32>(frame, 16, Layout::ChannelsLast);
    let first: Vec<f32> = (0..3).flat_map(|channel| last.iter().skip(channel).step_by(3).copied()).collect();
    assert_eq!(tensor::<f32>(frame, 16, Layout::ChannelsFirst), first);
    assert!(tensor::<f16>(frame, 16, Layout::ChannelsFirst).into_iter().eq(first.iter().copied().map(f16::from_f32)));
    assert!(tensor::<bf16>(frame, 16, Layout::ChannelsLast).into_iter().eq(last.iter().copied().map(bf16::from_f32)));

    for (format, order) in
        [(PixelFormat::Bgr, &[2, 1, 0][..]), (PixelFormat::Rgbx, &[0, 1, 2, 1]), (PixelFormat::Bgrx, &[2, 1, 0, 1])]
    {
        let bytes: Vec<u8> = photo.pixels().flat_map(|pixel| order.iter().map(|&channel| pixel[channel])).collect();
        assert_eq!(
            tensor::<f32>(Frame::new(&bytes, 37, 23, format).unwrap(), 16, Layout::ChannelsLast),
            last,
            "{format:?}"
        );
    }
}

#[test]
fn a_batch_fills_the_fifteen_inputs() {
    let (photo, ramp, black) = (noise(9, 9), Vec::from_iter(0..=255u8), [0]);
    let photo = Frame::new(&photo, 9, 9, PixelFormat::Rgb).unwrap();
    let ramp = Frame::new(&ramp, 16, 16, PixelFormat::Gray).unwrap();
    let black = Frame::new(&black, 1, 1, PixelFormat::Gray).unwrap();
    let mut preprocessor = Preprocessor::new(16, Layout::ChannelsFirst).unwrap();
    let mut inputs = preprocessor.inputs::<f32>(2).unwrap();
    preprocessor
        .fill(&[Sample::new(photo, black, ramp, black), Sample::new(black, photo, black, ramp)], &mut inputs)
        .unwrap();

    let input = |name| inputs.get(name).unwrap();
    let normalised = tensor::<f32>(photo, 16, Layout::ChannelsFirst);
    assert_eq!((&input("dif_img").values[..768], &input("ref_img").values[768..]), (&normalised[..], &normalised[..]));
    assert_eq!(
        [5, 256 + 5, 512 + 5, 768 + 5].map(|index| input("tgt_img").values[index] * 255.0),
        [5.0, 5.0, 5.0, 0.0]
    );
    assert_eq!(input("tgt_mask_tiny").values, [0.0, 0.0, 0.0, 0.0, 0.0, 8.0, 128.0, 136.0].map(|byte| byte / 255.0));
    assert_eq!((input("tgt_img").shape, input("ref_mask_quarter").shape), ([2, 3, 16, 16], [2, 1, 4, 4]));
    assert!(inputs.iter().skip(7).all(|mask| mask.values.iter().all(|&value| value == 1.0)));
}

#[test]
fn sizes_that_do_not_fit_are_errors() {
    assert_eq!(Frame::new(&[0; 11], 2, 2, PixelFormat::Rgb).unwrap_err().kind(), ErrorKind::Input);
    assert!(
        Frame::new(&[], 0, 1, PixelFormat::Gray).is_err() && Frame::new(&[], usize::MAX, 2, PixelFormat::Rgb).is_err()
    );
    assert!(Frame::with_layout(&[0; 12], FrameLayout::new(2, 2, PixelFormat::Rgb).stride(5)).is_err());
    assert!(Preprocessor::new(0, Layout::ChannelsFirst).is_err());
    let mut preprocessor = Preprocessor::new(12, Layout::ChannelsFirst).unwrap();
    assert!(preprocessor.inputs::<f32>(1).is_err());
    assert!(preprocessor.image(Frame::new(&[0], 1, 1, PixelFormat::Gray).unwrap(), &mut [0.0; 5]).is_err());
}
