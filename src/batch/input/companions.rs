//! Finds the file that goes with a query, such as its partial map.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::folders;
use crate::batch::spelling::path_of;
use crate::batch::task::Task;
use crate::error::{Error, ErrorKind, OrKind, Result};
use crate::io::paths::{bare, composed_path};

/// What tools add to the name of an image, or of a file that goes with it, to tell its role.
const ROLES: [&str; 8] = ["depth", "mask", "frame", "rgb", "color", "image", "geometric", "photometric"];

type Index = HashMap<PathBuf, Vec<PathBuf>>;

/// One file for all queries, or a folder whose files are named as the queries are.
pub struct Companions {
    path: PathBuf,
    usual_extension: &'static str,
    /// A folder's files, by their path below it without the extension, and by the [`core`] of that.
    indices: Option<[Index; 2]>,
    /// Why part of the folder could not be searched.
    fault: Option<Error>,
}

/// What an image's name shares with those of its other files: `0007` of `frame_0007.jpg`, `depth0007.png`,
/// `frame_0007_mask.png` and `0007.jpg.geometric`.
fn core(name: &Path) -> PathBuf {
    let name = bare(name);
    let Some(file) = name.file_name().and_then(|file| file.to_str()) else { return name };
    let without = |role: &&str| {
        let after = file.strip_prefix(role).map(|rest| (rest, rest.chars().next()));
        let rests = after.into_iter().chain(file.strip_suffix(role).map(|rest| (rest, rest.chars().last())));
        let mut rests = rests.filter(|(_, next)| next.is_some_and(|next| !next.is_alphabetic()));
        rests.find_map(|(rest, _)| Some(rest.trim_matches(['_', '-', '.'])).filter(|rest| !rest.is_empty()))
    };
    ROLES.iter().find_map(without).map_or(name.clone(), |shorter| core(&name.with_file_name(shorter)))
}

/// The endings of `path`, the longest first, down to `least` parts.
fn endings(path: &Path, least: usize) -> impl Iterator<Item = PathBuf> {
    (0..=path.iter().count().saturating_sub(least)).map(|skipped| path.iter().skip(skipped).collect())
}

impl Companions {
    pub fn new(path: &Path) -> Result<Companions> {
        Companions::with_extensions(path, &folders::EXTENSIONS)
    }

    pub fn with_extensions(path: &Path, extensions: &[&'static str]) -> Result<Companions> {
        let usual_extension = extensions[0];
        if !path.metadata().or_kind_at(ErrorKind::Input, path)?.is_dir() {
            return Ok(Companions { path: path.into(), usual_extension, indices: None, fault: None });
        }
        let [mut by_name, mut by_core] = [Index::new(), Index::new()];
        let found = folders::some_files(path, extensions, &[])?;
        for file in found.files {
            let name = composed_path(&file.strip_prefix(path).unwrap_or(&file).with_extension(""));
            // COLMAP writes both, and the geometric one is filtered.
            let is_second_best = name.extension().is_some_and(|kind| kind == "photometric")
                && file.with_extension("").with_extension("geometric.bin").exists();
            if !is_second_best {
                by_core.entry(core(&name)).or_default().push(file.clone());
            }
            by_name.entry(name).or_default().push(file);
        }
        Ok(Companions {
            path: path.into(),
            usual_extension,
            indices: Some([by_name, by_core]),
            fault: found.first_fault,
        })
    }

    /// The files for the first of `names` that has any. A name is an image's path, and one that is shared but for its
    /// extension beats one that has only its core in common.
    fn named(&self, names: impl Iterator<Item = PathBuf>) -> Option<&[PathBuf]> {
        let [by_name, by_core] = self.indices.as_ref()?;
        let files = |name: PathBuf| by_name.get(&bare(&name)).or(by_name.get(&name)).or(by_core.get(&core(&name)));
        names.map(|name| composed_path(&name)).find_map(files).map(Vec::as_slice)
    }

    /// For a file that belongs to a view, such as its depth: a candidate with none of its own takes its viewpoint's.
    pub fn of_view(&self, task: &Task) -> Result<&Path> {
        let viewpoint = task.viewpoint.as_deref().map(path_of);
        self.of(task).or_else(|error| match self.named(viewpoint.iter().flat_map(|path| endings(path, 1))) {
            Some([file]) => Ok(file),
            _ => Err(error),
        })
    }

    /// For an image that is no query: the file that shares most of the end of its path.
    pub fn of_image(&self, image: &Path) -> Option<&Path> {
        match (&self.indices, self.named(endings(image, 1))) {
            (None, _) => Some(&self.path),
            (_, Some([file])) => Some(file),
            _ => None,
        }
    }

    pub fn of(&self, task: &Task) -> Result<&Path> {
        let Some([by_name, _]) = &self.indices else { return Ok(&self.path) };
        let parts = task.relative.iter().count();
        // A pairs file lists renders/a.png, where the folder holds a.png.
        let shortened = endings(&task.relative, parts.saturating_sub(task.shared_folders).max(1));
        // The queries are one camera's of a rig, where the folder holds left/a.png and right/a.png.
        let absolute = std::path::absolute(&task.query).unwrap_or_default();
        let lengthened = endings(&absolute, parts + 1);
        // The output name comes first, since it tells a.jpg from a.png.
        let own = [&task.output, &task.relative.with_extension("")]
            .into_iter()
            .find_map(|name| by_name.get(&composed_path(name)));
        let cause = match own.map(Vec::as_slice).or_else(|| self.named(lengthened.chain(shortened))) {
            Some([file]) => return Ok(file),
            Some([first, second, ..]) => format!("both {} and {} could go with it", first.display(), second.display()),
            _ => {
                let expected = self.path.join(task.relative.with_extension(self.usual_extension));
                match &self.fault {
                    Some(fault) => format!("{} was not found; {fault}", expected.display()),
                    None => format!("there is no {} to go with it", expected.display()),
                }
            }
        };
        Err(Error::at(ErrorKind::Input, &task.query, cause))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_found_as_other_tools_name_them() {
        for (query, files) in [
            ("a.jpg", &["a.jpg.png", "b.jpg.png"][..]),
            ("a.png", &["a.JPG.png"]),
            ("a.jpg.png", &["a.npy"]),
            ("a.jpg.png", &["a.jpg"]),
            ("a.jpg", &["a.png", "a_mask.png"]),
            ("a.jpg", &["a_mask.png"]),
            ("caf\u{e9}.jpg", &["cafe\u{301}.png"]),
            ("frame_07.jpg", &["depth_07.png", "depth_08.png"]),
            ("frame_07.jpg", &["frame_07_mask.png", "frame_08_mask.png"]),
            ("frame_07.png", &["frame_07.jpg.geometric.bin"]),
            ("frame-07.color.png", &["frame-07.depth.png"]),
            ("frame07.jpg", &["depth07.png"]),
            ("left/a.jpg", &["left/a.jpg.png", "a.jpg.png"]),
            ("a.png", &["a.jpg.geometric.bin", "a.jpg.photometric.bin"]),
            ("renders/right/a.png", &["right/a.jpg.png", "left/a.jpg.png"]),
        ] {
            let folder = tempfile::tempdir().unwrap();
            files.iter().for_each(|file| crate::files::write_whole(folder.path().join(file), |_| Ok(())).unwrap());
            let companions = Companions::with_extensions(folder.path(), &["png", "jpg", "npy", "bin"]).unwrap();
            assert_eq!(companions.of(&Task::of_file(Path::new(query))).unwrap(), folder.path().join(files[0]));
            assert_eq!(companions.of_image(Path::new(query)).unwrap(), folder.path().join(files[0]));
            assert!(companions.of(&Task::of_file(Path::new("middle/c.png"))).is_err());
        }
    }
}
