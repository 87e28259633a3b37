//! A fixed camera's alarms.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use priqa::{Alarm, Query, Reading};
use pyo3::prelude::*;

use crate::calls::detached;
use crate::engine::{Engine, References};
use crate::picture::{IgnoreMask, Picture};
use crate::result::Assessment;

/// `alarm, shift, light, focus, changed, visibility`
type ReadingFields = (Option<&'static str>, Option<f32>, f32, f32, f32, &'static str);

fn fields(reading: Reading) -> ReadingFields {
    (
        reading.alarm.map(Alarm::name),
        reading.shift,
        reading.light,
        reading.focus,
        reading.changed,
        reading.visibility.name(),
    )
}

/// Watches one fixed camera.
#[pyclass(frozen, module = "priqa._native")]
pub struct Monitor(Mutex<priqa::Monitor>);

impl Monitor {
    fn locked<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut priqa::Monitor) -> priqa::Result<T> + Send,
    ) -> PyResult<T> {
        detached(py, || Ok(work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))?))
    }
}

#[pymethods]
impl Monitor {
    #[new]
    fn new(
        alarm_after: Option<Duration>,
        max_shift: Option<f32>,
        min_score: Option<f32>,
        learn: bool,
        lazy: bool,
        clear_after: Duration,
        mute: Vec<String>,
    ) -> Monitor {
        let monitor = priqa::Monitor::new().learn(learn).lazy(lazy).clear_after(clear_after);
        let mut monitor = mute.iter().filter_map(|name| Alarm::named(name)).fold(monitor, priqa::Monitor::mute);
        if let Some(time) = alarm_after {
            monitor = monitor.alarm_after(time);
        }
        if let Some(share) = max_shift {
            monitor = monitor.max_shift(share);
        }
        if let Some(score) = min_score {
            monitor = monitor.min_score(score);
        }
        Monitor(Mutex::new(monitor))
    }

    fn observe(&self, py: Python, time: Duration, assessment: &Assessment) -> PyResult<ReadingFields> {
        self.locked(py, |monitor| monitor.observe(time, &assessment.0)).map(fields)
    }

    fn examine(
        &self,
        time: Duration,
        picture: Bound<Picture>,
        engine: &Engine,
        references: &References,
        ignore: Option<&IgnoreMask>,
    ) -> PyResult<(ReadingFields, Option<Assessment>)> {
        let pixels = picture.get().borrow(picture.py())?;
        let mut query = Query::new(pixels.frame()?);
        if let Some(mask) = ignore {
            query = query.ignore(&mask.0);
        }
        let (reading, assessment) = engine.with_scorer(picture.py(), |scorer| {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).examine(time, query, scorer, &references.0)
        })?;
        Ok((fields(reading), assessment.map(Assessment)))
    }

    fn waiting(&self, py: Python, overdue: Duration) -> PyResult<Option<&'static str>> {
        self.locked(py, |monitor| Ok(monitor.waiting(overdue).map(Alarm::name)))
    }
}
