//! 3DGS's PLY: a row of numbers for each Gaussian, before their activations.

use std::io::BufRead;

use ply_rs_bw::ply::Header;
use priqa_kernels::splatting::Gaussian;

use super::compressed_ply;
use super::table::Table;
use crate::error::{Result, fail};
use crate::io::points::ply::header;
use crate::splat::cloud::{BLUR, Splat, colour_of, sigmoid};

/// Mip-Splatting's own filter, in square pixels.
const MIP_BLUR: f32 = 0.1;

/// Brush and splat-transform write `SplatRenderMode: mip`, and Postshot `postshot.anti_aliasing=1`. The last one holds.
fn is_antialiased(header: &Header) -> bool {
    let flag = header.comments.iter().rev().find_map(|comment| match comment.trim().split_once([':', '='])? {
        ("splatrendermode", mode) => Some(mode.trim() == "mip"),
        ("postshot.anti_aliasing", flag) => Some(flag.trim() == "1"),
        _ => None,
    });
    flag == Some(true)
}

pub fn read(mut reader: impl BufRead, len: u64) -> Result<Splat> {
    let header = header(&mut reader)?;
    let is_packed = header.elements.get("vertex").is_some_and(|rows| rows.properties.contains_key("packed_position"));
    let splat = if is_packed { compressed_ply::read(reader, &header, len) } else { read_rows(reader, &header, len) }?;
    Ok(Splat { antialiasing: splat.antialiasing.or(is_antialiased(&header).then_some(BLUR)), ..splat })
}

fn read_rows(mut reader: impl BufRead, header: &Header, len: u64) -> Result<Splat> {
    let Some(vertices) = header.elements.get("vertex") else { fail!(Input, "it has no vertices") };
    let mut table = Table::new(vertices, header.encoding, len)?;
    if table.column("scale_0").or(table.column("rot_0")).is_none() {
        fail!(
            Input,
            "it is a plain point cloud or a mesh, and no splat: its vertices have no scale_0 or rot_0. A trainer makes a splat of it"
        );
    }
    for earlier in header.elements.values().take_while(|element| element.name != "vertex") {
        let mut table = Table::new(earlier, header.encoding, len)?;
        (0..earlier.count).try_for_each(|_| table.advance(&mut reader))?;
    }
    let (position, colour) = (table.columns(["x", "y", "z"])?, table.columns(["f_dc_0", "f_dc_1", "f_dc_2"])?);
    let (rotation, scales) =
        (table.columns(["rot_0", "rot_1", "rot_2", "rot_3"])?, table.columns(["scale_0", "scale_1"])?);
    // 2DGS's discs have no third scale.
    let (thickness, filter) = (table.column("scale_2"), table.column("filter_3d"));
    let is_linear = table.column("opacity_linear").is_some();
    let (opacity, harmonics) =
        (table.columns([if is_linear { "opacity_linear" } else { "opacity" }])?, table.harmonics()?);

    let coefficients = harmonics.len() / 3;
    let mut splat = Splat::with_room(vertices.count as u64, coefficients)?;
    for _ in 0..vertices.count {
        table.advance(&mut reader)?;
        let ([first, second], [opacity]) = (table.floats(scales), table.floats(opacity));
        let mut scale =
            [first, second, thickness.map_or(f32::NEG_INFINITY, |at| table.numbers[at] as f32)].map(f32::exp);
        let mut opacity = if is_linear { opacity } else { sigmoid(opacity) };
        // Mip-Splatting smooths each Gaussian in space, and keeps its mass.
        if let Some(filter) = filter.map(|at| table.numbers[at] as f32).filter(|&filter| filter != 0.0) {
            opacity *= scale.iter().map(|own| own / own.hypot(filter)).product::<f32>();
            scale = scale.map(|own| own.hypot(filter));
        }
        let (position, rotation, colour) =
            (table.floats(position), table.floats(rotation), table.floats(colour).map(colour_of));
        splat.gaussians.push(Gaussian { position, opacity, scale, rotation, colour });
        splat.push_harmonics(|channel, at| table.numbers[harmonics[channel * coefficients + at]] as f32);
    }
    Ok(Splat { antialiasing: filter.map(|_| MIP_BLUR), is_plain_ply: true, ..splat })
}
