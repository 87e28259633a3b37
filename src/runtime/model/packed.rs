//! The packed model file.
//!
//! | Bytes | Content |
//! |---|---|
//! | 8 | `PRIQAMDL` |
//! | 4 | The format's version, little-endian |
//! | any | A safetensors file: the backbone's tensors. Versions 1 and 2 also hold graphs as bytes, which are skipped |
//! | 4 | CRC-32 of everything before it, little-endian |

use std::io::{self, Read, Write};
use std::path::Path;

use crate::error::{ErrorKind, OrKind, Result, fail};
use crate::files::{self, replace};
use crate::runtime::network::weights::{Inspect, Weights};

pub const MAGIC: [u8; 8] = *b"PRIQAMDL";
const NEWEST_VERSION: u32 = 3;
const FRAME_LEN: u64 = 16;

/// Whether there is a packed model at `path`. Anything else there is an error.
pub fn check_replaceable(path: &Path) -> Result<bool> {
    if !replace::is_taken(path)? {
        return Ok(false);
    }
    let mut start = [0; MAGIC.len()];
    match files::open(path).and_then(|(mut file, _)| file.read_exact(&mut start)) {
        Ok(()) if start == MAGIC => Ok(true),
        _ => Err(replace::in_the_way(path, "it is not a packed model")),
    }
}

pub fn write(weights: &Weights, writer: &mut dyn Write) -> io::Result<()> {
    let mut bytes = [&MAGIC[..], &NEWEST_VERSION.to_le_bytes()].concat();
    weights.write(&mut bytes)?;
    writer.write_all(&bytes)?;
    writer.write_all(&crc32fast::hash(&bytes).to_le_bytes())
}

/// Reads a file of `len` bytes that starts with [`MAGIC`]. Also returns its version.
pub fn read(mut reader: impl Read, len: u64) -> Result<(Weights, u32)> {
    if len < FRAME_LEN {
        fail!(Model, "it is cut short");
    }
    let mut checksum = crc32fast::Hasher::new();
    let mut checked = Inspect(&mut reader, |bytes: &[u8]| checksum.update(bytes));
    let mut start = [[0; 4]; 3];
    checked.read_exact(start.as_flattened_mut()).or_kind(ErrorKind::Model)?;
    let version = u32::from_le_bytes(start[2]);
    if !(1..=NEWEST_VERSION).contains(&version) {
        fail!(
            Model,
            "its format is version {version}, and this priqa reads versions 1 to {NEWEST_VERSION}; a newer priqa may read it"
        );
    }
    let weights = Weights::read(&mut checked, len - FRAME_LEN)?;
    let mut stored = [0; 4];
    reader.read_exact(&mut stored).or_kind(ErrorKind::Model)?;
    if u32::from_le_bytes(stored) != checksum.finalize() {
        fail!(Model, "it is damaged: its checksum does not match");
    }
    Ok((weights, version))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_changed_byte_and_every_cut_is_refused() {
        let mut weights = Weights::default();
        weights.insert("a", &[2, 2], &[1.0f32, 2.0, 3.0, 4.0]).unwrap();
        weights.insert("b", &[3], &[-1i8, 0, 1]).unwrap();
        weights.insert_matrix("c", &Vec::from_iter(-64..64), 64);
        let mut bytes = vec![];
        write(&weights, &mut bytes).unwrap();
        let open = |bytes: &[u8]| read(bytes, bytes.len() as u64).map(|(weights, _)| weights);
        assert_eq!(open(&bytes).unwrap().values::<i8>("b").unwrap(), [-1, 0, 1]);
        let mut again = vec![];
        write(&open(&bytes).unwrap(), &mut again).unwrap();
        assert!(again == bytes && bytes.windows(128).any(|run| run.iter().map(|byte| byte.cast_signed()).eq(-64..64)));

        let mut rng = fastrand::Rng::with_seed(1);
        for at in 0..bytes.len() {
            assert!(open(&bytes[..at]).is_err(), "cut at {at}");
            for _ in 0..8 {
                let mut changed = bytes.clone();
                changed[at] ^= rng.u8(1..);
                assert!(open(&changed).is_err(), "changed at {at}");
            }
        }
    }
}
