//! `priqa-peers rten|tract MODEL.onnx THREADS RUNS` prints the median milliseconds of a run, for `benches/peers.py`.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use tract_linalg::multithread::{Executor, set_default_executor};
use tract_onnx::prelude::*;

const SHAPE: [usize; 4] = [1, 3, 224, 224];

/// The first run warms up.
fn median_ms(runs: usize, run: impl Fn() -> Result<()>) -> Result<f64> {
    let time = |_| {
        let start = Instant::now();
        run().map(|()| 1000.0 * start.elapsed().as_secs_f64())
    };
    let mut times = (0..=runs).map(time).collect::<Result<Vec<_>>>()?.split_off(1);
    times.sort_by(f64::total_cmp);
    Ok(times[runs / 2])
}

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args());
    let [_, runtime, file, threads, runs] = &arguments[..] else {
        bail!("usage: priqa-peers rten|tract MODEL.onnx THREADS RUNS")
    };
    let (threads, runs) = (threads.parse()?, runs.parse()?);
    let pixels = Vec::from_iter((0..SHAPE.iter().product()).map(|at: usize| (at as f32).sin()));
    let time = if runtime == "rten" {
        let (model, input) = (rten::Model::load_file(file)?, rten_tensor::NdTensor::from_data(SHAPE, pixels));
        let options =
            rten::RunOptions::default().with_thread_pool(Some(Arc::new(rten::ThreadPool::with_num_threads(threads))));
        median_ms(runs, || Ok(model.run_one((&input).into(), Some(options.clone())).map(drop)?))?
    } else {
        if threads > 1 {
            set_default_executor(Executor::multithread(threads));
        }
        let model = tract_onnx::onnx().model_for_path(file)?.with_input_fact(0, f32::fact(SHAPE).into())?;
        let (model, input) = (model.into_optimized()?.into_runnable()?, Tensor::from_shape(&SHAPE, &pixels)?);
        median_ms(runs, || model.run(tvec![input.clone().into()]).map(drop))?
    };
    println!("{time}");
    Ok(())
}
