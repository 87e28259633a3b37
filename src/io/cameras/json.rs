//! The text of a camera file in JSON, within the limits of its parser. That is JSON5's, which has the comments that
//! instant-ngp allows, and the `NaN` and `Infinity` that Python writes.

use std::borrow::Cow;

use super::parsing::check_count;
use crate::error::{Result, fail};

/// The parser recurses into each bracket.
const MAX_NESTING: usize = 200;

pub fn text(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        fail!(Input, "it is not UTF-8 text; save it as UTF-8");
    }
    // An object takes hundreds of bytes once parsed, however short it is here.
    check_count(text.matches('{').skip(1).count() as u64)?;
    let depth_after = |depth: usize, byte| match byte {
        b'[' | b'{' => (depth < MAX_NESTING).then_some(depth + 1),
        b']' | b'}' => Some(depth.saturating_sub(1)),
        _ => Some(depth),
    };
    if text.bytes().try_fold(0, depth_after).is_none() {
        fail!(Input, "its brackets are nested more deeply than the limit of {MAX_NESTING}");
    }
    Ok(text)
}
