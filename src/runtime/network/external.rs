//! The tensors that an ONNX file keeps in other files.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use parking_lot::Mutex;
use tract_core::internal::*;
use tract_onnx::data_resolver::ModelDataResolver;

use crate::files;

/// Unlike tract's own reader, it cannot block on a pipe, and it keeps a checksum of what it read.
#[derive(Default)]
pub struct ExternalData(Mutex<crc32fast::Hasher>);

impl ExternalData {
    pub fn checksum(&self) -> crc32fast::Hasher {
        self.0.lock().clone()
    }
}

impl ModelDataResolver for ExternalData {
    fn read_bytes_from_path(
        &self,
        out: &mut Vec<u8>,
        path: &Path,
        offset: usize,
        len: Option<usize>,
    ) -> TractResult<()> {
        let mut read = || {
            let (mut file, file_len) = files::open(path)?;
            let rest = (file_len as usize).checked_sub(offset).filter(|&rest| len.is_none_or(|len| len <= rest));
            let (start, len) = (out.len(), len.or(rest).filter(|_| rest.is_some()).context("it is cut short")?);
            out.try_reserve_exact(len)?;
            file.seek(SeekFrom::Start(offset as u64))?;
            file.take(len as u64).read_to_end(out)?;
            self.0.lock().update(&out[start..]);
            TractResult::Ok(())
        };
        read().with_context(|| path.display().to_string())
    }
}
