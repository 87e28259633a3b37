//! The `.splat` file of antimatter15's viewer: 32 bytes for each Gaussian, and no header.

use std::array::from_fn;
use std::io::Read;

use priqa_kernels::splatting::Gaussian;

use super::table::cut_short;
use crate::error::{Result, fail};
use crate::splat::cloud::Splat;

const RECORD: u64 = 32;

pub fn read(mut reader: impl Read, len: u64) -> Result<Splat> {
    if !len.is_multiple_of(RECORD) {
        fail!(Input, "it is cut short, or no .splat file: its {len} bytes are no whole number of records of {RECORD}");
    }
    let (mut splat, mut words) = (Splat::with_room(len / RECORD, 0)?, [[0; 4]; 8]);
    for _ in 0..len / RECORD {
        reader.read_exact(words.as_flattened_mut()).map_err(cut_short)?;
        let [red, green, blue, opacity] = words[6].map(|byte| f32::from(byte) / 255.0);
        let [position, scale] = [0, 3].map(|start| from_fn(|k| f32::from_le_bytes(words[start + k])));
        let rotation = words[7].map(|byte| f32::from(byte) - 128.0);
        splat.gaussians.push(Gaussian { position, opacity, scale, rotation, colour: [red, green, blue] });
    }
    Ok(splat)
}
