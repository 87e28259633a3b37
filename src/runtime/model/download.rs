//! Downloads the backbone's weights from their publisher.

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use ureq::tls::{RootCerts, TlsConfig};

use super::dinov2::{FILE, FILE_LEN, REPOSITORY, REVISION, SHA256};
use crate::error::{Error, ErrorKind, Result};
use crate::files::{temporary_beside, unwritable};

pub fn is_offline() -> bool {
    std::env::var("HF_HUB_OFFLINE")
        .is_ok_and(|value| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str()))
}

/// Streams `url` from a thread of its own, because the client can limit a whole transfer's time
/// but not a silence within it.
fn chunks(url: String) -> mpsc::Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::sync_channel(16);
    std::thread::spawn(move || {
        let transfer = || {
            #[allow(deprecated, reason = "ring lacks post-quantum key exchange; the file is public and checksummed")]
            let tls = TlsConfig::builder()
                .root_certs(RootCerts::PlatformVerifier)
                .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into())
                .build();
            let agent = ureq::Agent::config_builder().tls_config(tls).build().new_agent();
            let mut body =
                agent.get(&url).call().map_err(io::Error::other)?.into_body().into_reader().take(FILE_LEN + 1);
            loop {
                let mut chunk = vec![];
                if body.by_ref().take(1 << 16).read_to_end(&mut chunk)? == 0 || sender.send(Ok(chunk)).is_err() {
                    return Ok(());
                }
            }
        };
        if let Err(error) = transfer() {
            // The receiver is gone only if it has failed already.
            sender.send(Err(error)).ok();
        }
    });
    receiver
}

/// Downloads to `path`, which appears only once the checksum matches.
pub fn download(path: &Path, progress: &mut dyn FnMut(u64, u64)) -> Result<()> {
    let setting = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let endpoint = setting("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    let url = format!("{}/{REPOSITORY}/resolve/{REVISION}/{FILE}", endpoint.trim_end_matches('/'));
    let patience: u32 = setting("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse().ok()).unwrap_or(30);
    let failed = |cause: &dyn std::fmt::Display| {
        let error = Error::new(ErrorKind::Download, format_args!("cannot download {url}: {cause}"));
        error.advise("try again, or get that file another way and give its folder as `model`")
    };
    let cannot_write = |cause| unwritable(path, cause).advise("HF_HOME moves the cache");

    let mut file = temporary_beside(path).map_err(cannot_write)?;
    let (mut digest, mut len) = (Sha256::new(), 0);
    let chunks = chunks(url.clone());
    progress(0, FILE_LEN);
    loop {
        let chunk = match chunks.recv_timeout(Duration::from_secs(patience.into())) {
            Ok(chunk) => chunk.map_err(|cause| failed(&cause))?,
            Err(mpsc::RecvTimeoutError::Timeout) => return Err(failed(&format_args!("it stalled for {patience} s"))),
            Err(mpsc::RecvTimeoutError::Disconnected) => break,
        };
        digest.update(&chunk);
        file.write_all(&chunk).map_err(cannot_write)?;
        len += chunk.len() as u64;
        progress(len.min(FILE_LEN), FILE_LEN);
    }
    if format!("{:x}", digest.finalize()) != SHA256 {
        return Err(failed(&format_args!("the {len} bytes that came do not have the published checksum")));
    }
    file.persist(path).map_err(|error| cannot_write(error.error))?;
    Ok(())
}
