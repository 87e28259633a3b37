//! Paths as the text of a row, from which the report and the export find the files again.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

const MARK: char = char::REPLACEMENT_CHARACTER;

/// A byte that is not UTF-8 becomes U+FFFD and two hexadecimal digits, and so does each byte of a real U+FFFD.
pub fn spelled(path: impl AsRef<Path>) -> String {
    let escaped = |bytes: &[u8]| -> String { bytes.iter().map(|byte| format!("{MARK}{byte:02X}")).collect() };
    let (chunks, mark) = (path.as_ref().as_os_str().as_encoded_bytes().utf8_chunks(), MARK.to_string());
    chunks.map(|chunk| chunk.valid().replace(MARK, &escaped(mark.as_bytes())) + &escaped(chunk.invalid())).collect()
}

/// The inverse of [`spelled`].
pub fn path_of(text: &str) -> PathBuf {
    let mut parts = text.split(MARK);
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        // No escape stands for ASCII, so none can hide a separator.
        match part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()).filter(|byte| !byte.is_ascii()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(part[2..].bytes())),
            None => bytes.extend(format!("{MARK}{part}").bytes()),
        }
    }
    #[cfg(unix)]
    return <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(&bytes).into_owned().into();
}

/// The same text for `./photos/` and `photos`.
pub fn normalised(path: &Path) -> String {
    let plain: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    if plain.as_os_str().is_empty() { ".".into() } else { spelled(plain) }
}

/// For `#[serde(with)]`, since serde refuses a path that is not UTF-8.
pub mod optional_path {
    use crate::batch::spelling::*;

    pub fn serialize<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_deref().map(normalised).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<PathBuf>, D::Error> {
        Ok(Option::<String>::deserialize(deserializer)?.as_deref().map(path_of))
    }
}

/// The same for a list.
pub mod paths {
    use crate::batch::spelling::*;

    pub fn serialize<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(paths.iter().map(|path| normalised(path)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
        Ok(Vec::<String>::deserialize(deserializer)?.iter().map(|text| path_of(text)).collect())
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn any_name_comes_back() {
        assert_eq!(spelled(OsStr::from_bytes(b"caf\xe9 caf\xc3\xa9")), "caf\u{fffd}E9 café");
        let (pieces, mut rng): ([&[u8]; 6], _) =
            ([b"E9", b"/", b"\xe9", b"\xc3", b"\xa9", "\u{fffd}".as_bytes()], fastrand::Rng::with_seed(1));
        for len in 0..3000 {
            let bytes: Vec<u8> = (0..len % 7).flat_map(|_| rng.choice(pieces).unwrap()).copied().collect();
            assert_eq!(path_of(&spelled(OsStr::from_bytes(&bytes))).as_os_str().as_bytes(), bytes);
        }
    }
}
