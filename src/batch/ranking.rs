//! Ranks the candidates of each viewpoint.

use std::collections::{HashMap, VecDeque};

use super::row::{Row, RowStatus};
use crate::io::paths::composed;
use crate::stages::flow::working_image::WORKING_SIDE;

/// Candidates whose merits differ by less than this are in the right order little more often than by chance.
const TIE: f64 = 0.02;
/// The pose check must allow for inexact cameras, but the rival that fits them best shows how exact they are. A drift
/// of over this many times its own, and of over this many pixels, costs `(drift / that bound)^POSE_WEIGHT` of the merit.
const DRIFT_FACTOR: f64 = 2.0;
const LEAST_DRIFT: f64 = 0.5;
const POSE_WEIGHT: f64 = 0.2;
/// Shrinking hides faults, so a candidate that was judged below this share of a rival's size ranks behind it.
const SMALLER: f64 = 0.75;

fn longer_side(row: &Row) -> Option<f64> {
    row.size.map(|[width, height]| width.max(height) as f64)
}

fn judged_side(row: &Row) -> Option<f64> {
    row.judged_side.map(|side| side as f64).or(longer_side(row).map(|side| side.min(WORKING_SIDE as f64)))
}

/// The pose error, in pixels at the size at which the row was judged.
fn drift(row: &Row) -> Option<f64> {
    Some(
        row.epipolar_error.or(row.pose_error)?
            * judged_side(row).zip(longer_side(row)).map_or(1.0, |(judged, own)| judged / own.max(1.0)),
    )
}

/// Sets `rank`, `best` and `tie` in the rows that have a `viewpoint`, as a run does. The order of the rows stays.
pub fn rank(rows: &mut [Row]) {
    rank_with(rows, false)
}

pub fn rank_with(rows: &mut [Row], allow_copies: bool) {
    let mut ranker = Ranker::new(rows.iter().filter_map(|row| row.viewpoint.as_ref()), allow_copies);
    let ranked: Vec<_> = rows.iter_mut().flat_map(|row| ranker.push(std::mem::take(row))).collect();
    rows.iter_mut().zip(ranked).for_each(|(row, ranked)| *row = ranked);
}

/// Holds rows back until their viewpoint is complete, and releases them ranked, in the order they came.
#[derive(Default)]
pub struct Ranker {
    /// For each viewpoint, how many rows are still to come, and the positions of those that came.
    open: HashMap<String, (usize, Vec<usize>)>,
    held: VecDeque<Row>,
    released: usize,
    allow_copies: bool,
}

impl Ranker {
    /// `viewpoints` has an entry for each candidate to come. Rows of other viewpoints pass unranked.
    pub fn new<'a>(viewpoints: impl Iterator<Item = &'a String>, allow_copies: bool) -> Ranker {
        let mut ranker = Ranker { allow_copies, ..Ranker::default() };
        viewpoints.for_each(|name| ranker.open.entry(composed(name)).or_default().0 += 1);
        ranker
    }

    /// Takes the next row, and returns those that are now final.
    pub fn push(&mut self, row: Row) -> Vec<Row> {
        let (place, name) = (self.released + self.held.len(), row.viewpoint.as_deref().map(composed));
        self.held.push_back(Row { rank: None, best: None, tie: None, ..row });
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
        let waits = |row: &Row| row.viewpoint.as_ref().is_some_and(|name| self.open.contains_key(&composed(name)));
        let done = self.held.iter().position(waits).unwrap_or(self.held.len());
        self.released += done;
        self.held.drain(..done).collect()
    }

    fn rank(&mut self, places: Vec<usize>) {
        let can_win = |row: &Row| row.defect(self.allow_copies).is_none();
        let contenders = places.iter().map(|&place| &self.held[place]).filter(|row| can_win(row));
        // A pose that could not be checked must not beat those that could.
        let worst_drift = contenders.clone().filter_map(drift).fold(0.0, f64::max);
        let least_drift = contenders.clone().filter_map(drift).fold(worst_drift, f64::min);
        let harmless_drift = (DRIFT_FACTOR * least_drift).max(LEAST_DRIFT);
        let largest = contenders.filter_map(judged_side).fold(0.0, f64::max);
        let standing = |&place: &usize| {
            let row = &self.held[place];
            let is_full_size = judged_side(row).is_none_or(|side| side >= SMALLER * largest);
            let pose = (drift(row).unwrap_or(worst_drift) / harmless_drift).max(1.0).powf(-POSE_WEIGHT);
            let class = (can_win(row), row.status == RowStatus::Ok, is_full_size);
            ((class, row.merit().map(|merit| merit * pose)), place)
        };
        let mut standings = Vec::from_iter(places.iter().map(standing));
        // The sort is stable, so the first of equals wins.
        standings.sort_by(|(a, _), (b, _)| b.partial_cmp(a).unwrap_or(std::cmp::Ordering::Equal));
        let ((first_class, first_merit), _) = standings[0];
        let has_winner = first_class.0;
        let is_close = |((class, merit), _): &&((_, Option<f64>), _)| {
            has_winner && *class == first_class && first_merit.zip(*merit).is_some_and(|(best, own)| best - own < TIE)
        };
        let close = standings.iter().take_while(is_close).count();
        for (rank, (_, place)) in (1..).zip(standings) {
            let row = &mut self.held[place];
            row.rank = (row.status != RowStatus::Error).then_some(rank);
            row.best = Some(rank == 1 && has_winner);
            row.tie = Some(close > 1 && rank <= close);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_measures_decide() {
        let row = |(score, fidelity)| Row {
            viewpoint: Some("a".into()),
            status: RowStatus::Ok,
            score: Some(score),
            fidelity: Some(fidelity),
            ..Row::default()
        };
        let mut rows = [(0.9, 0.5), (0.85, 0.8), (0.6, 0.85)].map(row);
        rank(&mut rows);
        assert_eq!(rows.map(|row| row.rank), [3, 1, 2].map(Some));
    }

    #[test]
    fn close_candidates_tie_with_the_winner_unless_their_pose_is_wrong() {
        let row = |(viewpoint, score, wrong): (&str, f64, bool)| Row {
            viewpoint: Some(viewpoint.into()),
            status: RowStatus::Ok,
            score: Some(score),
            wrong_pose: Some(wrong),
            ..Row::default()
        };
        let a = [("a", 0.899, false), ("a", 0.8, false), ("a", 0.9, false), ("a", 0.901, true)];
        let mut rows =
            [&a[..], &[("b", 0.9, false), ("b", 0.899, true)]].concat().into_iter().map(row).collect::<Vec<_>>();
        rank(&mut rows);
        let marks: Vec<_> = rows.iter().map(|row| [row.best, row.tie].map(|mark| u8::from(mark.unwrap()))).collect();
        assert_eq!(marks, [[0, 1], [0, 0], [1, 1], [0, 0], [1, 0], [0, 0]]);
    }

    #[test]
    fn a_drift_within_the_tolerance_costs_and_an_unknown_one_as_much() {
        let row = |(score, pose_error)| Row {
            viewpoint: Some("a".into()),
            status: RowStatus::Ok,
            score: Some(score),
            pose_error,
            ..Row::default()
        };
        let mut rows = [(0.92, Some(4.0)), (0.91, None), (0.9, Some(0.4)), (0.89, Some(0.2))].map(row);
        rank(&mut rows);
        assert_eq!(rows.map(|row| row.rank), [3, 4, 1, 2].map(Some));
    }

    #[test]
    fn a_candidate_that_was_judged_smaller_ranks_behind() {
        let row = |(score, side, judged_side)| Row {
            viewpoint: Some("a".into()),
            status: RowStatus::Ok,
            score: Some(score),
            size: Some([side, side / 2]),
            judged_side,
            ..Row::default()
        };
        let mut rows = [(0.99, 400, None), (0.9, 4000, None), (0.95, 400, Some(1024))].map(row);
        rank(&mut rows);
        assert_eq!(rows.map(|row| row.rank), [3, 2, 1].map(Some));
    }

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
            row("a", RowStatus::Ok, Some(1.0), true),
            row("b", RowStatus::NoOverlap, Some(0.9), false),
            row("a", RowStatus::Error, None, false),
            row("a", RowStatus::Ok, Some(0.5), false),
            row("a", RowStatus::Ok, Some(0.6), false),
            row("c", RowStatus::Ok, Some(0.1), false),
        ];
        let mut ranker = Ranker::new(rows.iter().filter_map(|row| row.viewpoint.as_ref()), false);
        let released = rows.map(|row| ranker.push(row));
        assert_eq!(released.each_ref().map(Vec::len), [0, 0, 0, 0, 5, 1]);
        let ranks: Vec<_> = released.iter().flatten().map(|row| (row.rank.unwrap_or(0), row.best.unwrap())).collect();
        assert_eq!(ranks, [(3, false), (1, false), (0, false), (2, false), (1, true), (1, true)]);
    }
}
