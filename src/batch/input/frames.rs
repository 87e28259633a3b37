//! Videos as queries: a task for each frame, and the frames in the order of their tasks.

use std::sync::Arc;

use crate::batch::job::Grouping;
use crate::batch::task::{Task, VideoFrame};
use crate::error::Result;
use crate::files::seen::Seen;
use crate::io::Image;
use crate::io::ffmpeg::{self, Decoder, Survey};

/// A task for each frame if the query is a video, and otherwise the task itself. If the video cannot be read to its end,
/// one more task holds the error.
pub fn expanded(task: Task, grouping: Grouping) -> Vec<Task> {
    if task.fault.is_some() || !ffmpeg::is_video(&task.query) {
        return vec![task];
    }
    let video = Arc::new(Seen::up_to(&task.query, u64::MAX));
    let (survey, fault) = Survey::of(&task.query);
    let survey = Arc::new(survey);
    // The frames of two methods pair up by their numbers alone.
    let folder = if grouping == Grouping::Methods { "".into() } else { task.relative.with_extension("") };
    let frame = |(number, size): (usize, [usize; 2])| Task {
        query: task.query.join(format!("{number:06}")),
        frame: Some(VideoFrame { video: video.clone(), number, size, survey: survey.clone() }),
        relative: folder.join(format!("{number:06}.png")),
        shared_folders: folder.iter().count(),
        viewpoint: None,
        ..task.clone()
    };
    survey
        .sizes()
        .enumerate()
        .map(frame)
        .chain(fault.map(|fault| Task { fault: Some(fault.into()), ..task.clone() }))
        .collect()
}

/// Reads each video once, as long as its frames are asked for in order.
#[derive(Default)]
pub struct FrameReader(Option<(Arc<Seen>, Decoder)>);

impl FrameReader {
    /// `None` for a task that is no frame.
    pub fn read(&mut self, task: &Task) -> Option<Result<Image>> {
        let VideoFrame { video, number, survey, .. } = task.frame.as_ref()?;
        let open = self.0.take().filter(|(known, _)| Arc::ptr_eq(known, video));
        let open = open.unwrap_or_else(|| (video.clone(), Decoder::new(&video.path, survey.clone())));
        Some(self.0.insert(open).1.read(*number))
    }
}
