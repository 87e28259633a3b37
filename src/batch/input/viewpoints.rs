//! Groups queries into viewpoints.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::batch::job::{Grouping, Job};
use crate::batch::spelling::{path_of, spelled};
use crate::batch::task::Task;
use crate::error::Result;
use crate::io::paths::bare;
use crate::io::{Cameras, View};

/// A folder with more images than this is taken for a sequence of views.
const MAX_CANDIDATES: usize = 32;

/// The folder of a task's query: by its path below the folder that was searched, or by its own name.
fn folder_name(task: &Task) -> Option<String> {
    let below = task.relative.parent().filter(|folder| !folder.as_os_str().is_empty());
    below.or(task.query.parent()).map(|folder| spelled(folder.components().collect::<PathBuf>()))
}

/// The camera of an image. That of its viewpoint comes first: `03/00.png` is a candidate for view 03.
pub fn view_of<'a>(cameras: &'a Cameras, image: &Path, viewpoint: Option<&str>) -> Result<&'a View> {
    viewpoint.and_then(|name| cameras.find(path_of(name)).ok()).map_or_else(|| cameras.find(image), Ok)
}

/// Settles each task's viewpoint.
pub fn assign(tasks: &mut [Task], job: &Job, cameras: Option<&Cameras>) {
    let several_roots = job.queries.iter().filter(|path| path.is_dir()).nth(1).is_some();
    let sizes = |name: &dyn Fn(&Task) -> Option<String>| {
        let mut sizes = HashMap::<_, usize>::new();
        tasks.iter().filter_map(name).for_each(|name| *sizes.entry(name).or_default() += 1);
        sizes
    };
    let candidates_folder = |task: &Task| {
        let nested = task.relative.parent().is_some_and(|folder| folder != Path::new(""));
        folder_name(task).filter(|_| task.searched && (nested || several_roots))
    };
    let own_view = |task: &Task| Some(cameras?.find(&task.query).ok()?.name().to_owned());
    let (in_folder, at_view) = (sizes(&candidates_folder), sizes(&own_view));
    let automatic = |task: &Task| match (candidates_folder(task), own_view(task)) {
        (Some(folder), _) if cameras.is_some_and(|cameras| cameras.find(path_of(&folder)).is_ok()) => Some(folder),
        (_, Some(view)) => (at_view[&view] > 1).then_some(view),
        (folder, None) => folder.filter(|folder| in_folder[folder] <= MAX_CANDIDATES),
    };
    for task in tasks {
        task.viewpoint = match job.viewpoints {
            Grouping::None => None,
            Grouping::Methods => {
                Some(spelled(bare(&task.relative.with_extension("")))).filter(|_| task.fault.is_none())
            }
            Grouping::Folders => folder_name(task),
            Grouping::Auto => task.viewpoint.take().or_else(|| automatic(task)),
        };
    }
}
