use super::*;
use crate::pixels::frame::{ColorMatrix, ColorRange, Frame, PixelFormat};

/// Every frame, and the error that ended them if one did.
fn drain(video: Result<VideoReader<impl Read>>) -> (Vec<Vec<u8>>, String) {
    let mut frames = vec![];
    let ending = video.and_then(|mut video| {
        let mut bytes = vec![];
        while video.read(&mut bytes)? {
            let frame = Frame::with_layout(&bytes, video.layout()).unwrap();
            frame.read_row(Level::chosen(), frame.height() - 1, &mut vec![[0; 4]; frame.width()]);
            frames.push(bytes.clone());
        }
        Ok(())
    });
    (frames, ending.err().map_or(String::new(), |error| error.to_string()))
}

fn stream(header: &str, frame: &[u8], count: usize) -> Vec<u8> {
    [format!("YUV4MPEG2 {header}\n").into_bytes(), [b"FRAME\n", frame].concat().repeat(count)].concat()
}

#[test]
fn headers_give_the_layout_and_the_rate() {
    let of = |format| FrameLayout::new(5, 3, format);
    for (fields, layout, len, rate) in [
        ("F30000:1001 Ip A1:1 C420jpeg XYSCSS=420JPEG", of(PixelFormat::I420), 27, Some(30_000.0 / 1001.0)),
        ("F0:0 XCOLORRANGE=FULL", of(PixelFormat::I420).range(ColorRange::Full), 27, None),
        ("F25:1 XYSCSS=422", of(PixelFormat::I422), 33, Some(25.0)),
        ("C444alpha", of(PixelFormat::I444), 60, None),
        ("Cmono16 XCOLORRANGE=LIMITED", of(PixelFormat::Gray).range(ColorRange::Limited), 30, None),
    ] {
        let bytes = stream(&format!("W5 H3 {fields}"), &vec![7; len], 2);
        let video = VideoReader::y4m(&bytes[..]).unwrap();
        assert_eq!((video.layout(), video.frame_rate()), (layout, rate), "{fields}");
        let (frames, error) = drain(Ok(video));
        assert_eq!((frames.len(), &*error), (2, ""), "{fields}");
    }
}

#[test]
fn hd_is_bt709_and_sd_is_bt601() {
    let (sd, hd) = ([(720, 576), (1024, 576), (480, 854)], [(1280, 534), (960, 720), (1080, 1920)]);
    for (sizes, matrix) in [(sd, ColorMatrix::Bt601), (hd, ColorMatrix::Bt709)] {
        for (width, height) in sizes {
            let layout = VideoReader::y4m(&stream(&format!("W{width} H{height}"), &[], 0)[..]).unwrap().layout();
            assert_eq!(layout, FrameLayout::new(width, height, PixelFormat::I420).matrix(matrix));
        }
    }
}

#[test]
fn ten_bits_become_eight_across_pieces() {
    let samples = (0..300 * 200 * 3 / 2).map(|index| (index % 251) as u8);
    let deep: Vec<u8> = samples.clone().flat_map(|sample| (4 * sample as u16 + 1).to_le_bytes()).collect();
    let (frames, error) = drain(VideoReader::y4m(&stream("W300 H200 C420p10", &deep, 2)[..]));
    assert!(error.is_empty() && frames == vec![samples.collect::<Vec<_>>(); 2], "{error}");
}

#[test]
fn what_cannot_be_read_is_named() {
    let good = stream("W2 H2", &[0; 6], 2);
    for (bytes, frames, cause) in [
        (vec![], 0, "empty"),
        (b"\0\0\0\x20ftypisom".to_vec(), 0, "MP4"),
        (vec![0; 100], 0, "not Y4M"),
        (stream("W2", &[], 0), 0, "height"),
        (stream("W2 H0", &[], 0), 0, "2x0"),
        (stream("W2 H2 C411", &[], 0), 0, "411"),
        (stream("W60000 H60000", &[], 0), 0, "256 MiB"),
        (stream(&"X".repeat(5000), &[], 0), 0, "4096"),
        (stream("W2 H2", &[0; 7], 2), 1, "frame 1 has no FRAME line"),
        (good[..good.len() - 2].to_vec(), 1, "frame 1 is cut short: 4 of 6 bytes"),
        (good[..good.len() - 6].to_vec(), 1, "frame 1 is cut short: 0 of 6 bytes"),
        (good[..good.len() - 9].to_vec(), 1, "frame 1 is cut short"),
        (stream("W1 H1 C420p10", &[0; 4], 2), 1, "odd width"),
        (good.repeat(2), 2, "second Y4M stream"),
    ] {
        let (read, error) = drain(VideoReader::y4m(&bytes[..]));
        assert!(read.len() == frames && error.contains(cause), "{cause}: {} frames, {error}", read.len());
    }
    let error = drain(VideoReader::raw(&good[..], FrameLayout::new(4, 4, PixelFormat::Gray))).1;
    assert!(error.contains("it is Y4M"), "{error}");
}

#[test]
fn a_length_that_fits_padded_rows_gets_their_stride() {
    for (width, height, frame_len, hint) in [
        (780, 360, 832 * 540, "try `stride` 832"),
        (322, 240, 324 * 240 + 164 * 240, "try `stride` 324,164"),
        (1920, 1080, 1920 * 1632, "try `stride` 1920 and `rows` 1088"),
    ] {
        let layout = FrameLayout::new(width, height, PixelFormat::I420);
        let error = drain(VideoReader::raw(io::repeat(0).take(3 * frame_len), layout)).1;
        assert!(error.contains(hint), "{error}");
    }
    let error = drain(VideoReader::raw(io::repeat(0).take(1000), FrameLayout::new(64, 8, PixelFormat::I420))).1;
    assert_eq!(error, "frame 1 is cut short: 232 of 768 bytes");
}

#[test]
fn mutated_streams_end_in_frames_or_an_error_however_they_arrive() {
    let seeds = [stream("W5 H3 F25:1 C420p10 XCOLORRANGE=FULL", &[1; 54], 3), stream("W4 H2 C444alpha", &[2; 32], 3)];
    let mut complete = 0;
    for seed in 0..4000 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut bytes = rng.choice(&seeds).unwrap().clone();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..bytes.len()) >> rng.u32(0..3);
            match rng.u8(0..4) {
                0 => bytes[at] = rng.u8(..),
                1 => bytes.insert(at, *rng.choice(b"0129 :\n-WHFC").unwrap()),
                2 => bytes.truncate(at + 1),
                _ => drop(bytes.splice(at..at, (rng.u64(..) >> rng.u32(0..64)).to_string().bytes())),
            }
        }
        let (early, late) = bytes.split_at(rng.usize(..bytes.len()));
        let whole = drain(VideoReader::y4m(&bytes[..]));
        assert_eq!(whole, drain(VideoReader::y4m(early.chain(late))), "seed {seed}");
        complete += usize::from(whole.1.is_empty());

        let layout = FrameLayout::new(rng.usize(1..9), rng.usize(1..9), PixelFormat::Nv12);
        let (frames, error) = drain(VideoReader::raw(bytes[1..].chain(early), layout));
        let (total, len) = (bytes.len() - 1 + early.len(), layout.frame_len().unwrap());
        if !error.contains("Y4M") {
            assert_eq!((frames.len(), error.is_empty()), (total / len, total.is_multiple_of(len)), "seed {seed}");
        }
    }
    assert!((100..3000).contains(&complete), "{complete}");
}
