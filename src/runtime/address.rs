//! Network addresses as people type them.

use percent_encoding::percent_decode_str;

/// The parts of `scheme://user:password@host/rest`. People leave `@`, `/` and `#` in a password unescaped, so it runs to
/// the last `@`.
pub struct Address<'a> {
    pub scheme: &'a str,
    pub login: Option<(&'a str, &'a str)>,
    pub host: &'a str,
    pub rest: &'a str,
}

impl Address<'_> {
    pub fn parse(text: &str) -> Option<Address<'_>> {
        let (scheme, after) = text.split_once("://")?;
        let (login, after) = after.rsplit_once('@').map_or((None, after), |(login, after)| (Some(login), after));
        let (host, rest) = after.split_at(after.find(['/', '?', '#']).unwrap_or(after.len()));
        Some(Address { scheme, login: login.map(|login| login.split_once(':').unwrap_or((login, ""))), host, rest })
    }
}

pub fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}
