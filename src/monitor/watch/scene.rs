//! A camera's references and what it has learnt beside them, kept in step with its folder.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::hooks::Warn;
use super::state::MemoryFile;
use crate::engine::references::References;
use crate::engine::scorer::Scorer;
use crate::error::Result;
use crate::io::Image;
use crate::monitor::Monitor;
use crate::pixels::frame::Frame;

/// Shapes whose sides differ in ratio by more than this share show different parts of the scene.
const SHAPE_TOLERANCE: f64 = 0.03;
/// Learnt looks are saved this often at most, which spares a memory card.
const SAVED_EVERY: Duration = Duration::from_secs(120);

pub struct Scene {
    pub files: Vec<PathBuf>,
    pub references: References,
    pub monitor: Monitor,
    file: Option<MemoryFile>,
    /// When it was last saved, and how many looks had been learnt.
    saved: (Instant, u64),
}

impl Scene {
    /// There is none without `files`. `learnt` is where to keep what is learnt.
    pub fn open(
        files: Vec<PathBuf>,
        monitor: &Monitor,
        learnt: Option<PathBuf>,
        scorer: &mut Scorer,
        warn: &Warn,
    ) -> Result<Option<Scene>> {
        let mut prepared = files.iter().map(|file| scorer.prepare([Image::open(file)?.frame()]));
        let Some(mut references) = prepared.next().transpose()? else { return Ok(None) };
        prepared.try_for_each(|next| references.append(&next?))?;
        let (mut monitor, file) = (monitor.clone(), learnt.map(|path| MemoryFile::new(path, &files)).transpose()?);
        if let Some(Err(error)) = file.as_ref().map(|file| file.restore(&mut monitor)) {
            warn(format!("{error}; learning starts afresh"));
        }
        Ok(Some(Scene {
            files,
            references,
            saved: (Instant::now(), monitor.inspector.memory.additions),
            monitor,
            file,
        }))
    }

    /// Goes on from `earlier`, which had fewer references.
    pub fn inherit(&mut self, earlier: Scene) {
        let memory = &mut self.monitor.inspector.memory;
        memory.learnt = earlier.monitor.inspector.memory.learnt;
        memory.additions += memory.learnt.len() as u64;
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
        let ((time, saved), present) = (self.saved, self.monitor.inspector.memory.additions);
        if present != saved && (now || time.elapsed() > SAVED_EVERY) {
            // One that fails is tried again when the next is due.
            self.saved.0 = Instant::now();
            file.save(&self.monitor)?;
            self.saved.1 = present;
        }
        Ok(())
    }
}
