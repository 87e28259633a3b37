//! Compares methods, paired by view.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Serialize;

use super::row::{Row, RowStatus, rounded};
use super::spelling::spelled;
use super::task::Task;
use crate::error::{Error, ErrorKind, Result};

/// Encoding a picture again moves its fidelity by up to this much, and alike in every view. So no number of views makes a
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
    /// Its fidelity less that of the first method. The first has none.
    pub difference: Option<f64>,
    /// The 95% interval of that difference. If it holds 0, the two cannot be told apart.
    pub interval: Option<[f64; 2]>,
    /// The number of views in which its fidelity is above the first method's.
    pub wins: Option<usize>,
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

/// The methods, and a warning if views are left out. `rows` are those of `tasks`.
pub fn compare(folders: &[PathBuf], tasks: &[Task], rows: &[Row]) -> Result<(Vec<Method>, Option<Error>)> {
    let scored = tasks.iter().filter(|task| rows[task.index].status != RowStatus::Error);
    let (views, unpaired) = pair_up(folders.len(), scored)?;
    let measures = |method: usize, measure: fn(&Row) -> Option<f64>| -> Option<Vec<f64>> {
        views.iter().map(|view| measure(&rows[view[method]])).collect()
    };
    let method = |(index, folder): (usize, &PathBuf)| {
        let average = |measure| measures(index, measure).map(|values| rounded(mean(&values), 6));
        let [own, first] = [index, 0].map(|method| measures(method, |row| row.fidelity).filter(|_| index > 0));
        let differences = own.zip(first).map(|(own, first)| Vec::from_iter(own.iter().zip(first).map(|(a, b)| a - b)));
        Method {
            method: spelled(folder),
            views: views.len(),
            score: average(|row| row.score).unwrap_or_default(),
            fidelity: average(|row| row.fidelity),
            psnr: average(|row| row.psnr),
            ssim: average(|row| row.ssim),
            difference: differences.as_deref().map(|all| rounded(mean(all), 6)),
            interval: differences.as_deref().map(interval),
            wins: differences.map(|all| all.iter().filter(|&&difference| difference > 0.0).count()),
        }
    };
    let warning = unpaired.first().map(|first| {
        let (count, all) = (unpaired.len(), unpaired.len() + views.len());
        Error::new(
            ErrorKind::Input,
            format!("{count} of {all} views are left out, since a method lacks them; the first: {first}"),
        )
    });
    Ok((folders.iter().enumerate().map(method).collect(), warning))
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
