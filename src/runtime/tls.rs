//! What HTTPS requests trust.

use ureq::tls::{RootCerts, TlsConfig};

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, and builds in seconds")]
pub fn by_the_systems_authorities() -> TlsConfig {
    let config = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    config.unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into()).build()
}
