//! What is known of each camera, for the broker and the metrics to read without waiting for any work.

use std::sync::Arc;

use parking_lot::Mutex;

#[derive(Clone, Default)]
pub struct CameraStatus {
    pub name: String,
    /// Absent until the camera has been found sound or has raised an alarm.
    pub alarm: Option<Option<&'static str>>,
    /// The frame of the last alarm, as JPEG.
    pub picture: Option<Arc<[u8]>>,
    pub score: Option<f64>,
    pub is_visibility_low: bool,
    pub frames: u64,
    pub scored_frames: u64,
    pub restarts: u64,
}

#[derive(Clone)]
pub struct Board(Arc<Mutex<Vec<CameraStatus>>>);

impl Board {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>) -> Board {
        Board(Arc::new(Mutex::new(
            names.map(|name| CameraStatus { name: name.into(), ..CameraStatus::default() }).collect(),
        )))
    }

    pub fn update(&self, camera: usize, change: impl FnOnce(&mut CameraStatus)) {
        change(&mut self.0.lock()[camera]);
    }

    pub fn entries(&self) -> Vec<CameraStatus> {
        self.0.lock().clone()
    }
}
