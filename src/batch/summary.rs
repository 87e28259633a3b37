//! Counts what a run did.

use std::collections::HashSet;
use std::fmt;

use super::comparison::{self, Method};
use super::job::Products;
use super::row::{Fault, Row, RowStatus};

/// The counts of a run. It displays as one line for a person, with the mean and the lowest score.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The final rows.
    pub rows: usize,
    /// The rows of [`RowStatus::Ok`].
    pub ok: usize,
    /// The rows of [`RowStatus::NoOverlap`].
    pub(crate) no_overlap: usize,
    /// The rows of [`RowStatus::Error`].
    pub errors: usize,
    /// The rows that are near copies of a reference.
    pub(crate) near_copies: usize,
    /// The rows whose pose is wrong.
    pub(crate) wrong_poses: usize,
    /// The rows that are too small to judge.
    pub(crate) thumbnails: usize,
    /// With [`Grouping::Methods`](super::Grouping::Methods), how each folder did, in the order of the job's queries.
    pub methods: Vec<Method>,
    /// With [`Products::fail_below`](super::Products::fail_below), the rows that have a lower merit or cannot be judged.
    pub below_gate: usize,
    /// The rows that an earlier run had finished.
    pub reused: usize,
    /// The references and the views of the data set that were [left out](super::Event::LeftOut).
    pub left_out: usize,
    /// The shards that a merge joined; otherwise 0.
    pub shards: usize,
    /// Whether the callback stopped the run. The counts then cover only what it was told.
    pub stopped: bool,
    /// In a check, the frames that are kept, and how many have each fault.
    checked: Option<(usize, [usize; Fault::ALL.len()])>,
    gate: Option<f64>,
    allow_copies: bool,
    sum: f64,
    worst: Option<(f64, String)>,
    least_faithful: Option<(f64, String)>,
    viewpoints: HashSet<String>,
    winners: usize,
}

pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

impl Summary {
    pub(super) fn new(products: &Products) -> Summary {
        Summary { gate: products.fail_below, allow_copies: products.allow_copies, ..Summary::default() }
    }

    /// One sentence. For a comparison, it names the best method and says whether its lead is real. For a check, it
    /// counts the kept frames and the faults.
    pub fn verdict(&self) -> Option<String> {
        let Some((kept, faults)) = self.checked else { return comparison::verdict(&self.methods) };
        let counts = Fault::ALL.iter().map(|fault| fault.name()).zip(faults).chain([("unreadable", self.errors)]);
        let counts =
            Vec::from_iter(counts.filter(|(_, count)| *count > 0).map(|(name, count)| format!("{count} {name}")));
        let faults =
            if counts.is_empty() { "None has a fault".into() } else { format!("Faults: {}", counts.join(", ")) };
        Some(format!("Keep {kept} of {}. {faults}.", counted(self.rows, "frame", "frames")))
    }

    /// For a comparison: the later methods that are clearly worse than the first.
    pub fn worse_methods(&self) -> impl Iterator<Item = &Method> {
        self.methods.iter().filter(|method| method.is_worse_than(&self.methods[0]))
    }

    pub(super) fn add(&mut self, row: &Row) {
        self.rows += 1;
        match row.status {
            RowStatus::Ok => self.ok += 1,
            RowStatus::NoOverlap => self.no_overlap += 1,
            RowStatus::Error => self.errors += 1,
        }
        if let Some(own) = &row.faults {
            let (kept, faults) = self.checked.get_or_insert_default();
            *kept += usize::from(row.keep == Some(true));
            own.iter().for_each(|&fault| faults[fault as usize] += 1);
        }
        let score = row.score.filter(|_| row.status == RowStatus::Ok);
        let fails = |gate: f64| row.status != RowStatus::Error && !row.reaches(gate, self.allow_copies);
        self.below_gate += usize::from(self.gate.is_some_and(fails));
        self.near_copies += usize::from(row.near_copy == Some(true));
        self.wrong_poses += usize::from(row.wrong_pose == Some(true));
        self.thumbnails += usize::from(row.thumbnail == Some(true));
        self.winners += usize::from(row.best == Some(true));
        self.viewpoints.extend(row.best.and(row.viewpoint.clone()));
        if let Some(score) = score {
            self.sum += score;
            for (lowest, own) in [(&mut self.worst, Some(score)), (&mut self.least_faithful, row.fidelity)] {
                if let Some(own) = own.filter(|own| lowest.as_ref().is_none_or(|(known, _)| own < known)) {
                    *lowest = Some((own, row.query.clone()));
                }
            }
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ok", self.ok)?;
        for (count, one, many) in [
            (self.no_overlap, "without overlap", "without overlap"),
            (self.errors, "failed", "failed"),
            (self.near_copies, "near copy of a reference", "near copies of a reference"),
            (self.wrong_poses, "with a wrong pose", "with a wrong pose"),
            (self.thumbnails, "too small to judge", "too small to judge"),
            (self.below_gate, "did not pass the gate", "did not pass the gate"),
        ] {
            if count > 0 {
                write!(f, ", {}", counted(count, one, many))?;
            }
        }
        if let Some((score, query)) = &self.worst {
            write!(f, "; mean score {:.3}, lowest {score:.3} ({query})", self.sum / self.ok as f64)?;
        }
        if let Some((fidelity, query)) = &self.least_faithful {
            write!(f, "; lowest fidelity {fidelity:.3} ({query})")?;
        }
        if !self.viewpoints.is_empty() {
            let viewpoints = counted(self.viewpoints.len(), "viewpoint", "viewpoints");
            write!(f, "; a best candidate for {} of {viewpoints}", self.winners)?;
        }
        Ok(())
    }
}
