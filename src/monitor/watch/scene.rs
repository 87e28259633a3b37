//! A camera's references and what it has learnt beside them, kept in step with its folder.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::config::CameraConfig;
use super::hooks::Warn;
use super::state::{CameraState, MemoryFile};
use crate::engine::references::References;
use crate::engine::scorer::Scorer;
use crate::error::Result;
use crate::io::Image;
use crate::monitor::Monitor;

/// Recent looks are saved this often, which spares a memory card. Anchors are saved at once.
const SAVED_EVERY: Duration = Duration::from_secs(600);

pub struct Scene {
    pub files: Vec<PathBuf>,
    pub references: References,
    pub monitor: Monitor,
    file: MemoryFile,
    saved: (Instant, Contents),
}

/// Tells whether anything was learnt.
#[derive(PartialEq)]
struct Contents {
    anchors: (u64, bool),
    recent: u64,
}

fn contents(Monitor { inspector, .. }: &Monitor) -> Contents {
    Contents { anchors: (inspector.memory.anchors.added, inspector.damaged), recent: inspector.memory.recent.added }
}

impl Scene {
    /// There is none without `files`.
    pub fn open(
        files: Vec<PathBuf>,
        camera: &CameraConfig,
        state: &CameraState,
        scorer: &mut Scorer,
        warn: &Warn,
    ) -> Result<Option<Scene>> {
        let mut prepared = files.iter().map(|file| scorer.prepare([Image::open(file)?.frame()]));
        let Some(mut references) = prepared.next().transpose()? else { return Ok(None) };
        prepared.try_for_each(|next| references.append(&next?))?;
        let (mut monitor, file) = (camera.monitor.clone(), state.memory(&files)?);
        if let Err(error) = file.restore(&mut monitor) {
            warn(format!("{error}; learning starts afresh"));
        }
        Ok(Some(Scene { files, references, saved: (Instant::now(), contents(&monitor)), monitor, file }))
    }

    /// Saves what was learnt if that is due, or `now`.
    pub fn save(&mut self, now: bool) -> Result<()> {
        let ((time, saved), present) = (&self.saved, contents(&self.monitor));
        let is_due = now || present.anchors != saved.anchors || time.elapsed() > SAVED_EVERY;
        if !self.monitor.inspector.learns || present == *saved || !is_due {
            return Ok(());
        }
        self.saved = (Instant::now(), present);
        self.file.save(&self.monitor)
    }
}
