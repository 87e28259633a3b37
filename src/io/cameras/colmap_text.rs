//! COLMAP's `cameras.txt` and `images.txt`.

use std::io::{BufRead, Read};
use std::str::FromStr;

use super::colmap::ById;
use super::parsing::{MAX_NAME_BYTES, NamedModel, at, check_count};
use super::view::View;
use crate::error::{ErrorKind, OrKind, Result, fail};

/// Room for about a million key points.
const MAX_LINE_BYTES: u64 = 64 << 20;

/// Visits the lines that are neither blank nor comments. A line ends in LF, CRLF or CR.
fn for_each_line(mut reader: impl BufRead, mut visit: impl FnMut(Fields) -> Result<()>) -> Result<()> {
    let (mut bytes, mut number) = (vec![], 1u64);
    loop {
        bytes.clear();
        match (&mut reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).or_kind(ErrorKind::Input)? as u64 {
            0 => return Ok(()),
            MAX_LINE_BYTES => fail!(Input, "line {number} is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20),
            _ => {}
        }
        let Ok(text) = str::from_utf8(&bytes) else { fail!(Input, "line {number} is not UTF-8; save it as UTF-8") };
        for line in text.trim_start_matches('\u{feff}').trim_end().split('\r').map(str::trim) {
            if !line.is_empty() && !line.starts_with('#') {
                visit(Fields(line)).map_err(at(format_args!("line {number}")))?;
            }
            number += 1;
        }
    }
}

/// What is left of a line.
struct Fields<'a>(&'a str);

impl Fields<'_> {
    fn next<T: FromStr>(&mut self, expected: &str) -> Result<T> {
        let (field, rest) = self.0.split_once(char::is_whitespace).unwrap_or((self.0, ""));
        self.0 = rest.trim_start();
        match field.parse() {
            Ok(value) => Ok(value),
            Err(_) => fail!(Input, "expected {expected}, but found \"{field:.40}\""),
        }
    }

    /// Key points come as triples of numbers, while an image's line has ten fields or ends in text.
    fn are_key_points(&self) -> bool {
        let fields = self.0.split_whitespace();
        self.0.len() > 2 * MAX_NAME_BYTES
            || (fields.clone().count().is_multiple_of(3)
                && fields.into_iter().all(|field| field.parse::<f64>().is_ok()))
    }
}

pub fn cameras(reader: impl BufRead) -> Result<ById> {
    let mut cameras = ById::default();
    for_each_line(reader, |mut fields| {
        let id = fields.next("a camera's id")?;
        let model = NamedModel::new(&fields.next::<String>("a camera model")?)?;
        let (width, height) = (fields.next("a width")?, fields.next("a height")?);
        let mut parameters = vec![];
        while !fields.0.is_empty() {
            parameters.push(fields.next("a number")?);
        }
        cameras.insert(id, model.camera(width, height, parameters)?)
    })?;
    cameras.unless_empty()
}

/// An image's second line is often empty, and editors drop or add empty lines, so lines are told apart by content.
pub fn views(reader: impl BufRead, cameras: &ById) -> Result<Vec<View>> {
    let (mut views, mut after_image) = (vec![], false);
    for_each_line(reader, |mut fields| {
        after_image = !(after_image && fields.are_key_points());
        if after_image {
            fields.next::<u32>("an image's id")?;
            let mut pose = [0.0; 7];
            for value in &mut pose {
                *value = fields.next("a number of the pose")?;
            }
            let id = fields.next("a camera's id")?;
            views.push(cameras.view(fields.0, id, pose)?);
        }
        check_count(views.len() as u64)
    })?;
    Ok(views)
}
