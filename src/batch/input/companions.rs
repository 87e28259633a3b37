//! Finds the file that goes with a query, such as its partial map.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::folders;
use crate::batch::spelling::path_of;
use crate::batch::task::Task;
use crate::error::{Error, ErrorKind, OrKind, Result};

/// One file for all queries, or a folder whose files are named as the queries are.
pub struct Companions {
    path: PathBuf,
    usual_extension: &'static str,
    /// A folder's files, by their path below it without the extension.
    by_name: Option<HashMap<PathBuf, Vec<PathBuf>>>,
}

impl Companions {
    pub fn new(path: &Path) -> Result<Companions> {
        Companions::with_extensions(path, &folders::EXTENSIONS)
    }

    pub fn with_extensions(path: &Path, extensions: &[&'static str]) -> Result<Companions> {
        let usual_extension = extensions[0];
        if !path.metadata().or_kind_at(ErrorKind::Input, path)?.is_dir() {
            return Ok(Companions { path: path.into(), usual_extension, by_name: None });
        }
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for file in folders::some_files(path, extensions, &[])? {
            by_name.entry(file.strip_prefix(path).unwrap_or(&file).with_extension("")).or_default().push(file);
        }
        Ok(Companions { path: path.into(), usual_extension, by_name: Some(by_name) })
    }

    /// For a file that belongs to a view, such as its depth: a candidate with none of its own takes its viewpoint's.
    pub fn of_view(&self, task: &Task) -> Result<&Path> {
        let viewpoint = task.viewpoint.as_deref().map(path_of);
        let names = viewpoint.iter().flat_map(|path| [Some(path.as_os_str()), path.file_name(), path.file_stem()]);
        self.of(task).or_else(|error| names.flatten().find_map(|name| self.named(name.as_ref())).ok_or(error))
    }

    /// The one file of a folder that has this name, without its extension.
    fn named(&self, name: &Path) -> Option<&Path> {
        self.by_name.as_ref()?.get(name).filter(|files| files.len() == 1).map(|files| files[0].as_path())
    }

    pub fn of(&self, task: &Task) -> Result<&Path> {
        let Some(by_name) = &self.by_name else { return Ok(&self.path) };
        let name = task.relative.with_extension("");
        // A pairs file lists renders/a.png, where the folder holds a.png.
        let shortened = || {
            (1..=task.shared_folders).find_map(|skipped| by_name.get(&PathBuf::from_iter(name.iter().skip(skipped))))
        };
        // The output name comes first, since it tells a.jpg from a.png.
        let cause = match by_name.get(&task.output).or(by_name.get(&name)).or_else(shortened).map(Vec::as_slice) {
            Some([file]) => return Ok(file),
            Some([first, second, ..]) => format!("both {} and {} could go with it", first.display(), second.display()),
            _ => {
                let expected = self.path.join(name).with_added_extension(self.usual_extension);
                format!("there is no {} to go with it", expected.display())
            }
        };
        Err(Error::at(ErrorKind::Input, &task.query, cause))
    }
}
