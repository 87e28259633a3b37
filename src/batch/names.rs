//! Names for output files, which stay inside their folder and are never shared.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use super::preset::{MaskPlace, MaskPreset};
use super::spelling::spelled;
use crate::io::paths::composed;

/// How the name of a mask ends where it lies beside its image.
pub const BESIDE_SUFFIX: &str = "_mask.png";

/// Hands out names that differ even where the file system ignores case, or how accents are spelt.
#[derive(Default)]
pub struct Namer {
    taken: HashSet<String>,
    repeats: usize,
}

/// `path` without the parts that could lead out of a folder.
pub fn confined(path: &Path) -> PathBuf {
    let inside: PathBuf = path.components().filter(|part| matches!(part, Component::Normal(_))).collect();
    if inside.as_os_str().is_empty() { "unnamed".into() } else { inside }
}

/// `path` as one file name.
pub fn flattened(path: &Path) -> PathBuf {
    confined(path).iter().collect::<Vec<_>>().join("_".as_ref()).into()
}

pub fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut name = OsString::from(path);
    name.push(suffix);
    name.into()
}

impl Namer {
    /// The first of `preferred` that is free with each of `suffixes`, or else the last with a number.
    pub fn claim(&mut self, preferred: &[&Path], suffixes: &[&str]) -> PathBuf {
        let mut untried = preferred.iter();
        loop {
            let name = untried.next().map(PathBuf::from).unwrap_or_else(|| {
                self.repeats += 1;
                suffixed(preferred[preferred.len() - 1], &format!(".{}", self.repeats))
            });
            let keys: Vec<_> =
                suffixes.iter().map(|suffix| composed(&spelled(&name)).to_lowercase() + suffix).collect();
            if !keys.iter().any(|key| self.taken.contains(key)) {
                self.taken.extend(keys);
                return name;
            }
        }
    }

    /// The file's name without its extension if that is free, and otherwise with it.
    pub fn stem(&mut self, file: &Path, suffixes: &[&str]) -> PathBuf {
        // Without its extension, `...png` would be `..`.
        let stem = file.file_stem().filter(|stem| !matches!(stem.as_encoded_bytes(), b"." | b".."));
        self.claim(&[&stem.map_or(file.into(), |stem| file.with_file_name(stem)), file], suffixes)
    }

    /// A free path for the loss mask of `image`, where the preset's trainer looks for it.
    pub fn mask(&mut self, preset: MaskPreset, image: &Path) -> Option<PathBuf> {
        let name = match preset.trainer().mask_place {
            MaskPlace::Flat => suffixed(&self.stem(&flattened(image), &[""]), ".png"),
            MaskPlace::ByName => suffixed(&self.claim(&[image], &[""]), ".png"),
            MaskPlace::Beside => suffixed(&self.stem(image, &["", "_mask"]), BESIDE_SUFFIX),
            MaskPlace::ByStem | MaskPlace::Alpha | MaskPlace::Nowhere => suffixed(&self.stem(image, &[""]), ".png"),
        };
        Some(Path::new(preset.folder()?).join(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_differ_and_stay_inside() {
        let mut namer = Namer::default();
        let names = ["a.jpg", "A.png", "a.jpg", "a.jpg", "../../b/c.png", "/etc/d.png", "...png", "..", "a_mask.png"];
        let outputs = names.map(|name| namer.stem(&confined(Path::new(name)), &["", "_mask"]));
        let expected = ["a", "A.png", "a.jpg", "a.jpg.1", "b/c", "etc/d", "...png", "unnamed", "a_mask.png"];
        assert_eq!(outputs, expected.map(PathBuf::from));
    }
}
