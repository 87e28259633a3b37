//! The proxy for a download. The HTTP client's own choice prefers `ALL_PROXY`, and trips over spaces in `NO_PROXY`.

use ureq::{Proxy, ProxyProtocol};

use crate::error::{Result, fail};

/// As in curl and Python, lower case comes first.
fn setting(name: &str) -> Option<(String, String)> {
    let set = |name: String| Some((name.clone(), std::env::var(name).ok().filter(|value| !value.trim().is_empty())?));
    set(name.to_lowercase()).or_else(|| set(name.to_uppercase()))
}

/// `host` is the endpoint's, with its port if it has one.
pub fn from_environment(scheme: &str, host: &str) -> Result<Option<Proxy>> {
    let Some((name, address)) = setting(&format!("{scheme}_proxy")).or_else(|| setting("all_proxy")) else {
        return Ok(None);
    };
    let Ok(given) = Proxy::new(address.trim()) else { fail!(Download, "{name} is not the address of a proxy") };
    let mut proxy = Proxy::builder(given.protocol()).host(given.host()).port(given.port());
    if let Some(name) = given.username() {
        proxy = proxy.username(name);
    }
    if let Some(password) = given.password() {
        proxy = proxy.password(password);
    }
    // Behind a proxy, names often resolve only there.
    proxy = proxy.resolve_target(given.protocol() == ProxyProtocol::Socks4);
    for exempt in setting("no_proxy").unwrap_or_default().1.split([',', ' ']).filter(|entry| !entry.is_empty()) {
        let exempt = exempt.rsplit_once(':').filter(|_| exempt == host).map_or(exempt, |(name, _)| name);
        proxy = proxy.no_proxy(exempt).no_proxy(&format!(".{exempt}"));
    }
    let Ok(proxy) = proxy.build() else { fail!(Download, "{name} is not the address of a proxy") };
    Ok(Some(proxy))
}
