//! Groups queries into viewpoints, and ranks the candidates of each.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use priqa::io::{Cameras, View};

use super::jobs::Job;
use super::rows::{Row, Status};
use super::spelling::{path_of, spelled};

/// A folder with more images than this is taken for a sequence of views.
const MAX_CANDIDATES: usize = 32;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Grouping {
    /// A pairs file's viewpoint column; else images that share a camera; else each subfolder of up to 32 images
    Auto,
    /// The images of each folder
    Folders,
    /// Every image is a view of its own
    None,
}

/// The folder of a job's query: by its path below the folder that was searched, or by its own name.
fn folder_name(job: &Job) -> Option<String> {
    let below = job.relative.parent().filter(|folder| !folder.as_os_str().is_empty());
    below.or(job.query.parent()).map(|folder| spelled(folder.components().collect::<PathBuf>()))
}

/// The camera of an image. That of its viewpoint comes first: `03/00.png` is a candidate for view 03.
pub fn view_of<'a>(cameras: &'a Cameras, image: &Path, viewpoint: Option<&str>) -> priqa::Result<&'a View> {
    viewpoint.and_then(|name| cameras.find(path_of(name)).ok()).map_or_else(|| cameras.find(image), Ok)
}

/// Settles each job's viewpoint. `several_roots` tells that several folders were searched.
pub fn assign(jobs: &mut [Job], grouping: Grouping, several_roots: bool, cameras: Option<&Cameras>) {
    let sizes = |name: &dyn Fn(&Job) -> Option<String>| {
        let mut sizes = HashMap::<_, usize>::new();
        jobs.iter().filter_map(name).for_each(|name| *sizes.entry(name).or_default() += 1);
        sizes
    };
    let candidates_folder = |job: &Job| {
        let nested = job.relative.parent().is_some_and(|folder| folder != Path::new(""));
        folder_name(job).filter(|_| job.searched && (nested || several_roots))
    };
    let own_view = |job: &Job| Some(cameras?.find(&job.query).ok()?.name().to_owned());
    let (in_folder, at_view) = (sizes(&candidates_folder), sizes(&own_view));
    let automatic = |job: &Job| match (candidates_folder(job), own_view(job)) {
        (Some(folder), _) if cameras.is_some_and(|cameras| cameras.find(path_of(&folder)).is_ok()) => Some(folder),
        (_, Some(view)) => (at_view[&view] > 1).then_some(view),
        (folder, None) => folder.filter(|folder| in_folder[folder] <= MAX_CANDIDATES),
    };
    for job in jobs {
        job.viewpoint = match grouping {
            Grouping::None => None,
            Grouping::Folders => folder_name(job),
            Grouping::Auto => job.viewpoint.take().or_else(|| automatic(job)),
        };
    }
}

/// Holds rows back until their viewpoint is complete, and releases them ranked, in the order they came.
#[derive(Default)]
pub struct Ranker {
    /// For each viewpoint, the rows still to come, and the places of those that came.
    open: HashMap<String, (usize, Vec<usize>)>,
    held: VecDeque<Row>,
    released: usize,
}

impl Ranker {
    /// `viewpoints` has an entry for each candidate to come. Rows of other viewpoints pass unranked.
    pub fn new<'a>(viewpoints: impl Iterator<Item = &'a String>) -> Ranker {
        let mut ranker = Ranker::default();
        viewpoints.for_each(|name| ranker.open.entry(name.clone()).or_default().0 += 1);
        ranker
    }

    /// Takes the next row, and returns those that are now final.
    pub fn push(&mut self, row: Row) -> Vec<Row> {
        let (place, name) = (self.released + self.held.len(), row.viewpoint.clone());
        self.held.push_back(Row { rank: None, best: None, ..row });
        if let Some(name) = name
            && let Some((to_come, places)) = self.open.get_mut(&name)
        {
            places.push(place);
            *to_come -= 1;
            if *to_come == 0 {
                let places = self.open.remove(&name).unwrap_or_default().1;
                self.rank(places.iter().map(|place| place - self.released).collect());
            }
        }
        let waits = |row: &Row| row.viewpoint.as_ref().is_some_and(|name| self.open.contains_key(name));
        let done = self.held.iter().position(waits).unwrap_or(self.held.len());
        self.released += done;
        self.held.drain(..done).collect()
    }

    fn rank(&mut self, mut places: Vec<usize>) {
        let merit = |row: &Row| (row.is_usable(), row.status == Status::Ok, row.score);
        // The sort is stable, so the first of equals wins. Scores are never NaN.
        places.sort_by(|&a, &b| {
            merit(&self.held[b]).partial_cmp(&merit(&self.held[a])).unwrap_or(std::cmp::Ordering::Equal)
        });
        for (rank, place) in (1..).zip(places) {
            let row = &mut self.held[place];
            row.rank = (row.status != Status::Error).then_some(rank);
            row.best = Some(rank == 1 && row.is_usable());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_usable_candidate_wins_and_order_is_kept() {
        let row = |viewpoint: &str, status, score, near_copy| Row {
            viewpoint: Some(viewpoint.into()),
            status,
            score,
            near_copy: Some(near_copy),
            ..Row::default()
        };
        let rows = [
            row("a", Status::Ok, Some(1.0), true),
            row("b", Status::NoOverlap, Some(0.9), false),
            row("a", Status::Error, None, false),
            row("a", Status::Ok, Some(0.5), false),
            row("a", Status::Ok, Some(0.6), false),
            row("c", Status::Ok, Some(0.1), false),
        ];
        let mut ranker = Ranker::new(rows.iter().filter_map(|row| row.viewpoint.as_ref()));
        let released = rows.map(|row| ranker.push(row));
        assert_eq!(released.each_ref().map(Vec::len), [0, 0, 0, 0, 5, 1]);
        let ranks: Vec<_> = released.iter().flatten().map(|row| (row.rank.unwrap_or(0), row.best.unwrap())).collect();
        assert_eq!(ranks, [(3, false), (1, false), (0, false), (2, false), (1, true), (1, true)]);
    }
}
