//! The vertices of a PLY file, as text or binary.

use std::io::{BufRead, Read};
use std::path::Path;

use super::point::{MAX_POINTS, Point};
use crate::error::{ErrorKind, OrKind, Result, fail};
use crate::files::write_whole;

const MAX_LINE_BYTES: u64 = 1 << 20;
const MAX_HEADER_LINES: usize = 10_000;
/// A splat's colour is `0.5 + f_dc * this`.
const HARMONIC: f64 = 0.282_094_8;

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Text,
    Binary { big_endian: bool },
}

/// `b'i'`, `b'u'` or `b'f'`, and a size in bytes.
#[derive(Clone, Copy)]
struct Scalar(u8, usize);

struct Property {
    name: String,
    scalar: Scalar,
    /// The type of a list's length.
    list: Option<Scalar>,
}

struct Element {
    name: String,
    count: usize,
    properties: Vec<Property>,
}

fn scalar(name: &str) -> Option<Scalar> {
    Some(match name {
        "char" | "int8" => Scalar(b'i', 1),
        "uchar" | "uint8" => Scalar(b'u', 1),
        "short" | "int16" => Scalar(b'i', 2),
        "ushort" | "uint16" => Scalar(b'u', 2),
        "int" | "int32" => Scalar(b'i', 4),
        "uint" | "uint32" => Scalar(b'u', 4),
        "float" | "float32" => Scalar(b'f', 4),
        "double" | "float64" => Scalar(b'f', 8),
        _ => return None,
    })
}

/// The next line that is not blank, in lower case.
fn line(reader: &mut impl BufRead) -> Result<String> {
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

fn header(reader: &mut impl BufRead) -> Result<(Encoding, Vec<Element>)> {
    if !line(reader).is_ok_and(|magic| magic == "ply") {
        fail!(Input, "its first line is not \"ply\"; save it as PLY, in ASCII or binary, with LF or CRLF line ends");
    }
    let (mut encoding, mut elements) = (Encoding::Text, Vec::<Element>::new());
    for _ in 0..MAX_HEADER_LINES {
        let text = line(reader)?;
        let mut property = |name: &str, scalar: Option<Scalar>, list| {
            elements.last_mut()?.properties.push(Property { name: name.into(), scalar: scalar?, list });
            Some(())
        };
        let understood = match text.split_whitespace().collect::<Vec<_>>()[..] {
            ["end_header"] => return Ok((encoding, elements)),
            ["comment" | "obj_info", ..] | ["format", "ascii", _] => Some(()),
            ["format", order @ ("binary_little_endian" | "binary_big_endian"), _] => {
                encoding = Encoding::Binary { big_endian: order == "binary_big_endian" };
                Some(())
            }
            ["property", "list", length, kind, name] => {
                scalar(length).and_then(|length| property(name, scalar(kind), Some(length)))
            }
            ["property", kind, name] => property(name, scalar(kind), None),
            ["element", name, count] => {
                count.parse().ok().map(|count| elements.push(Element { name: name.into(), count, properties: vec![] }))
            }
            _ => None,
        };
        if understood.is_none() {
            fail!(Input, "its header has the unknown line \"{text:.60}\"");
        }
    }
    fail!(Input, "its header has no end")
}

fn binary_value(reader: &mut impl Read, Scalar(kind, size): Scalar, big_endian: bool) -> Result<f64> {
    let mut bytes = [0; 8];
    if reader.read_exact(&mut bytes[..size]).is_err() {
        fail!(Input, "it is cut short");
    }
    if big_endian {
        bytes[..size].reverse();
    }
    let (bits, unused) = (u64::from_le_bytes(bytes), 64 - 8 * size);
    Ok(match (kind, size) {
        (b'f', 4) => f32::from_bits(bits as u32).into(),
        (b'f', _) => f64::from_bits(bits),
        (b'i', _) => ((bits << unused).cast_signed() >> unused) as f64,
        _ => bits as f64,
    })
}

/// Sets `values` to one for each property; a list gives its length.
fn read_row(reader: &mut impl BufRead, encoding: Encoding, element: &Element, values: &mut Vec<f64>) -> Result<()> {
    let text = if encoding == Encoding::Text { line(reader)? } else { String::new() };
    let mut words = text.split_whitespace();
    let mut next = |scalar| match encoding {
        Encoding::Binary { big_endian } => binary_value(reader, scalar, big_endian),
        Encoding::Text => match words.next().map(str::parse) {
            Some(Ok(value)) => Ok(value),
            _ => fail!(Input, "\"{text:.60}\" is not a {} as the header describes it", element.name),
        },
    };
    values.clear();
    for property in &element.properties {
        values.push(next(property.list.unwrap_or(property.scalar))?);
        let items = if property.list.is_some() { values[values.len() - 1] as u64 } else { 0 };
        (0..items).try_for_each(|_| next(property.scalar).map(drop))?;
    }
    Ok(())
}

pub fn read(mut reader: impl BufRead) -> Result<Vec<Point>> {
    let ((encoding, elements), mut values) = (header(&mut reader)?, vec![]);
    for element in elements.iter().filter(|element| !element.properties.is_empty()) {
        if element.name != "vertex" {
            (0..element.count).try_for_each(|_| read_row(&mut reader, encoding, element, &mut values))?;
            continue;
        }
        if element.count > MAX_POINTS {
            fail!(Input, "it holds more than the limit of {MAX_POINTS} points");
        }
        let places = |names: [&str; 3]| {
            let [a, b, c] = names.map(|name| element.properties.iter().position(|property| property.name == name));
            Some([a?, b?, c?])
        };
        let Some(position) = places(["x", "y", "z"]) else { break };
        let colour_names =
            [["red", "green", "blue"], ["r", "g", "b"], ["diffuse_red", "diffuse_green", "diffuse_blue"]];
        let (colours, harmonics) = (colour_names.into_iter().find_map(places), places(["f_dc_0", "f_dc_1", "f_dc_2"]));
        let mut points = vec![];
        for _ in 0..element.count {
            read_row(&mut reader, encoding, element, &mut values)?;
            let colour = match (colours, harmonics) {
                (Some(places), _) => places.map(|at| match element.properties[at].scalar {
                    Scalar(b'f', _) if places.iter().all(|&at| values[at] <= 1.0) => 255.0 * values[at],
                    Scalar(b'u', 2) => values[at] / 257.0,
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
