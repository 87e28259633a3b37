//! COLMAP's `points3D.bin` and `points3D.txt`.

use std::io::{self, BufRead, Read};

use super::point::{MAX_POINTS, Point};
use crate::error::{Error, ErrorKind, OrKind, Result, fail};

const MAX_LINE_BYTES: u64 = 16 << 20;

fn bytes<const N: usize>(reader: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes).map(|()| bytes)
}

pub fn from_binary(mut reader: impl BufRead) -> Result<Vec<Point>> {
    let cut_short = |cause: io::Error| Error::new(ErrorKind::Input, format_args!("it is cut short: {cause}"));
    let count = u64::from_le_bytes(bytes(&mut reader).map_err(cut_short)?);
    if count > MAX_POINTS as u64 {
        fail!(Input, "it is damaged, or holds more than the limit of {MAX_POINTS} points");
    }
    let mut read_point = || -> io::Result<Point> {
        let [_id, x, y, z] = [bytes(&mut reader)?, bytes(&mut reader)?, bytes(&mut reader)?, bytes(&mut reader)?];
        let (colour, error) = (bytes(&mut reader)?, f64::from_le_bytes(bytes(&mut reader)?));
        let track_bytes = u64::from_le_bytes(bytes(&mut reader)?).saturating_mul(8);
        if io::copy(&mut reader.by_ref().take(track_bytes), &mut io::sink())? < track_bytes {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(Point { position: [x, y, z].map(f64::from_le_bytes), colour, error })
    };
    let points = (0..count).map(|_| read_point().map_err(cut_short));
    points.filter(|point| point.as_ref().map_or(true, Point::is_finite)).collect()
}

fn from_line(line: &str) -> Option<Point> {
    let mut fields = line.split_whitespace().skip(1);
    let [x, y, z, r, g, b, error] = std::array::from_fn(|_| fields.next().unwrap_or_default());
    let position = [x.parse().ok()?, y.parse().ok()?, z.parse().ok()?];
    Some(Point { position, colour: [r.parse().ok()?, g.parse().ok()?, b.parse().ok()?], error: error.parse().ok()? })
}

/// A line ends in LF, CRLF or CR.
pub fn from_text(mut reader: impl BufRead) -> Result<Vec<Point>> {
    let (mut points, mut text, mut number) = (vec![], String::new(), 1u64);
    loop {
        text.clear();
        let len = reader.by_ref().take(MAX_LINE_BYTES).read_line(&mut text).or_kind(ErrorKind::Input)? as u64;
        if len >= MAX_LINE_BYTES || points.len() > MAX_POINTS {
            fail!(Input, "line {number} is past the limits of size");
        }
        if len == 0 {
            return Ok(points);
        }
        for line in text.trim_start_matches('\u{feff}').trim_end().split('\r').map(str::trim) {
            if !line.is_empty() && !line.starts_with('#') {
                let Some(point) = from_line(line) else { fail!(Input, "line {number} is not ID X Y Z R G B ERROR") };
                points.extend(Some(point).filter(Point::is_finite));
            }
            number += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &[u8] = b"\xef\xbb\xbf# Points\r\n\r\n7 1 2 3.5 4 5 6 0.25 1 9\r\n";

    fn binary() -> Vec<u8> {
        let ([one, id], [x, y, z, error]) =
            ([1u64, 7].map(u64::to_le_bytes), [1.0, 2.0, 3.5, 0.25].map(f64::to_le_bytes));
        [&one[..], &id, &x, &y, &z, &[4, 5, 6], &error, &one, &[0; 8]].concat()
    }

    #[test]
    fn both_forms_give_the_same_points() {
        let expected = [Point { position: [1.0, 2.0, 3.5], colour: [4, 5, 6], error: 0.25 }];
        assert_eq!(from_text(TEXT).unwrap(), expected);
        assert_eq!(from_text(str::from_utf8(TEXT).unwrap().replace('\n', "").as_bytes()).unwrap(), expected);
        assert_eq!(from_binary(&binary()[..]).unwrap(), expected);
    }

    #[test]
    fn damage_is_refused_or_invents_no_points() {
        let (binary, mut rng) = (binary(), fastrand::Rng::with_seed(3));
        assert!((0..binary.len()).all(|len| from_binary(&binary[..len]).is_err()));
        assert_eq!(from_text(&b"1 nan 0 0 1 2 3 0\n2 0 1e300 0 1 2 3 0"[..]).unwrap(), []);
        for _ in 0..10_000 {
            let [text, binary] = [TEXT, &binary].map(|bytes| {
                let mut bytes = bytes.to_vec();
                let place = rng.usize(..bytes.len());
                bytes[place] = rng.u8(..);
                bytes
            });
            for points in [from_text(&text[..]), from_binary(&binary[..])].iter().flatten() {
                assert!(points.len() <= 1 && points.iter().all(Point::is_finite));
            }
        }
    }
}
