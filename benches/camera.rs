//! The cost of a 1080p camera frame beside that of a whole query, on one thread.

use std::io::Write;
use std::time::{Duration, Instant};

use priqa::io::VideoReader;
use priqa::preprocess::{Layout, Preprocessor};
use priqa::{Engine, Frame, FrameLayout, Model, Monitor, PixelFormat};

const RUNS: usize = 31;

fn median_ms<T>(mut work: impl FnMut() -> T) -> f64 {
    let time = |_| {
        let start = Instant::now();
        std::hint::black_box(work());
        start.elapsed()
    };
    let mut times: Vec<Duration> = (0..RUNS).map(time).collect();
    times.sort();
    times[RUNS / 2].as_secs_f64() * 1e3
}

/// The CPU time of this thread so far, where the system tells it.
fn cpu_ms() -> Option<f64> {
    let fields = std::fs::read_to_string("/proc/thread-self/schedstat").ok()?;
    Some(fields.split(' ').next()?.parse::<f64>().ok()? / 1e6)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let photo = image::open(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/reference.png"))?;
    let photo = photo.resize_exact(1920, 1080, image::imageops::FilterType::Triangle).into_rgb8();
    let frame = Frame::new(&photo, 1920, 1080, PixelFormat::Rgb)?;
    let mut scorer = Engine::builder().threads(1).build(&Model::fetch(|_, _| {})?)?.scorer();
    let references = scorer.prepare([frame])?;
    let query = median_ms(|| scorer.assess(frame, &references).unwrap());
    let (assessment, mut monitor) = (scorer.assess(frame, &references)?, Monitor::new());
    println!("query {query:.1} ms, monitor {:.2} ms", median_ms(|| monitor.observe(Duration::ZERO, &assessment)));

    let (mut preprocessor, mut tensor) = (Preprocessor::new(224, Layout::ChannelsLast)?, vec![0.0f32; 3 * 224 * 224]);
    use PixelFormat::*;
    for format in [I420, Nv12, Yuyv, Rgb, Bgr, Bgrx, Gray] {
        let layout = FrameLayout::new(1920, 1080, format);
        let sent: Vec<u8> = photo.iter().copied().cycle().take(layout.frame_len()?).collect();
        let (reader, mut writer) = std::io::pipe()?;
        // As `priqa stream` does.
        #[cfg(target_os = "linux")]
        rustix::pipe::fcntl_setpipe_size(&reader, 1 << 20)?;
        std::thread::spawn(move || (0..RUNS).try_for_each(|_| writer.write_all(&sent)));
        let (mut video, mut bytes) = (VideoReader::raw(reader, layout)?, vec![]);
        let before = cpu_ms();
        let read = median_ms(|| assert!(video.read(&mut bytes).unwrap()));
        // A pipe's two ends take turns, so the clock also counts the sender's copying.
        let own = cpu_ms().zip(before).map(|(after, before)| (after - before) / RUNS as f64);
        let frame = Frame::with_layout(&bytes, layout)?;
        let convert = median_ms(|| preprocessor.image(frame, &mut tensor).unwrap());
        let (name, share) = (format!("{format:?}"), 100.0 * (read + convert) / query);
        let own = own.map_or(String::new(), |own| format!(", {:.1}% in CPU time", 100.0 * (own + convert) / query));
        println!(
            "{name:5} from a pipe {read:.2} ms, to the network's input {convert:.2} ms: {share:.1}% of a query{own}"
        );
    }
    Ok(())
}
