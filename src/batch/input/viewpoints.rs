//! Groups queries into viewpoints. They become rivals only on evidence: the user's word, a camera, or their pixels.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::batch::job::{Grouping, Job};
use crate::batch::spelling::{path_of, spelled};
use crate::batch::task::Task;
use crate::error::Result;
use crate::io::paths::{bare, composed, composed_path};
use crate::io::{Cameras, Image, View};
use crate::stages::likeness::Sketch;

/// A folder with more images than this is taken for a sequence of views, and its pixels are not looked at.
const MAX_CANDIDATES: usize = 32;

/// The folder of a task's query: by its path below the folder that was searched, or by its own name.
fn folder_name(task: &Task) -> Option<String> {
    let below = task.relative.parent().filter(|folder| !folder.as_os_str().is_empty());
    below.or(task.query.parent()).map(|folder| composed(&spelled(folder.components().collect::<PathBuf>())))
}

/// The camera that the folder of `image` is named as, unless the cameras know the image itself in that folder.
fn view_of_folder<'a>(cameras: &'a Cameras, image: &Path) -> Option<&'a View> {
    cameras.find(image.parent().filter(|_| cameras.shared_folders(image) == 0)?).ok()
}

/// The camera of a query. That of its viewpoint comes first: `03/00.png` is a candidate for view 03.
pub fn view_of<'a>(cameras: &'a Cameras, image: &Path, viewpoint: Option<&str>) -> Result<&'a View> {
    // Where the viewpoint is named after the image or its folder, the whole path tells more.
    let path = bare(&composed_path(image));
    let of_viewpoint = match viewpoint.map(path_of) {
        Some(name) if path.ends_with(bare(&name)) => None,
        Some(name) if path.with_file_name("").ends_with(&name) => view_of_folder(cameras, image),
        Some(name) => cameras.find(name).ok(),
        None => None,
    };
    of_viewpoint.map_or_else(|| cameras.find(image), Ok)
}

/// The positions of the tasks that have each key, in the order in which the keys first come.
fn groups(keys: impl Iterator<Item = Option<String>>) -> Vec<(String, Vec<usize>)> {
    let mut groups = HashMap::<String, Vec<usize>>::new();
    for (position, key) in keys.enumerate() {
        if let Some(key) = key {
            groups.entry(key).or_default().push(position);
        }
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, members)| members[0]);
    groups
}

/// Queries that share a camera are rivals. So that its cameras are found again, a viewpoint keeps its folder's name.
fn by_cameras(tasks: &mut [Task], folders: &[Option<String>], cameras: &Cameras) {
    let named_folder = |at: usize| folders[at].as_ref().zip(view_of_folder(cameras, &tasks[at].query));
    let camera = |at: usize| named_folder(at).map(|(_, view)| view).or_else(|| cameras.find(&tasks[at].query).ok());
    let keys = (0..tasks.len()).map(|at| Some(camera(at).filter(|_| tasks[at].viewpoint.is_none())?.name().into()));
    let viewpoint = |(camera, members): (String, Vec<usize>)| {
        let folder = members.iter().find_map(|&at| Some(named_folder(at)?.0.clone()));
        (folder.or((members.len() > 1).then(|| composed(&camera))), members)
    };
    for (name, members) in Vec::from_iter(groups(keys).into_iter().map(viewpoint)) {
        members.into_iter().for_each(|at| tasks[at].viewpoint = name.clone());
    }
}

/// The sets of `members` that show one view. An image joins the first set whose first image it matches, so a slow
/// pan does not chain into one. One that cannot be read gets an error row, and is no evidence against the first set.
fn alike(tasks: &[Task], members: Vec<usize>) -> Vec<Vec<usize>> {
    let (mut sets, mut unread) = (Vec::<(Sketch, Vec<usize>)>::new(), vec![]);
    for at in members {
        let Ok(sketch) = Image::open(&tasks[at].query).map(|image| Sketch::new(image.frame(), None)) else {
            unread.push(at);
            continue;
        };
        match sets.iter_mut().find(|(first, _)| first.is_same_view(&sketch)) {
            Some((_, set)) => set.push(at),
            None => sets.push((sketch, vec![at])),
        }
    }
    let mut sets = Vec::from_iter(sets.into_iter().map(|(_, set)| set));
    if let Some(first) = sets.first_mut() {
        first.extend(unread);
    }
    sets
}

/// Without cameras, the images of a small folder are rivals if they show one view.
fn by_pixels(tasks: &mut [Task], folders: &[Option<String>]) {
    for (folder, members) in groups(folders.iter().cloned()) {
        let sets = match members.len() {
            1 => vec![members],
            2..=MAX_CANDIDATES => alike(tasks, members).into_iter().filter(|set| set.len() > 1).collect(),
            _ => vec![],
        };
        for (number, set) in (1..).zip(sets) {
            let name = if number == 1 { folder.clone() } else { format!("{folder} ({number})") };
            set.into_iter().for_each(|at| tasks[at].viewpoint = Some(name.clone()));
        }
    }
}

/// A smaller image hides its faults, so rivals are judged at one size.
fn note_rival_sides(tasks: &mut [Task]) {
    let longer_side = |task: &Task| match &task.frame {
        Some(frame) => frame.size.into_iter().max(),
        None => Image::longer_side_of(&task.query),
    };
    for (_, members) in groups(tasks.iter().map(|task| task.viewpoint.clone())) {
        let sides = Vec::from_iter(members.iter().filter_map(|&at| longer_side(&tasks[at])));
        let range = sides.iter().min().zip(sides.iter().max()).map(|(&least, &most)| [least, most]);
        members.into_iter().for_each(|at| tasks[at].rival_sides = range.filter(|[least, most]| least < most));
    }
}

/// Settles each task's viewpoint, and the sizes of its rivals.
pub fn assign(tasks: &mut [Task], job: &Job, cameras: Option<&Cameras>) {
    for task in tasks.iter_mut() {
        task.viewpoint = match job.viewpoints {
            Grouping::None => None,
            Grouping::Methods if task.fault.is_some() => None,
            Grouping::Methods => Some(composed(&spelled(bare(&task.relative.with_extension(""))))),
            Grouping::Folders => folder_name(task),
            Grouping::Auto => task.viewpoint.as_deref().map(composed),
        };
    }
    if job.viewpoints == Grouping::Auto {
        let several_roots = job.queries.iter().filter(|path| path.is_dir()).nth(1).is_some();
        let subfolder = |task: &Task| {
            let is_nested = task.relative.parent().is_some_and(|folder| folder != Path::new(""));
            folder_name(task).filter(|_| task.searched && (is_nested || several_roots))
        };
        let folders = Vec::from_iter(tasks.iter().map(subfolder));
        match cameras {
            Some(cameras) => by_cameras(tasks, &folders, cameras),
            None => by_pixels(tasks, &folders),
        }
    }
    note_rival_sides(tasks);
}
