//! PlayCanvas's compressed PLY: four words for each Gaussian, within bounds that 256 of them share.

use std::array::from_fn;
use std::f32::consts::SQRT_2;
use std::io::BufRead;

use ply_rs_bw::ply::Header;
use priqa_kernels::splatting::Gaussian;

use super::table::Table;
use crate::error::{Result, fail};
use crate::splat::cloud::Splat;

const CHUNK: usize = 256;

/// The least and the most of three numbers.
type Bounds = [[f32; 3]; 2];

/// A unit quaternion from the three terms that are not its `largest`.
pub fn completed(smallest: [f32; 3], largest: usize) -> [f32; 4] {
    let missing = (1.0 - smallest.iter().map(|term| term * term).sum::<f32>()).max(0.0).sqrt();
    from_fn(|at| if at == largest { missing } else { smallest[at - usize::from(at > largest)] })
}

/// The fields of a word that have these shifts and widths, each from 0 to 1.
fn shares<const N: usize>(word: u32, fields: [(u32, u32); N]) -> [f32; N] {
    fields.map(|(shift, bits)| (word >> shift & ((1 << bits) - 1)) as f32 / ((1 << bits) - 1) as f32)
}

fn within([least, most]: Bounds, shares: [f32; 3]) -> [f32; 3] {
    from_fn(|k| least[k] + shares[k] * (most[k] - least[k]))
}

fn unpacked([position, rotation, scale, colour]: [u32; 4], [positions, scales, colours]: [Bounds; 3]) -> Gaussian {
    let vector = |word| shares(word, [(21, 11), (11, 10), (0, 11)]);
    let smallest = shares(rotation, [(20, 10), (10, 10), (0, 10)]).map(|share| (share - 0.5) * SQRT_2);
    let [red, green, blue, opacity] = shares(colour, [(24, 8), (16, 8), (8, 8), (0, 8)]);
    Gaussian {
        position: within(positions, vector(position)),
        opacity,
        scale: within(scales, vector(scale)).map(f32::exp),
        rotation: completed(smallest, (rotation >> 30) as usize),
        colour: within(colours, [red, green, blue]),
    }
}

/// The bounds of the positions, the scales and the colours in each chunk. Early files have none for the colours.
fn read_chunks(reader: &mut impl BufRead, mut table: Table, count: usize) -> Result<Vec<[Bounds; 3]>> {
    let columns = |names: [&str; 3]| -> Result<_> {
        let [least, most] = ["min", "max"].map(|end| names.map(|name| format!("{end}_{name}")));
        Ok([table.columns(least.each_ref().map(String::as_str))?, table.columns(most.each_ref().map(String::as_str))?])
    };
    let (positions, scales) = (columns(["x", "y", "z"])?, columns(["scale_x", "scale_y", "scale_z"])?);
    let colours = columns(["r", "g", "b"]).ok();
    let chunk = |_| {
        table.advance(reader)?;
        let bounds = |columns: [[usize; 3]; 2]| columns.map(|end| table.floats(end));
        Ok([bounds(positions), bounds(scales), colours.map_or([[0.0; 3], [1.0; 3]], bounds)])
    };
    (0..count).map(chunk).collect()
}

pub fn read(mut reader: impl BufRead, header: &Header, len: u64) -> Result<Splat> {
    let elements = Vec::from_iter(header.elements.values());
    let (chunks, vertices, harmonics) = match elements[..] {
        [chunks, vertices, ref rest @ ..] if chunks.name == "chunk" && vertices.name == "vertex" => {
            (chunks, vertices, rest.first().filter(|element| element.name == "sh"))
        }
        _ => fail!(Input, "its vertices are packed, but do not follow an element of chunks"),
    };
    if chunks.count < vertices.count.div_ceil(CHUNK) || harmonics.is_some_and(|rows| rows.count != vertices.count) {
        fail!(Input, "its header is wrong: its chunks or its harmonics are not those of {} vertices", vertices.count);
    }
    let mut table = Table::new(vertices, header.encoding, len)?;
    let words = table.columns(["packed_position", "packed_rotation", "packed_scale", "packed_color"])?;
    let harmonics = harmonics.map(|rows| Table::new(rows, header.encoding, len)).transpose()?;
    let columns = harmonics.as_ref().map(Table::harmonics).transpose()?.unwrap_or_default();
    let bounds = read_chunks(&mut reader, Table::new(chunks, header.encoding, len)?, chunks.count)?;

    let coefficients = columns.len() / 3;
    let mut splat = Splat::with_room(vertices.count as u64, coefficients)?;
    for index in 0..vertices.count {
        table.advance(&mut reader)?;
        splat.gaussians.push(unpacked(words.map(|at| table.numbers[at] as u32), bounds[index / CHUNK]));
    }
    if let Some(mut table) = harmonics {
        for _ in 0..vertices.count {
            table.advance(&mut reader)?;
            // A byte names one of 256 steps from -4 to 4.
            splat.push_harmonics(|channel, at| {
                (table.numbers[columns[channel * coefficients + at]] as f32 + 0.5) / 32.0 - 4.0
            });
        }
    }
    Ok(splat)
}
