//! `priqa._native`: the library for the Python package beside it, which checks arguments and is the public API.

mod batch;
mod calls;
mod camera;
mod engine;
mod monitor;
mod picture;
mod result;
mod samples;
mod splats;
mod training;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::batch::{RowScorer, check, merge, photos_in, rank, run_job};
    #[pymodule_export]
    use crate::calls::{after_fork, before_fork};
    #[pymodule_export]
    use crate::camera::{Camera, Cameras, Depth};
    #[pymodule_export]
    use crate::engine::{Engine, Model, References};
    #[pymodule_export]
    use crate::monitor::Monitor;
    #[pymodule_export]
    use crate::picture::{IgnoreMask, Picture};
    #[pymodule_export]
    use crate::result::Assessment;
    #[pymodule_export]
    use crate::splats::{inspect, render};
    #[pymodule_export]
    use crate::training::Embedded;

    /// Runs the `priqa` command, and returns its exit code.
    #[pyfunction]
    fn run_command(py: Python, arguments: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| priqa::run_command(arguments))
    }

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        // Each panic becomes an error that holds its message. The hook is this module's own, not the process's.
        std::panic::set_hook(Box::new(|_| {}));
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }
}
