//! Runs tasks on several threads, and hands over their results in order.

use std::collections::BTreeMap;
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;

use parking_lot::Mutex;

use super::events::{Event, Halt, Listener, Phase, Progress};
use crate::error::Result;
use crate::io::memory;
use crate::runtime::network::threads;

/// The longest time between two progress events, and so between two chances to stop.
const HEARTBEAT: Duration = Duration::from_millis(100);

/// What the calling thread is told.
pub enum Update<T> {
    /// This many tasks are done, in any order.
    Done(usize),
    /// The result of the next task in order.
    Next(T),
}

/// Runs `work` on each task, with a new thread for each of `workers`. `receive` runs on the calling thread.
/// The first error from either ends the run, once each worker has finished its current task.
/// Workers draw from `tasks` one at a time, so the iterator may do what has to be done in order.
pub fn in_order<W: Send, I, T: Send>(
    workers: &mut [W],
    tasks: impl ExactSizeIterator<Item = I> + Send,
    work: impl Fn(&mut W, I) -> Result<T> + Sync,
    mut receive: impl FnMut(Update<T>) -> Result<(), Halt>,
) -> Result<(), Halt> {
    let (count, tasks, work) = (tasks.len(), &Mutex::new(tasks.enumerate()), &work);
    std::thread::scope(|scope| {
        // Leaving this closure drops the receiver, which ends the workers.
        let (sender, results) = sync_channel(workers.len());
        for (number, worker) in workers.iter_mut().take(count).enumerate() {
            let sender = sender.clone();
            let serve = move || {
                loop {
                    let Some((index, task)) = tasks.lock().next() else {
                        return;
                    };
                    let result = work(worker, task);
                    let failed = result.is_err();
                    if sender.send((index, result)).is_err() || failed {
                        return;
                    }
                }
            };
            // Where the system refuses a later thread, the earlier ones do its share.
            if let (0, Err(cause)) = (number, std::thread::Builder::new().spawn_scoped(scope, serve)) {
                return Err(threads::refused(cause).into());
            }
        }
        drop(sender);

        let (mut waiting, mut next) = (BTreeMap::new(), 0);
        loop {
            receive(Update::Done(next + waiting.len()))?;
            match results.recv_timeout(HEARTBEAT) {
                Ok((index, result)) => drop(waiting.insert(index, result?)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            while let Some(result) = waiting.remove(&next) {
                next += 1;
                receive(Update::Next(result))?;
            }
        }
    })
}

/// The results of `work` on each task, in order. `listener` hears the progress as that of `phase`. A task that
/// lacks memory is run again.
pub fn map<W: Send, I: Sync, T: Send>(
    workers: &mut [W],
    tasks: &[I],
    phase: Phase,
    listener: &mut Listener,
    work: impl Fn(&mut W, &I) -> Result<T> + Sync,
) -> Result<Vec<T>, Halt> {
    let mut results = Vec::with_capacity(tasks.len());
    in_order(
        workers,
        tasks.iter(),
        |worker, task| memory::task(|| work(worker, task)),
        |update| match update {
            Update::Done(done) => listener.emit(Event::Progress(Progress::new(phase, done, tasks.len()))),
            Update::Next(result) => {
                results.push(result);
                Ok(())
            }
        },
    )?;
    Ok(results)
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;
    use std::sync::Barrier;

    use super::*;
    use crate::error::{Error, ErrorKind};

    #[test]
    fn tasks_run_at_once_and_arrive_in_order() {
        let (tasks, all_three): (Vec<usize>, _) = ((0..60).collect(), Barrier::new(3));
        let mut callback = |_: Event| ControlFlow::Continue(());
        let results = map(
            &mut [(); 3],
            &tasks,
            Phase::Scoring,
            &mut Listener::new(&mut callback, &Default::default()),
            |_, &task| {
                all_three.wait();
                Ok(task)
            },
        );
        assert_eq!(results.unwrap(), tasks);
    }

    #[test]
    fn an_error_ends_the_run() {
        let mut done = [0];
        let work = |done: &mut i32, &fine: &bool| {
            *done += 1;
            if fine { Ok(()) } else { Err(Error::new(ErrorKind::Input, "not fine")) }
        };
        let result = in_order(&mut done, [true, false, true].iter(), work, |_| Ok(()));
        assert!(matches!(result, Err(Halt::Failed(_))) && done == [2]);
    }

    #[test]
    fn the_caller_hears_from_a_task_that_is_still_running() {
        let (release, released) = sync_channel(1);
        let mut beats = 0;
        let receive = |_| {
            beats += 1;
            if beats < 3 {
                return Ok(());
            }
            release.send(()).unwrap();
            Err(Halt::Stopped)
        };
        let result = in_order(&mut [released], [()].into_iter(), |released, ()| Ok(released.recv()), receive);
        assert!(matches!(result, Err(Halt::Stopped)));
    }
}
