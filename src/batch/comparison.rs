//! Compares methods, paired by view.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Serialize;

use super::job::Job;
use super::ranking::rank_with;
use super::row::{Row, RowStatus, rounded};
use super::spelling::spelled;
use super::task::Task;
use crate::error::{Error, ErrorKind, Result};

/// Encoding a picture again moves its merit by up to this much, and alike in every view. So no number of views makes a
/// smaller difference real, and the interval is this much wider.
const RESOLUTION: f64 = 0.01;
/// The 97.5% quantile of Student's t for 1 to 4 degrees of freedom, where the series in [`student`] is too low.
const FIRST_QUANTILES: [f64; 4] = [12.706, 4.303, 3.182, 2.776];

/// How one method did, over the views that every method has. Its measures are means over those views.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Method {
    /// Its folder.
    pub method: String,
    /// The number of views.
    pub views: usize,
    /// See [`Row::score`].
    pub score: f64,
    /// See [`Row::fidelity`].
    pub fidelity: Option<f64>,
    /// See [`Row::psnr`].
    pub psnr: Option<f64>,
    /// See [`Row::ssim`].
    pub ssim: Option<f64>,
    /// See [`Row::merit`]. A view that cannot be judged counts as 0.
    pub merit: f64,
    /// The number of such views: those of another scene or pose, copies of a reference, and thumbnails.
    pub unjudged: usize,
    /// Its merit less that of the first method. The first has none.
    pub difference: Option<f64>,
    /// The 95% interval of that difference. If it holds 0, the two cannot be told apart.
    pub interval: Option<[f64; 2]>,
    /// The number of views in which its merit is above the first method's.
    pub wins: Option<usize>,
    /// Its place by merit, from 1.
    pub rank: usize,
    /// Its merit less that of the next in rank. The last has none.
    pub lead: Option<f64>,
    /// The 95% interval of that lead.
    pub lead_interval: Option<[f64; 2]>,
}

impl Method {
    fn is_judged(&self) -> bool {
        self.unjudged < self.views
    }

    /// Whether it is clearly worse than the `first` method.
    pub(super) fn is_worse_than(&self, first: &Method) -> bool {
        self.interval.is_some_and(|[_, high]| high < 0.0 || (first.is_judged() && !self.is_judged()))
    }
}

/// One sentence that names the best of `methods`, and says whether its lead is real.
pub fn verdict(methods: &[Method]) -> Option<String> {
    let [best, next] = [1, 2].map(|rank| methods.iter().find(|method| method.rank == rank));
    let (best, next) = best.zip(next)?;
    let (name, rival, lead, [low, high]) = (&best.method, &next.method, best.lead?, best.lead_interval?);
    let figures = format!("{lead:.3} in merit (95% interval {low:+.3} to {high:+.3})");
    Some(if !best.is_judged() {
        "No method is best: none has a view that can be judged.".into()
    } else if !next.is_judged() {
        format!("{name} is best: no other method has a view that can be judged.")
    } else if best.views == 1 {
        format!("{name} is ahead of {rival} by {lead:.3} in merit, but one view cannot show that the lead is real.")
    } else if low > 0.0 {
        format!("{name} is best, and its lead over {rival} is real: {figures}.")
    } else {
        format!("{name} is ahead of {rival}, but its lead is not clear: {figures}.")
    })
}

/// The 97.5% quantile of Student's t, by the Cornish-Fisher series.
fn student(freedom: usize) -> f64 {
    let inverse = (freedom as f64).recip();
    let series = 1.96 + inverse * (2.372 + inverse * (2.823 + inverse * 2.556));
    FIRST_QUANTILES.get(freedom - 1).copied().unwrap_or(series)
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The paired t interval. One view says nothing of the others.
fn interval(differences: &[f64]) -> [f64; 2] {
    let (count, middle) = (differences.len(), mean(differences));
    if count < 2 {
        return [-1.0, 1.0];
    }
    let variance = differences.iter().map(|difference| (difference - middle).powi(2)).sum::<f64>() / (count - 1) as f64;
    let reach = student(count - 1) * (variance / count as f64).sqrt() + RESOLUTION;
    [middle - reach, middle + reach].map(|end| rounded(end.clamp(-1.0, 1.0), 6))
}

/// For each view that every method has, the position of one task of each; and the views that some method lacks.
pub fn pair_up<'a>(
    methods: usize,
    tasks: impl Iterator<Item = &'a Task>,
) -> Result<(Vec<Vec<usize>>, BTreeSet<&'a str>)> {
    let mut views = BTreeMap::<_, Vec<Option<&Task>>>::new();
    for task in tasks {
        let Some(view) = task.viewpoint.as_deref() else { continue };
        if let Some(other) = views.entry(view).or_insert_with(|| vec![None; methods])[task.source].replace(task) {
            let cause = format!("it and {} are the same view of one method", other.query.display());
            return Err(Error::at(ErrorKind::Input, &task.query, cause).advise("remove one"));
        }
    }
    let (mut paired, mut unpaired) = (vec![], BTreeSet::new());
    for (view, tasks) in views {
        match tasks.iter().map(|task| Some((*task)?.index)).collect() {
            Some(places) => paired.push(places),
            None => drop(unpaired.insert(view)),
        }
    }
    if paired.is_empty() {
        let error = Error::new(ErrorKind::Input, "the methods have no view in common");
        return Err(error.advise("give the images of one view the same path in each folder"));
    }
    Ok((paired, unpaired))
}

/// Where every method shows a reference's own view, that is the view that was asked for, and none is a copy.
pub fn excuse_shared_copies(rows: &mut [Row], allow_copies: bool) {
    let mut views = BTreeMap::<String, Vec<&mut Row>>::new();
    for row in rows.iter_mut().filter(|row| row.defect(true).is_none()) {
        views.entry(row.viewpoint.clone().unwrap_or_default()).or_default().push(row);
    }
    for view in views.into_values().filter(|view| view.len() > 1 && view.iter().all(|row| row.near_copy == Some(true)))
    {
        view.into_iter().for_each(|row| row.near_copy = Some(false));
    }
    rank_with(rows, allow_copies);
}

/// The job's methods, and a warning if views are left out. `rows` are those of `tasks`.
pub fn compare(job: &Job, tasks: &[Task], rows: &[Row]) -> Result<(Vec<Method>, Option<Error>)> {
    let scored = tasks.iter().filter(|task| rows[task.index].status != RowStatus::Error);
    let (places, unpaired) = pair_up(job.queries.len(), scored)?;
    let views = Vec::from_iter(places.iter().map(|view| Vec::from_iter(view.iter().map(|&place| &rows[place]))));
    let warning = unpaired.first().map(|first| {
        let (count, all) = (unpaired.len(), unpaired.len() + views.len());
        Error::new(
            ErrorKind::Input,
            format!("{count} of {all} views are left out, since a method lacks them; the first: {first}"),
        )
    });
    Ok((methods(&job.queries, &views, job.products.allow_copies), warning))
}

/// Each of the `views` has a row for each of the methods that `names` are of.
pub fn methods(names: &[PathBuf], views: &[Vec<&Row>], allow_copies: bool) -> Vec<Method> {
    let merit = |row: &&Row| row.merit().filter(|_| row.defect(allow_copies).is_none());
    let merits = Vec::from_iter(views.iter().map(|view| Vec::from_iter(view.iter().map(merit))));
    let merits_of = |method: usize| Vec::from_iter(merits.iter().map(|view| view[method].unwrap_or(0.0)));
    let differences =
        |own, other| Vec::from_iter(merits_of(own).iter().zip(merits_of(other)).map(|(own, other)| own - other));

    let mut ranking = Vec::from_iter(0..names.len());
    ranking.sort_by(|&a, &b| mean(&merits_of(b)).total_cmp(&mean(&merits_of(a))));
    let method = |(index, folder): (usize, &PathBuf)| {
        let average = |measure: fn(&Row) -> Option<f64>| {
            let values: Option<Vec<f64>> = views.iter().map(|view| measure(view[index])).collect();
            values.map(|values| rounded(mean(&values), 6))
        };
        let rank = 1 + ranking.iter().take_while(|&&other| other != index).count();
        let over_first = (index > 0).then(|| differences(index, 0));
        let over_next = ranking.get(rank).map(|&next| differences(index, next));
        Method {
            method: spelled(folder),
            views: views.len(),
            score: average(|row| row.score).unwrap_or_default(),
            fidelity: average(|row| row.fidelity),
            psnr: average(|row| row.psnr),
            ssim: average(|row| row.ssim),
            merit: rounded(mean(&merits_of(index)), 6),
            unjudged: merits.iter().filter(|view| view[index].is_none()).count(),
            difference: over_first.as_deref().map(|all| rounded(mean(all), 6)),
            interval: over_first.as_deref().map(interval),
            wins: over_first.map(|all| all.iter().filter(|&&difference| difference > 0.0).count()),
            rank,
            lead: over_next.as_deref().map(|all| rounded(mean(all), 6)),
            lead_interval: over_next.as_deref().map(interval),
        }
    };
    names.iter().enumerate().map(method).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_students_widened_by_the_resolution() {
        for (freedom, quantile) in [(2, 4.303), (5, 2.571), (6, 2.447), (30, 2.042), (1000, 1.962)] {
            assert!((student(freedom) - quantile).abs() < 0.004, "{freedom}");
        }
        // The standard error is 0.1 / sqrt(3).
        let [low, high] = interval(&[0.1, 0.2, 0.3]);
        assert!((high - 0.4484 - RESOLUTION).abs() < 1e-4 && (low + high - 0.4).abs() < 1e-5);
        assert_eq!(interval(&[0.5]), [-1.0, 1.0]);
    }
}
