//! Timings and progress of a run, for those who ask.

use std::time::{Duration, Instant};

/// Where the time of one query went.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Profile {
    /// The stages, in the order in which they ran.
    pub stages: Vec<StageTime>,
    /// The nodes of every graph, in the order in which they ran.
    pub operators: Vec<OperatorTime>,
}

/// The time of one stage.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageTime {
    /// Such as `preprocess`, `backbone` or `completion`.
    pub stage: &'static str,
    /// Wall-clock time.
    pub time: Duration,
}

/// The time of one node of a graph.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OperatorTime {
    /// The stage that ran the graph.
    pub stage: &'static str,
    /// The node's name in the optimised graph.
    pub node: String,
    /// The operator's name.
    pub operator: String,
    /// The kernel that priqa or tract chose for this CPU, where there is a choice.
    pub kernel: Option<String>,
    /// Wall-clock time.
    pub time: Duration,
}

#[derive(Default)]
pub struct Observer {
    pub profile: Option<Profile>,
    pub progress: Option<Box<dyn FnMut(f32) + Send>>,
    pub(super) stage: &'static str,
    /// Multiplications done and expected, while progress is reported.
    work: Option<(f64, f64)>,
}

impl Observer {
    /// Runs `work` as the stage called `stage`.
    pub fn stage<R>(&mut self, stage: &'static str, work: impl FnOnce(&mut Observer) -> R) -> R {
        self.stage = stage;
        let start = Instant::now();
        let result = work(self);
        if let Some(profile) = &mut self.profile {
            profile.stages.push(StageTime { stage, time: start.elapsed() });
        }
        result
    }

    /// Reports the progress of `work`, whose graphs multiply `total` times.
    pub fn with_progress<R>(&mut self, total: f64, work: impl FnOnce(&mut Observer) -> R) -> R {
        self.work = Some((0.0, total));
        let result = work(self);
        self.work = None;
        result
    }

    pub(super) fn advance(&mut self, multiplications: f64) {
        if let (Some((done, total)), Some(report)) = (&mut self.work, &mut self.progress)
            && multiplications > 0.0
        {
            *done += multiplications;
            report((*done / *total).min(1.0) as f32);
        }
    }
}
