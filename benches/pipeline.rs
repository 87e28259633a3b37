//! Throughput of each stage and of the whole pipeline, from 1080p pixels in memory. An item is an image.

use std::sync::LazyLock;
use std::time::Duration;

use divan::Bencher;
use divan::counter::ItemsCount;
use image::imageops::FilterType;
use priqa::half::{bf16, f16};
use priqa::preprocess::{Element, Layout, Preprocessor};
use priqa::{Engine, Frame, Model, PixelFormat, Precision, References, Scorer};

static IMAGES: LazyLock<[image::RgbImage; 2]> = LazyLock::new(|| {
    ["query", "reference"].map(|name| {
        let image = image::open(format!("{}/examples/{name}.png", env!("CARGO_MANIFEST_DIR"))).unwrap();
        image.resize_exact(1920, 1080, FilterType::Triangle).into_rgb8()
    })
});

fn frame(index: usize) -> Frame<'static> {
    Frame::new(&IMAGES[index], 1920, 1080, PixelFormat::Rgb).unwrap()
}

fn scorer(precision: Precision, threads: usize) -> (Scorer, References) {
    let engine = Engine::builder().precision(precision).threads(threads).build(&Model::fetch(|_, _| {}).unwrap());
    let mut scorer = engine.unwrap().scorer();
    let references = scorer.prepare([frame(1)]).unwrap();
    (scorer, references)
}

#[divan::bench(types = [f32, f16, bf16], args = [Layout::ChannelsFirst, Layout::ChannelsLast], max_time = 0.3)]
fn preprocess<T: Element + Default>(bencher: Bencher, layout: Layout) {
    let (mut preprocessor, mut tensor) = (Preprocessor::new(224, layout).unwrap(), vec![T::default(); 3 * 224 * 224]);
    let frame = frame(0);
    bencher.counter(ItemsCount::new(1u8)).bench_local(|| preprocessor.image(frame, &mut tensor).unwrap());
}

#[divan::bench(consts = [1, 2], args = [Precision::F32, Precision::Int8], sample_count = 15)]
fn whole_query_by_threads<const THREADS: usize>(bencher: Bencher, precision: Precision) {
    let (mut scorer, references) = scorer(precision, THREADS);
    bencher.counter(ItemsCount::new(1u8)).bench_local(|| scorer.assess(frame(0), &references).unwrap());
}

/// Stages cannot be called alone from outside, so their times come from the engine's own profile.
fn stages() {
    let (mut scorer, references) = scorer(Precision::Int8, 1);
    let profiles: Vec<_> = (0..15).map(|_| scorer.profile(frame(0), &references).unwrap()).collect();
    println!("stages, int8, one thread");
    for (index, stage) in profiles[0].stages.iter().enumerate() {
        let mut times: Vec<Duration> = profiles.iter().map(|profile| profile.stages[index].time).collect();
        times.sort();
        let median = times[times.len() / 2];
        println!("  {:12} {median:10.2?} {:10.1} item/s", stage.stage, median.as_secs_f64().recip());
    }
}

fn main() {
    divan::main();
    stages();
}
