//! Reads NumPy's `.npy` files. The crates that do so link native code, for a parser of Python.

use std::path::Path;

use half::f16;
use ndarray::ArrayViewD;

use crate::error::{ErrorKind, OrKind, Result, fail};
use crate::files;

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_AXES: usize = 32;

/// The type of an array's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Element {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

/// NumPy's code for each type. Its digit is the size in bytes.
const CODES: [(&str, Element); 12] = [
    ("b1", Element::Bool),
    ("u1", Element::U8),
    ("u2", Element::U16),
    ("u4", Element::U32),
    ("u8", Element::U64),
    ("i1", Element::I8),
    ("i2", Element::I16),
    ("i4", Element::I32),
    ("i8", Element::I64),
    ("f2", Element::F16),
    ("f4", Element::F32),
    ("f8", Element::F64),
];

#[derive(Debug)]
pub(crate) struct Array {
    pub shape: Vec<usize>,
    pub element: Element,
    /// Little-endian, the last axis varying fastest, however the file stores them.
    pub bytes: Vec<u8>,
}

impl Array {
    pub fn to_f32(&self) -> Vec<f32> {
        macro_rules! cast {
            ($type:ty) => {
                self.bytes.as_chunks().0.iter().map(|&bytes| <$type>::from_le_bytes(bytes) as f32).collect()
            };
        }
        match self.element {
            Element::Bool | Element::U8 => cast!(u8),
            Element::U16 => cast!(u16),
            Element::U32 => cast!(u32),
            Element::U64 => cast!(u64),
            Element::I8 => cast!(i8),
            Element::I16 => cast!(i16),
            Element::I32 => cast!(i32),
            Element::I64 => cast!(i64),
            Element::F16 => self.bytes.as_chunks().0.iter().map(|&bytes| f16::from_le_bytes(bytes).into()).collect(),
            Element::F32 => self.bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
            Element::F64 => cast!(f64),
        }
    }
}

/// Reads a file of up to `max_bytes`.
pub(crate) fn read(path: &Path, max_bytes: u64) -> Result<Array> {
    files::read(path, max_bytes).or_kind(ErrorKind::Input).and_then(parse).map_err(|error| error.in_file(path))
}

struct Header<'a> {
    descr: &'a str,
    fortran_order: bool,
    shape: Vec<usize>,
    /// Where the values start.
    end: usize,
}

fn header(bytes: &[u8]) -> Option<Header<'_>> {
    let (start, len) = match *bytes.get(MAGIC.len()..)? {
        [1, _, a, b, ..] => (10usize, u16::from_le_bytes([a, b]) as usize),
        [2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ => return None,
    };
    let end = start.checked_add(len)?;
    let text = str::from_utf8(bytes.get(start..end)?).ok()?;
    let value = |key: &str| Some(text.split_once(key)?.1.split_once(':')?.1.trim_start());
    let (sides, _) = value("shape")?.strip_prefix('(')?.split_once(')')?;
    // Python 2 wrote long integers with an L.
    let sides = sides.split(',').map(|side| side.trim().trim_end_matches('L')).filter(|side| !side.is_empty());
    Some(Header {
        descr: value("descr")?.split(['\'', '"']).nth(1)?,
        fortran_order: value("fortran_order")?.starts_with("True"),
        shape: sides.map(|side| side.parse().ok()).collect::<Option<Vec<_>>>().filter(|all| all.len() <= MAX_AXES)?,
        end,
    })
}

/// The shape that a file's first bytes declare.
pub(crate) fn declared_shape(start: &[u8]) -> Option<Vec<usize>> {
    header(start).map(|header| header.shape)
}

pub(crate) fn parse(mut bytes: Vec<u8>) -> Result<Array> {
    if !bytes.starts_with(MAGIC) {
        fail!(Input, "it is not a .npy file; write it with numpy.save");
    }
    let Some(Header { descr, fortran_order, shape, end }) = header(&bytes) else {
        fail!(Input, "its .npy header is damaged")
    };
    let code = descr.strip_prefix(['<', '>', '|', '=']);
    let Some(&(code, element)) = CODES.iter().find(|(known, _)| Some(*known) == code) else {
        fail!(Input, "its values have the type {descr:.20}; only booleans, integers and floats are read")
    };
    let (size, big_endian) = (usize::from(code.as_bytes()[1] - b'0'), descr.starts_with('>'));
    bytes.drain(..end);
    if shape.iter().try_fold(size, |len, &side| len.checked_mul(side)) != Some(bytes.len()) {
        fail!(Input, "it is cut short or damaged: {} bytes of values do not make the shape {shape:?}", bytes.len());
    }
    if big_endian {
        bytes.chunks_mut(size).for_each(<[u8]>::reverse);
    }
    if fortran_order {
        let stored: Vec<_> = shape.iter().rev().copied().chain([size]).collect();
        let axes: Vec<_> = (0..shape.len()).rev().chain([shape.len()]).collect();
        let view = ArrayViewD::from_shape(stored, &bytes).or_kind(ErrorKind::Input)?;
        bytes = view.permuted_axes(axes).iter().copied().collect();
    }
    Ok(Array { shape, element, bytes })
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn file(descr: &str, fortran_order: &str, shape: &str, values: &[u8]) -> Vec<u8> {
        let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': ({shape}), }}\n");
        [MAGIC, &[1, 0, header.len() as u8, 0], header.as_bytes(), values].concat()
    }

    #[test]
    fn every_stored_order_reads_alike() {
        let rows = [1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0];
        for bytes in [
            file("<f4", "False", "2, 3", rows.map(f32::to_le_bytes).as_flattened()),
            file(">f8", "False", "2L, 3L", rows.map(|value| f64::from(value).to_be_bytes()).as_flattened()),
            file("<f2", "False", "2, 3", rows.map(|value| f16::from_f32(value).to_le_bytes()).as_flattened()),
            file("<i2", "True", "2, 3", [1i16, 4, 2, 5, 3, 6].map(i16::to_le_bytes).as_flattened()),
        ] {
            let array = parse(bytes).unwrap();
            assert_eq!((array.to_f32(), array.shape), (rows.into(), vec![2, 3]));
        }
        assert!(parse(file("|u1", "False", "", &[7])).unwrap().shape.is_empty());
    }

    #[test]
    fn unusable_files_name_the_cause() {
        for (bytes, cause) in [
            (b"PK\x03\x04".to_vec(), "not a .npy"),
            (file("|O", "False", "1,", &[0; 8]), "|O"),
            (file("<f4", "False", "3,", &[0; 8]), "cut short"),
            (file("<f4", "False", "4294967296, 4294967296", &[]), "cut short"),
            (file("<f4", "False", "-1,", &[]), "header"),
        ] {
            assert!(parse(bytes).unwrap_err().to_string().contains(cause), "{cause}");
        }
    }
}
