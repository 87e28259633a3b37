//! Reads a splat's file.

mod compressed_ply;
mod ply;
mod records;
mod sog;
mod spz;
pub mod table;

use std::io::{BufRead, BufReader};
use std::path::Path;

use super::cloud::Splat;
use crate::error::{ErrorKind, OrKind, Result, catch_panic, fail};
use crate::files;

impl Splat {
    /// Reads a 3DGS PLY, a compressed PLY, an SPZ, a SOG or its `meta.json`, or a `.splat` file, of up to 50 million
    /// Gaussians. Those with a number that is not finite are not drawn.
    pub fn open(path: impl AsRef<Path>) -> Result<Splat> {
        let path = path.as_ref();
        // The decoders of zip, zstd and WebP are not ours.
        let splat = catch_panic(|| read(path)).unwrap_or_else(|_| fail!(Input, "it is damaged"));
        splat.and_then(|splat| splat.checked(path)).map_err(|error| error.in_file(path))
    }
}

fn read(path: &Path) -> Result<Splat> {
    let (file, len) = files::open(path).or_kind(ErrorKind::Input)?;
    let mut reader = BufReader::with_capacity(1 << 16, file);
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    match (reader.fill_buf().or_kind(ErrorKind::Input)?, extension.to_str()) {
        ([], _) => fail!(Input, "it is empty"),
        ([b'p', b'l', b'y', b'\r' | b'\n', ..], _) => ply::read(reader, len),
        ([b'N', b'G', b'S', b'P', ..], _) => spz::read_streams(reader),
        ([b'P', b'K', 3, 4, ..], _) => sog::read_bundle(reader),
        // It has no signature, and may begin as any.
        (_, Some("splat")) => records::read(reader, len),
        ([0x1f, 0x8b, ..], _) => spz::read_gzip(reader),
        (_, Some("ply")) => ply::read(reader, len),
        (_, Some("json")) => sog::read_folder(path),
        _ => fail!(Input, "it is no splat: those are read from PLY, compressed PLY, SPZ, SOG and .splat files"),
    }
}
