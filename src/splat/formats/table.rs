//! The rows of a PLY element, without an allocation for each.

use std::io::BufRead;

use ply_rs_bw::ply::{ElementDef, Encoding, PropertyType, ScalarType};

use crate::error::{Error, ErrorKind, Result, fail};
use crate::io::points::ply;

pub struct Table<'a> {
    element: &'a ElementDef,
    encoding: Encoding,
    types: Vec<&'a ScalarType>,
    /// The current row, as a file of this encoding holds it.
    pub bytes: Vec<u8>,
    pub numbers: Vec<f64>,
}

fn size_of(kind: &ScalarType) -> usize {
    match kind {
        ScalarType::Char | ScalarType::UChar => 1,
        ScalarType::Short | ScalarType::UShort => 2,
        ScalarType::Int | ScalarType::UInt | ScalarType::Float => 4,
        ScalarType::Double => 8,
    }
}

fn number(kind: &ScalarType, bytes: &[u8], is_big_endian: bool) -> f64 {
    let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
    let bits = if is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) };
    match kind {
        ScalarType::Float => f32::from_bits(bits as u32).into(),
        ScalarType::Double => f64::from_bits(bits),
        ScalarType::Char => (bits as i8).into(),
        ScalarType::Short => (bits as i16).into(),
        ScalarType::Int => (bits as i32).into(),
        ScalarType::UChar | ScalarType::UShort | ScalarType::UInt => bits as f64,
    }
}

impl<'a> Table<'a> {
    /// Fails if a file of `file_len` bytes cannot hold all rows.
    pub fn new(element: &'a ElementDef, encoding: Encoding, file_len: u64) -> Result<Table<'a>> {
        let scalar = |kind: &'a PropertyType| if let PropertyType::Scalar(kind) = kind { Some(kind) } else { None };
        let Some(types) = element.properties.values().map(|own| scalar(&own.data_type)).collect::<Option<Vec<_>>>()
        else {
            fail!(Input, "its element {:.40} has a list, as a mesh does and a splat does not", element.name)
        };
        let row_len: usize = types.iter().map(|kind| if encoding == Encoding::Ascii { 1 } else { size_of(kind) }).sum();
        if (element.count as u64).saturating_mul(row_len.max(1) as u64) > file_len {
            let (count, name) = (element.count, &element.name);
            fail!(
                Input,
                "it is cut short, or its header is wrong: {file_len} bytes cannot hold {count} rows of {name:.40}"
            );
        }
        Ok(Table { element, encoding, bytes: vec![0; row_len], numbers: vec![0.0; types.len()], types })
    }

    pub fn column(&self, name: &str) -> Option<usize> {
        self.element.properties.values().position(|property| property.name == name)
    }

    pub fn columns<const N: usize>(&self, names: [&str; N]) -> Result<[usize; N]> {
        match names.iter().find(|name| self.column(name).is_none()) {
            Some(name) => fail!(Input, "its element {:.40} lacks the property {name}", self.element.name),
            None => Ok(names.map(|name| self.column(name).unwrap_or_default())),
        }
    }

    /// The columns of `f_rest_0` and on, which are the harmonics by channel.
    pub fn harmonics(&self) -> Result<Vec<usize>> {
        let columns = Vec::from_iter((0..=72).map_while(|index| self.column(&format!("f_rest_{index}"))));
        let named = self.element.properties.values().filter(|property| property.name.starts_with("f_rest_")).count();
        if ![0, 9, 24, 45, 72].contains(&named) || named != columns.len() {
            fail!(
                Input,
                "its {named} f_rest properties are not those of whole harmonics: 0, 9, 24, 45 or 72, numbered from 0"
            );
        }
        Ok(columns)
    }

    /// Reads the next row.
    pub fn advance(&mut self, reader: &mut impl BufRead) -> Result<()> {
        if self.encoding == Encoding::Ascii {
            let line = ply::line(reader)?;
            self.numbers = ply::row(&mut line.as_bytes(), self.encoding, self.element)?;
            self.bytes = (line + "\n").into();
            return Ok(());
        }
        reader.read_exact(&mut self.bytes).map_err(cut_short)?;
        let (mut rest, is_big_endian) = (&self.bytes[..], self.encoding == Encoding::BinaryBigEndian);
        for (value, kind) in self.numbers.iter_mut().zip(&self.types) {
            (*value, rest) = match (kind, rest.split_first_chunk()) {
                (ScalarType::Float, Some((bytes, rest))) if !is_big_endian => (f32::from_le_bytes(*bytes).into(), rest),
                _ => (number(kind, &rest[..size_of(kind)], is_big_endian), &rest[size_of(kind)..]),
            };
        }
        Ok(())
    }

    pub fn floats<const N: usize>(&self, columns: [usize; N]) -> [f32; N] {
        columns.map(|column| self.numbers[column] as f32)
    }
}

pub fn cut_short(cause: std::io::Error) -> Error {
    Error::new(ErrorKind::Input, format_args!("it is cut short or damaged: {cause}")).with_source(cause)
}
