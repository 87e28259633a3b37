//! Writing a 1080p heat map and a grey map: with priqa's encoder, and with the `png` crate's fast mode.

use std::path::Path;
use std::sync::LazyLock;

use divan::Bencher;
use png::ColorType;
use priqa::io::{Image, heatmap, write_heatmap, write_map_png, write_whole};
use priqa::{Assessment, Engine, Frame, Model, PixelFormat};

const WIDTH: usize = 1920;
const HEIGHT: usize = 1080;

static EXAMPLE: LazyLock<(Image, Assessment)> = LazyLock::new(|| {
    let [query, reference] = ["query", "reference"].map(|name| {
        let image = image::open(format!("{}/examples/{name}.png", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let pixels = image.resize_exact(WIDTH as u32, HEIGHT as u32, image::imageops::Triangle).into_rgb8();
        Image::from_frame(Frame::new(&pixels, WIDTH, HEIGHT, PixelFormat::Rgb).unwrap())
    });
    let mut scorer = Engine::builder().build(&Model::fetch(|_, _| {}).unwrap()).unwrap().scorer();
    let references = scorer.prepare([reference.frame()]).unwrap();
    let assessment = scorer.assess(query.frame(), &references).unwrap();
    (query, assessment)
});

fn write_with_png_crate(path: &Path, pixels: &[u8], colour: ColorType) {
    let written = write_whole(path, |writer| {
        let mut encoder = png::Encoder::new(writer, WIDTH as u32, HEIGHT as u32);
        encoder.set_color(colour);
        encoder.set_compression(png::Compression::Fast);
        encoder.set_filter(png::Filter::Up);
        Ok(encoder.write_header()?.write_image_data(pixels)?)
    });
    written.unwrap();
}

#[divan::bench(sample_count = 31)]
fn own_encoder(bencher: Bencher) {
    let ((query, assessment), folder) = (&*EXAMPLE, tempfile::tempdir().unwrap());
    bencher.bench_local(|| {
        write_heatmap(folder.path().join("heat.png"), assessment, query.frame()).unwrap();
        write_map_png(folder.path().join("grey.png"), assessment.map(), WIDTH, HEIGHT).unwrap();
    });
}

/// The grey map's bytes are ready before the clock starts, which favours this side.
#[divan::bench(sample_count = 31)]
fn png_crate(bencher: Bencher) {
    let ((query, assessment), folder) = (&*EXAMPLE, tempfile::tempdir().unwrap());
    let map = assessment.map().resized(WIDTH, HEIGHT);
    let grey: Vec<_> = map.values().iter().map(|value| (255.0 * value + 0.5) as u8).collect();
    bencher.bench_local(|| {
        write_with_png_crate(&folder.path().join("heat.png"), &heatmap(assessment, query.frame()), ColorType::Rgb);
        write_with_png_crate(&folder.path().join("grey.png"), &grey, ColorType::Grayscale);
    });
}

fn main() {
    divan::main();
}
