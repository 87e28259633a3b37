//! A camera's frame as a PNG that holds its own digest, by which it is told from a picture that priqa did not save.

use std::fs;
use std::path::Path;

use twox_hash::XxHash3_128;

use super::video::write_frame_png;
use crate::error::Result;
use crate::files::seen::MAX_IMAGE_BYTES;
use crate::files::{self, replace, unwritable};
use crate::pixels::frame::Frame;

/// The length of `IEND`, the chunk that ends a PNG.
const END_LEN: usize = 12;

/// The text chunk with the digest of `body`, which is all that comes before it.
fn seal(body: &[u8]) -> Vec<u8> {
    let chunk = format!("tEXtSoftware\0priqa, XXH128 {:032x}", XxHash3_128::oneshot(body)).into_bytes();
    let (len, checksum) = (chunk.len() as u32 - 4, crc32fast::hash(&chunk));
    [&len.to_be_bytes()[..], &chunk, &checksum.to_be_bytes()].concat()
}

fn is_sealed(png: &[u8]) -> bool {
    let Some(len) = png.len().checked_sub(seal(&[]).len() + END_LEN) else { return false };
    png[len..].starts_with(&seal(&png[..len]))
}

/// Whether `path` holds a frame that [`save_frame`] wrote. Anything else there is an error.
pub fn check_saved_frame(path: &Path) -> Result<bool> {
    let is_taken = replace::is_taken(path)?;
    if is_taken && !files::read(path, MAX_IMAGE_BYTES).is_ok_and(|png| is_sealed(&png)) {
        return Err(replace::foreign(path));
    }
    Ok(is_taken)
}

/// Writes `frame` as a PNG. It replaces no file but one of its own.
pub fn save_frame(path: &Path, frame: Frame) -> Result<()> {
    let write = |staged: &Path| {
        write_frame_png(staged, frame)?;
        let sealed = fs::read(staged).and_then(|png| {
            let (body, end) = png.split_at(png.len() - END_LEN);
            fs::write(staged, [body, &seal(body), end].concat())
        });
        sealed.map_err(|cause| unwritable(path, cause))
    };
    replace::write_checked(path, || check_saved_frame(path), write)
}
