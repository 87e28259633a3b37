//! The vertices of a PLY file, as text or binary.

use std::io::{BufRead, Read};
use std::path::Path;

use ply_rs_bw::parser::{Parser, Reader};
use ply_rs_bw::ply::{
    ElementDef, Encoding, Header, Property, PropertyAccess, PropertyAccessResult, PropertyType, ScalarType,
};

use super::point::{MAX_POINTS, Point};
use crate::error::{ErrorKind, OrKind, Result, fail};
use crate::files::write_whole;

const MAX_LINE_BYTES: u64 = 1 << 20;
/// A splat's colour is `0.5 + f_dc * this`.
pub const HARMONIC: f64 = 0.282_094_8;

/// One number for each property.
struct Numbers(Vec<f64>);

impl PropertyAccess for Numbers {
    fn new() -> Self {
        Numbers(vec![])
    }

    fn set_property(&mut self, _: &str, property: Property) -> PropertyAccessResult {
        self.0.push(match property {
            Property::Double(value) => value,
            other => other.to_f32_lossy().unwrap_or(f32::NAN).into(),
        });
        PropertyAccessResult::Set
    }
}

/// The next line that is not blank, in lower case.
pub fn line(reader: &mut impl BufRead) -> Result<String> {
    loop {
        let mut bytes = vec![];
        if reader.take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).or_kind(ErrorKind::Input)? == 0 {
            fail!(Input, "it is cut short");
        }
        let text = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim().to_lowercase();
        if !text.is_empty() {
            return Ok(text);
        }
    }
}

pub fn header(reader: &mut impl BufRead) -> Result<Header> {
    let mut text = line(reader).unwrap_or_default();
    if text != "ply" {
        fail!(Input, "its first line is not \"ply\"; save it as PLY, in ASCII or binary, with LF or CRLF line ends");
    }
    while !text.ends_with("\nend_header") && (text.len() as u64) < MAX_LINE_BYTES {
        text = text + "\n" + &line(reader)?;
    }
    Parser::<Numbers>::new().read_header(&mut Reader::new(text.as_bytes())).or_kind(ErrorKind::Input)
}

pub fn row(reader: &mut impl BufRead, encoding: Encoding, element: &ElementDef) -> Result<Vec<f64>> {
    let read = match encoding {
        Encoding::BinaryBigEndian => Parser::<Numbers>::new().read_big_endian_element(reader, element),
        Encoding::BinaryLittleEndian => Parser::<Numbers>::new().read_little_endian_element(reader, element),
        // The crate refuses `nan` and `.5`, which writers of text do give.
        Encoding::Ascii => {
            let text = line(reader)?;
            return match text.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>() {
                Ok(numbers) if numbers.len() >= element.properties.len() => Ok(numbers),
                _ => fail!(Input, "\"{text:.60}\" is not a {} as the header describes it", element.name),
            };
        }
    };
    read.map(|numbers| numbers.0).or_kind(ErrorKind::Input).map_err(|error| error.context("it is cut short or damaged"))
}

pub fn read(mut reader: impl BufRead) -> Result<Vec<Point>> {
    let header = header(&mut reader)?;
    for element in header.elements.values().filter(|element| !element.properties.is_empty()) {
        if element.name != "vertex" {
            (0..element.count).try_for_each(|_| row(&mut reader, header.encoding, element).map(drop))?;
            continue;
        }
        if element.count > MAX_POINTS {
            fail!(Input, "it holds more than the limit of {MAX_POINTS} points");
        }
        // In text, a list moves the columns after it.
        let is_text = header.encoding == Encoding::Ascii;
        let columns =
            element.properties.values().take_while(|own| !is_text || matches!(own.data_type, PropertyType::Scalar(_)));
        let places = |names: [&str; 3]| {
            let [a, b, c] = names.map(|name| columns.clone().position(|property| property.name == name));
            Some([a?, b?, c?])
        };
        let Some(position) = places(["x", "y", "z"]) else { break };
        let colour_names =
            [["red", "green", "blue"], ["r", "g", "b"], ["diffuse_red", "diffuse_green", "diffuse_blue"]];
        let (colours, harmonics) = (colour_names.into_iter().find_map(places), places(["f_dc_0", "f_dc_1", "f_dc_2"]));
        let mut points = vec![];
        for _ in 0..element.count {
            let values = row(&mut reader, header.encoding, element)?;
            let colour = match (colours, harmonics) {
                (Some(places), _) => places.map(|at| match element.properties[at].data_type {
                    PropertyType::Scalar(ScalarType::Float | ScalarType::Double)
                        if places.iter().all(|&at| values[at] <= 1.0) =>
                    {
                        255.0 * values[at]
                    }
                    PropertyType::Scalar(ScalarType::UShort) => values[at] / 257.0,
                    _ => values[at],
                }),
                (None, Some(places)) => places.map(|at| 255.0 * (0.5 + HARMONIC * values[at])),
                (None, None) => [128.0; 3],
            };
            let (position, colour) = (position.map(|at| values[at]), colour.map(|value| value.round() as u8));
            points.extend(Some(Point { position, colour, error: 0.0 }).filter(Point::is_finite));
        }
        return Ok(points);
    }
    fail!(Input, "it has no vertices with x, y and z")
}

pub fn write_ply(file: &Path, points: &[Point]) -> Result<()> {
    write_whole(file, |writer| {
        writeln!(writer, "ply\nformat binary_little_endian 1.0\nelement vertex {}", points.len())?;
        writeln!(writer, "property float x\nproperty float y\nproperty float z")?;
        writeln!(writer, "property uchar red\nproperty uchar green\nproperty uchar blue\nend_header")?;
        points.iter().try_for_each(|point| {
            writer.write_all(point.position.map(|value| (value as f32).to_le_bytes()).as_flattened())?;
            writer.write_all(&point.colour)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "ply\nformat ascii 1.0\ncomment made by hand\nelement face 1\nproperty list uchar int corners\n\
        element vertex 2\nproperty float y\nproperty float x\nproperty short z\n\
        property float red\nproperty float green\nproperty float blue\nend_header\n3 0 1 2\n2 1 -3 0 0.2 1\nnan 0 0 0 0 0\n";

    fn big_endian() -> Vec<u8> {
        let header = TEXT.split_inclusive("end_header\n").next().unwrap().replace("ascii", "binary_big_endian");
        let floats = |values: &[f32]| Vec::from_iter(values.iter().flat_map(|value| value.to_be_bytes()));
        let vertex = |y| [floats(&[y, 1.0]), (-3i16).to_be_bytes().into(), floats(&[0.0, 0.2, 1.0])].concat();
        [header.as_bytes(), &[1, 0, 0, 0, 7], &vertex(2.0), &vertex(f32::NAN)].concat()
    }

    #[test]
    fn every_form_gives_the_same_points() {
        let expected = [Point { position: [1.0, 2.0, -3.0], colour: [0, 51, 255], error: 0.0 }];
        let file = tempfile::NamedTempFile::new().unwrap();
        write_ply(file.path(), &expected).unwrap();
        let windows = format!("\u{feff}{}", TEXT.to_uppercase().replace('\n', " \r\n\r\n"));
        for bytes in [TEXT.into(), windows.into_bytes(), big_endian(), std::fs::read(file.path()).unwrap()] {
            assert_eq!(read(&bytes[..]).unwrap(), expected);
        }
    }

    #[test]
    fn a_file_cut_anywhere_is_refused() {
        let binary = big_endian();
        assert!((0..binary.len()).all(|len| read(&binary[..len]).is_err()));
    }
}
