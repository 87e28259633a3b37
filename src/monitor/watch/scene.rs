//! A camera's references and what it has learnt beside them, kept in step with its folder.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::hooks::Warn;
use super::state::{CameraState, MemoryFile};
use crate::engine::references::References;
use crate::engine::scorer::Scorer;
use crate::error::Result;
use crate::io::Image;
use crate::monitor::Monitor;
use crate::pixels::frame::Frame;

/// Shapes whose sides differ in ratio by more than this share show different parts of the scene.
const SHAPE_TOLERANCE: f64 = 0.03;
/// Recent looks are saved this often, which spares a memory card. Anchors are saved at once.
const SAVED_EVERY: Duration = Duration::from_secs(600);

pub struct Scene {
    pub files: Vec<PathBuf>,
    pub references: References,
    pub monitor: Monitor,
    file: Option<MemoryFile>,
    saved: (Instant, LearntCounts),
}

/// Tells whether anything was learnt.
#[derive(PartialEq)]
struct LearntCounts {
    anchors: (u64, bool),
    recent: u64,
}

fn learnt_counts(Monitor { inspector, .. }: &Monitor) -> LearntCounts {
    LearntCounts { anchors: (inspector.memory.anchors.added, inspector.damaged), recent: inspector.memory.recent.added }
}

impl Scene {
    /// There is none without `files`.
    pub fn open(
        files: Vec<PathBuf>,
        monitor: &Monitor,
        state: Option<&CameraState>,
        scorer: &mut Scorer,
        warn: &Warn,
    ) -> Result<Option<Scene>> {
        let mut prepared = files.iter().map(|file| scorer.prepare([Image::open(file)?.frame()]));
        let Some(mut references) = prepared.next().transpose()? else { return Ok(None) };
        prepared.try_for_each(|next| references.append(&next?))?;
        let (mut monitor, file) = (monitor.clone(), state.map(|state| state.memory(&files)).transpose()?);
        if let Some(Err(error)) = file.as_ref().map(|file| file.restore(&mut monitor)) {
            warn(format!("{error}; learning starts afresh"));
        }
        Ok(Some(Scene { files, references, saved: (Instant::now(), learnt_counts(&monitor)), monitor, file }))
    }

    pub fn warn_of_other_shapes(&self, frame: Frame, warn: &Warn) {
        for (file, reference) in self.files.iter().zip(self.references.thumbnails()) {
            let stretch = (reference.size[0] * frame.height()) as f64 / (reference.size[1] * frame.width()) as f64;
            if stretch.ln().abs() > SHAPE_TOLERANCE {
                warn(format!(
                    "{} has another shape than the frames; unless it shows the same view stretched, the camera will seem \
                     to have moved. Take one with priqa stream --save-reference",
                    file.display()
                ));
            }
        }
    }

    /// Saves what was learnt if that is due, or `now`.
    pub fn save(&mut self, now: bool) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let ((time, saved), present) = (&self.saved, learnt_counts(&self.monitor));
        let is_due = now || present.anchors != saved.anchors || time.elapsed() > SAVED_EVERY;
        if !self.monitor.inspector.learns || present == *saved || !is_due {
            return Ok(());
        }
        self.saved = (Instant::now(), present);
        file.save(&self.monitor)
    }
}
