//! Writes splats as 3DGS's PLY.

use std::io::{self, BufReader, Read, Seek, Write};
use std::path::Path;

use priqa_kernels::splatting::Gaussian;

use super::cloud::Splat;
use super::formats::table::Table;
use crate::error::{ErrorKind, OrKind, Result};
use crate::files::{self, write_whole};
use crate::io::points::ply::{self, HARMONIC};
use crate::io::{heat_color, heat_opacity};

/// Viewers take no infinite logit or logarithm.
const LARGEST_LOGARITHM: f32 = 30.0;

fn write_header(out: &mut dyn Write, splat: &Splat, count: usize, terms: usize) -> io::Result<()> {
    writeln!(out, "ply\nformat binary_little_endian 1.0")?;
    if splat.antialiasing.is_some() {
        writeln!(out, "comment SplatRenderMode: mip")?;
    }
    writeln!(out, "element vertex {count}")?;
    let numbered = |name: &'static str, count: usize| (0..count).map(move |index| format!("{name}_{index}"));
    let names = ["x", "y", "z", "nx", "ny", "nz"].map(String::from).into_iter().chain(numbered("f_dc", 3));
    let names = names.chain(numbered("f_rest", terms)).chain(["opacity".into()]);
    names
        .chain(numbered("scale", 3))
        .chain(numbered("rot", 4))
        .try_for_each(|name| writeln!(out, "property float {name}"))?;
    writeln!(out, "end_header")
}

fn write_row(out: &mut dyn Write, gaussian: &Gaussian, harmonics: &[half::f16]) -> io::Result<()> {
    let Gaussian { position, opacity, scale, rotation, colour } = *gaussian;
    let logarithm = |value: f32| value.max(0.0).ln().clamp(-LARGEST_LOGARITHM, LARGEST_LOGARITHM);
    let numbers = position.into_iter().chain([0.0; 3]).chain(colour.map(|own| (own - 0.5) / HARMONIC as f32));
    let numbers = numbers.chain(harmonics.iter().map(|term| term.to_f32()));
    let numbers = numbers.chain([logarithm(opacity / (1.0 - opacity.min(1.0)))]).chain(scale.map(logarithm));
    numbers.chain(rotation).try_for_each(|number| out.write_all(&number.to_le_bytes()))
}

/// Writes it in grey, and in the heat map's colours where a Gaussian's merit is low.
pub fn write_coloured(file: &Path, splat: &Splat, merit: impl Fn(usize) -> f32) -> Result<()> {
    let kept = (0..splat.count()).filter(|&index| !splat.is_spoilt(index));
    write_whole(file, |out| {
        write_header(out, splat, kept.clone().count(), 0)?;
        kept.clone().try_for_each(|index| {
            let (gaussian, merit) = (splat.gaussians[index], merit(index));
            let grey =
                (0.299 * gaussian.colour[0] + 0.587 * gaussian.colour[1] + 0.114 * gaussian.colour[2]).clamp(0.0, 1.0);
            let tint = f32::from(heat_opacity(merit)) / 255.0;
            let colour = heat_color(merit).map(|heat| grey + tint * (f32::from(heat) / 255.0 - grey));
            write_row(out, &Gaussian { colour, ..gaussian }, &[])
        })
    })
}

/// Writes it without the `removed` Gaussians, and those that cannot be drawn. The others keep their bytes if it was
/// read from a plain PLY, which must not have changed.
pub fn write_without(file: &Path, splat: &Splat, removed: &[bool]) -> Result<()> {
    let is_kept = |index: &usize| !removed[*index] && !splat.is_spoilt(*index);
    let (cloud, kept) = (splat.cloud(), (0..splat.count()).filter(is_kept));
    if splat.is_plain_ply {
        return copy_rows(file, &splat.file, kept.count(), is_kept).map_err(|error| error.in_file(&splat.file));
    }
    write_whole(file, |out| {
        write_header(out, splat, kept.clone().count(), cloud.harmonics_of(0).len())?;
        kept.clone().try_for_each(|index| write_row(out, &cloud.gaussians[index], cloud.harmonics_of(index)))
    })
}

fn copy_rows(file: &Path, source: &Path, count: usize, is_kept: impl Fn(&usize) -> bool) -> Result<()> {
    let (source, len) = files::open(source).or_kind(ErrorKind::Input)?;
    let mut reader = BufReader::new(source);
    let header = ply::header(&mut reader)?;
    let mut text = vec![0; reader.stream_position().or_kind(ErrorKind::Input)? as usize];
    reader.rewind().and_then(|()| reader.read_exact(&mut text)).or_kind(ErrorKind::Input)?;
    write_whole(file, |out| {
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            match String::from_utf8_lossy(line).to_lowercase().split_whitespace().take(2).eq(["element", "vertex"]) {
                true => writeln!(out, "element vertex {count}")?,
                false => out.write_all(line)?,
            }
        }
        for element in header.elements.values() {
            let mut table = Table::new(element, header.encoding, len).map_err(io::Error::other)?;
            for index in 0..element.count {
                table.advance(&mut reader).map_err(io::Error::other)?;
                if element.name != "vertex" || is_kept(&index) {
                    out.write_all(&table.bytes)?;
                }
            }
            if element.name == "vertex" {
                break;
            }
        }
        io::copy(&mut reader, out).map(drop)
    })
}
