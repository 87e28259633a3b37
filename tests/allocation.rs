//! Counts allocations where the library promises none. The counter replaces the global allocator,
//! so these tests have a binary of their own.

use priqa::half::{bf16, f16};
use priqa::io::VideoReader;
use priqa::preprocess::{Element, Layout, Preprocessor, Sample};
use priqa::{Frame, FrameLayout, PixelFormat};

fn allocations<T: Element + Default>(layout: Layout) -> u64 {
    let bytes: Vec<u8> = (0..1920 * 1080 * 3).map(|index| (index % 251) as u8).collect();
    let mut preprocessor = Preprocessor::new(64, layout).unwrap();
    let mut inputs = preprocessor.inputs::<T>(2).unwrap();
    let mut images = vec![T::default(); 2 * 3 * 64 * 64];
    let counts = allocation_counter::measure(|| {
        for (width, height) in [(1, 1), (1920, 1080), (64, 64), (31, 900), (65_535, 3), (3, 65_535), (640, 480)] {
            let [colour, grey] =
                [PixelFormat::Rgb, PixelFormat::Gray].map(|format| Frame::new(&bytes, width, height, format).unwrap());
            preprocessor.image(colour, &mut images[..3 * 64 * 64]).unwrap();
            preprocessor.batch(&[colour, grey], &mut images).unwrap();
            preprocessor.fill(&[Sample::new(colour, colour, grey, grey); 2], &mut inputs).unwrap();
            assert_eq!(inputs.iter().count(), 15);
        }
    });
    counts.count_total
}

#[test]
fn preprocessing_never_allocates_even_when_the_size_changes() {
    for layout in [Layout::ChannelsFirst, Layout::ChannelsLast] {
        assert_eq!([allocations::<f32>(layout), allocations::<f16>(layout), allocations::<bf16>(layout)], [0; 3]);
    }
}

#[test]
fn reading_and_converting_camera_frames_never_allocates() {
    use PixelFormat::*;
    let mut preprocessor = Preprocessor::new(64, Layout::ChannelsFirst).unwrap();
    let mut tensor = vec![0.0f32; 3 * 64 * 64];
    let y4m = |sampling: &str, len: usize| {
        let frame = [&b"FRAME\n"[..], &vec![1; len]].concat();
        [format!("YUV4MPEG2 W320 H240 C{sampling}\n").into_bytes(), frame.repeat(4)].concat()
    };
    let (raw, streams) = (vec![1; 4 * 4 * 320 * 240], [y4m("420", 115_200), y4m("422p10", 307_200)]);
    let raw = [I420, Nv12, Yuyv, Rgb, Bgr, Bgrx, Gray]
        .map(|format| VideoReader::raw(&raw[..], FrameLayout::new(320, 240, format)));
    for video in raw.into_iter().chain(streams.iter().map(|stream| VideoReader::y4m(&stream[..]))) {
        let (mut video, mut bytes) = (video.unwrap(), vec![]);
        assert!(video.read(&mut bytes).unwrap());
        let counts = allocation_counter::measure(|| {
            for _ in 0..3 {
                assert!(video.read(&mut bytes).unwrap());
                preprocessor.image(Frame::with_layout(&bytes, video.layout()).unwrap(), &mut tensor).unwrap();
            }
        });
        assert_eq!(counts.count_total, 0, "{video:?}");
    }
}

#[test]
fn the_counter_sees_allocations() {
    assert!(allocation_counter::measure(|| drop(Preprocessor::new(8, Layout::ChannelsLast))).count_total > 0);
}
