//! A camera's name in places where some characters have a meaning. Different names stay different.

use std::fmt::Write;

fn escaped(name: &str, marker: char, is_special: impl Fn(usize, char) -> bool) -> String {
    let mut safe = String::new();
    for (index, character) in name.char_indices() {
        if character == marker || character.is_control() || is_special(index, character) {
            for byte in character.to_string().bytes() {
                write!(safe, "{marker}{byte:02X}").ok();
            }
        } else {
            safe.push(character);
        }
    }
    safe
}

/// One folder, on any file system.
pub fn in_path(name: &str) -> String {
    let is_at_an_end = |index: usize| index == 0 || index + 1 == name.len();
    escaped(name, '%', |index, character| {
        "/\\:*?\"<>|".contains(character) || (is_at_an_end(index) && ". ".contains(character))
    })
}

/// One level of an MQTT topic. Brokers refuse Unicode's noncharacters.
pub fn in_topic(name: &str) -> String {
    let is_noncharacter = |code: u32| (0xFDD0..=0xFDEF).contains(&code) || code & 0xFFFE == 0xFFFE;
    escaped(name, '%', |_, character| "/+#".contains(character) || is_noncharacter(character.into()))
}

/// An identifier for Home Assistant.
pub fn in_identifier(name: &str) -> String {
    escaped(name, '_', |_, character| !character.is_ascii_alphanumeric())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        assert_eq!(
            ["front door", "..", "../a", "5%", "Tür"].map(in_path),
            ["front door", "%2E%2E", "%2E.%2Fa", "5%25", "Tür"]
        );
        assert_eq!(["front door", "a/#+", "\u{ffff}"].map(in_topic), ["front door", "a%2F%23%2B", "%EF%BF%BF"]);
        assert_eq!(["door2", "a b", "a_b", "ü"].map(in_identifier), ["door2", "a_20b", "a_5Fb", "_C3_BC"]);
    }
}
