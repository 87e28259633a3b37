//! A fixed camera's alarms.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use priqa::Alarm;
use pyo3::prelude::*;

use crate::calls::detached;
use crate::result::Assessment;

/// `alarm, shift, light, focus, changed`
type ReadingFields = (Option<&'static str>, Option<f32>, f32, f32, f32);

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
    fn new(alarm_after: Option<Duration>, max_shift: Option<f32>, min_score: Option<f32>) -> Monitor {
        let monitor = alarm_after.into_iter().fold(priqa::Monitor::new(), priqa::Monitor::alarm_after);
        let monitor = max_shift.into_iter().fold(monitor, priqa::Monitor::max_shift);
        Monitor(Mutex::new(min_score.into_iter().fold(monitor, priqa::Monitor::min_score)))
    }

    fn observe(&self, py: Python, time: Duration, assessment: &Assessment) -> PyResult<ReadingFields> {
        let reading = self.locked(py, |monitor| monitor.observe(time, &assessment.0))?;
        Ok((reading.alarm.map(Alarm::name), reading.shift, reading.light, reading.focus, reading.changed))
    }

    fn waiting(&self, py: Python, overdue: Duration) -> PyResult<Option<&'static str>> {
        self.locked(py, |monitor| Ok(monitor.waiting(overdue).map(Alarm::name)))
    }
}
