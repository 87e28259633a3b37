//! The names that other tools give to an image's render, mask or depth.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

/// Only these count as extensions, since a name without one may still hold a dot.
const EXTENSIONS: [&str; 12] =
    ["png", "jpg", "jpeg", "jfif", "webp", "tif", "tiff", "bmp", "exr", "ppm", "pgm", "heic"];

pub fn is_image_extension(extension: impl AsRef<OsStr>) -> bool {
    EXTENSIONS.iter().any(|known| extension.as_ref().eq_ignore_ascii_case(known))
}

/// Unicode's NFC. macOS stores an accent apart from its letter, and other systems join them.
pub fn composed(name: &str) -> String {
    name.nfc().collect()
}

/// The same for a path, if it is text.
pub fn composed_path(path: &Path) -> PathBuf {
    path.to_str().map_or_else(|| path.into(), |text| composed(text).into())
}

/// `path` without its image extensions: a render of `a.jpg` may be `a.jpg.png`.
pub fn bare(path: &Path) -> PathBuf {
    let mut path = PathBuf::from(path);
    while path.extension().is_some_and(is_image_extension) && path.file_stem().is_some_and(|stem| stem != ".") {
        path.set_extension("");
    }
    path
}
