//! Matches an image's path with the names in a camera file.

use std::collections::{HashMap, HashSet};

use crate::io::paths::{composed, is_image_extension};

/// The parts of a data set, each with the names of its folder. They reuse each other's file names.
const SPLITS: [&[&str]; 3] = [&["train", "training"], &["test", "testing"], &["val", "valid", "validation"]];
/// How many folders above an image tell its split: 3DGS writes `test/ours_30000/renders/`.
const SPLIT_DEPTH: usize = 3;

/// The stem of `path` and then its folders from the innermost on, and the first of its image extensions.
fn parts(path: &str) -> (Vec<&str>, String) {
    let mut parts = Vec::from_iter(path.rsplit(['/', '\\']).filter(|part| !matches!(*part, "" | "." | "..")));
    let mut extension = "";
    while let Some((stem, own)) = parts.first().and_then(|file| file.rsplit_once('.'))
        && is_image_extension(own)
    {
        (parts[0], extension) = (stem, own);
    }
    (parts, extension.to_ascii_lowercase())
}

/// The split that `path` lies in, by the nearest folder that is called so. The image's own folder may be `test_renders`.
pub fn split_of(path: &str) -> Option<&'static str> {
    let folders = Vec::from_iter(parts(path).0.into_iter().skip(1).take(SPLIT_DEPTH));
    let words = folders.first().into_iter().flat_map(|own| own.split(['_', '-', '.', ' ']));
    let split = |word: &str| SPLITS.into_iter().find(|names| names.iter().any(|name| name.eq_ignore_ascii_case(word)));
    words.chain(folders.iter().copied()).find_map(split).map(|names| names[0])
}

/// The names that fit a path best.
#[derive(Default)]
pub struct Closest<'a> {
    pub positions: &'a [usize],
    /// How many of the path's folders they share.
    pub folders: usize,
}

/// A trie of the names' endings.
#[derive(Clone, Debug, Default)]
pub struct Names {
    /// From an ending and the part before it to that longer ending. The empty ending is 0.
    endings: HashMap<(usize, String), usize>,
    /// The positions of the names that have an ending: by whether it is all of them, and by their extension or any.
    positions: HashMap<(usize, bool, Option<String>), Vec<usize>>,
    /// The folders that directly hold a named image.
    folders: HashSet<String>,
}

impl Names {
    pub fn new<'a>(paths: impl Iterator<Item = &'a str>) -> Names {
        let mut names = Names::default();
        for (position, path) in paths.map(composed).enumerate() {
            let (parts, extension) = parts(&path);
            names.folders.extend(parts.get(1).map(|&folder| folder.into()));
            let mut ending = 0;
            for (len, &part) in (1..).zip(&parts) {
                let unused = names.endings.len() + 1;
                ending = *names.endings.entry((ending, part.into())).or_insert(unused);
                for extension in [None, Some(extension.clone())] {
                    names.positions.entry((ending, len == parts.len(), extension)).or_default().push(position);
                }
            }
        }
        names
    }

    pub fn closest(&self, path: &str) -> Closest<'_> {
        let path = composed(path);
        let (parts, extension) = parts(&path);
        let longer = |ending: &mut usize, &part: &&str| {
            *ending = *self.endings.get(&(*ending, part.into()))?;
            Some(*ending)
        };
        let Some((folders, ending)) = parts.iter().scan(0, longer).enumerate().last() else {
            return Closest::default();
        };
        // Where the file knows both left/ and right/, the camera of left/1.png is not that of right/1.png.
        let needs_whole = folders == 0 && parts.get(1).is_some_and(|&folder| self.folders.contains(folder));
        let fits = [true, false].into_iter().filter(|&whole| whole || !needs_whole);
        let mut keys = fits.flat_map(|whole| [(ending, whole, Some(extension.clone())), (ending, whole, None)]);
        Closest { positions: keys.find_map(|key| self.positions.get(&key)).map_or(&[], Vec::as_slice), folders }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_common_ending_wins() {
        let names = ["./train/r_0", "./test/r_0", "images\\a.JPG", "images/a.png", "test/v.001", "b.jpg", "test/b.jpg"];
        let names = Names::new(names.into_iter());
        for (path, expected) in [
            ("/scene/test/r_0.png", &[1][..]),
            ("/scene/renders/r_0.png", &[0, 1]),
            ("/scene/images_4/a.jpg", &[2]),
            ("/scene/images/a.png", &[3]),
            ("/scene/renders/a.JPG.png", &[2]),
            ("/scene/renders/v.001.png", &[4]),
            ("/scene/renders/b.png", &[5]),
            ("/scene/test/b.png", &[6]),
            ("/scene/train/v.001.png", &[]),
            ("/scene/v.002.png", &[]),
        ] {
            assert_eq!(names.closest(path).positions, expected, "{path}");
        }
        assert_eq!(Names::new(["caf\u{e9}.jpg"].into_iter()).closest("/cafe\u{301}.png").positions, [0]);
    }

    #[test]
    fn the_nearest_folder_tells_the_split() {
        for (path, expected) in [
            ("./Train/r_0", Some("train")),
            ("/train/test/ours_30000/renders/0.png", Some("test")),
            ("/scene/renders_validation/0.png", Some("val")),
            ("/test/my_test/scene/renders/test.png", None),
        ] {
            assert_eq!(split_of(path), expected, "{path}");
        }
    }
}
