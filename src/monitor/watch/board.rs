//! What is known of each camera, for the broker and the metrics to read without waiting for any work.

use std::sync::{Arc, Mutex};

use super::children::locked;

#[derive(Clone, Default)]
pub struct Entry {
    pub name: String,
    /// Absent until the camera has been found sound or has raised an alarm.
    pub alarm: Option<Option<&'static str>>,
    /// The frame of the last alarm, as JPEG.
    pub picture: Option<Arc<[u8]>>,
    pub score: Option<f64>,
    pub frames: u64,
    pub scored_frames: u64,
    pub restarts: u64,
}

#[derive(Clone)]
pub struct Board(Arc<Mutex<Vec<Entry>>>);

impl Board {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>) -> Board {
        Board(Arc::new(Mutex::new(names.map(|name| Entry { name: name.into(), ..Entry::default() }).collect())))
    }

    pub fn update(&self, camera: usize, change: impl FnOnce(&mut Entry)) {
        change(&mut locked(&self.0)[camera]);
    }

    pub fn entries(&self) -> Vec<Entry> {
        locked(&self.0).clone()
    }
}
