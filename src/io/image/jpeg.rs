//! The markers of a JPEG file. They tell whether it is whole; the decoder would fill a missing part with grey.

use image::metadata::Orientation;

const END_OF_IMAGE: u8 = 0xd9;
const START_OF_SCAN: u8 = 0xda;
const EXIF: (u8, &[u8]) = (0xe1, b"Exif\0\0");

/// Each marker, where its 0xff is, and its segment. Segments are stepped over, since an embedded thumbnail has markers too.
fn segments(bytes: &[u8]) -> impl Iterator<Item = (u8, usize, &[u8])> {
    let mut next = 0;
    std::iter::from_fn(move || {
        loop {
            let at = next + bytes.get(next..)?.iter().position(|&byte| byte == 0xff)?;
            next = at + 1;
            match bytes[next..] {
                [END_OF_IMAGE, ..] => return Some((END_OF_IMAGE, at, &[][..])),
                // A stuffed byte, padding, and the markers that have no length.
                [0x00 | 0x01 | 0xd0..=0xd8 | 0xff, ..] => {}
                [marker, high, low, ..] => {
                    next += 1 + usize::from(u16::from_be_bytes([high, low]));
                    return Some((marker, at, bytes.get(at + 4..next).unwrap_or_default()));
                }
                _ => return None,
            }
        }
    })
}

#[derive(Default)]
pub struct Segments {
    pub components: usize,
    /// Whether the markers lead to the end of the image. Anything may follow that.
    pub has_end: bool,
    /// Where the data of the scan that completes the image ends, if that scan has started.
    pub end_of_last_scan: Option<usize>,
}

impl Segments {
    pub fn of(bytes: &[u8]) -> Segments {
        // Each coefficient of each component is finished by one scan.
        let (mut layout, mut finished, mut segments) = (Segments::default(), 0, segments(bytes).peekable());
        while let Some((marker, _, segment)) = segments.next() {
            match (marker, segment) {
                (END_OF_IMAGE, _) => return Segments { has_end: true, ..layout },
                (0xc0..=0xc2, &[_, _, _, _, _, components, ..]) if layout.components == 0 => {
                    layout.components = components.into()
                }
                (START_OF_SCAN, &[components, .., first, last, bits]) if bits & 15 == 0 => {
                    finished += usize::from(components) * (first..=last).len();
                    if finished >= 64 * layout.components {
                        layout.end_of_last_scan.get_or_insert(segments.peek().map_or(bytes.len(), |next| next.1));
                    }
                }
                _ => {}
            }
        }
        layout
    }
}

/// Makes a JPEG file say that it is stored upright, without touching its pixels. Returns whether it is one.
pub fn clear_orientation(bytes: &mut [u8]) -> bool {
    let is_exif = |&(marker, _, segment): &(u8, usize, &[u8])| marker == EXIF.0 && segment.starts_with(EXIF.1);
    let exif = segments(bytes).find(is_exif).map(|(_, at, segment)| at + 4 + EXIF.1.len()..at + 4 + segment.len());
    let exif = exif.filter(|_| bytes.starts_with(b"\xff\xd8"));
    exif.and_then(|exif| Orientation::remove_from_exif_chunk(&mut bytes[exif])).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_real_end_counts() {
        let thumbnail = b"\xff\xe1\x00\x06\xff\xd8\xff\xd9";
        let file = [b"\xff\xd8", &thumbnail[..], b"\xff\xda\x00\x02data\xff\x00\xff\xd0data\xff\xff\xd9"].concat();
        let has_end = |bytes: &[u8]| Segments::of(bytes).has_end;
        assert!(has_end(&file) && has_end(&[&file[..], b"a video"].concat()));
        assert!((0..file.len()).all(|len| !has_end(&file[..len])));
    }

    #[test]
    fn a_progressive_image_is_complete_only_with_its_last_bits() {
        let scan = |first, last, bits| [0xff, START_OF_SCAN, 0, 8, 1, 1, 0, first, last, bits, 7, 7];
        let scans = [scan(0, 0, 0x00), scan(1, 63, 0x01), scan(1, 63, 0x10)];
        let file = [&b"\xff\xc2\x00\x0b\x08\0\x08\0\x08\x01\x01\x11\0"[..], scans.as_flattened()].concat();
        assert_eq!(Segments::of(&file).end_of_last_scan, Some(file.len()));
        assert_eq!(Segments::of(&file[..file.len() - 12]).end_of_last_scan, None);
    }
}
