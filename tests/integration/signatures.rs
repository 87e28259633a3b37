//! The public API, item by item. A change that would break a user's build breaks this file's, and needs an upgrade step.
#![allow(clippy::type_complexity)]

use std::fs::File;
use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use priqa::batch::{self, Event, Job, Merge, Plan, Row, RowScorer, Runner, Settings, Summary};
use priqa::io::{self, Cameras, Image, LossMask, VideoReader, View};
use priqa::ndarray::{Array3, Array4, ArrayRef3, ArrayRef4, Axis};
use priqa::onnx::{Graph, Tensor};
use priqa::preprocess::{Input, Inputs, Layout, Preprocessor, Sample};
use priqa::warp::{GridSample, Interpolation, Padding};
use priqa::*;

/// Each item must coerce to the type before it.
macro_rules! pin {
    ($($type:ty = $($item:expr),+;)*) => { $($(const _: $type = $item;)+)* };
}

type AnyFrame = Frame<'static>;
type AnyQuery = Query<'static>;
type Mask = LossMask<'static>;

pin! {
    fn(&Error) -> ErrorKind = Error::kind;
    fn(&Error) -> Option<&Path> = Error::file;

    fn(PathBuf) -> Result<Model> = Model::open;
    fn(&[u8]) -> Result<Model> = Model::from_bytes;
    fn() -> Result<Model> = Model::cached;
    fn(fn(u64, u64)) -> Result<Model> = Model::fetch;
    fn(&Model, PathBuf, Precision) -> Result<()> = Model::pack;
    fn(&Model) -> &str = Model::name;
    fn(&Model) -> Option<Precision> = Model::precision;
    fn(&Model) -> Option<&Path> = Model::path;
    fn(PathBuf) -> Checkpoint = Checkpoint::new;
    fn(Checkpoint, usize) -> Checkpoint = Checkpoint::size;

    fn() -> EngineBuilder = Engine::builder;
    fn(EngineBuilder, usize) -> EngineBuilder = EngineBuilder::threads, EngineBuilder::loading_threads;
    fn(EngineBuilder, Precision) -> EngineBuilder = EngineBuilder::precision;
    fn(EngineBuilder, Checkpoint) -> EngineBuilder = EngineBuilder::checkpoint;
    fn(EngineBuilder, bool) -> EngineBuilder = EngineBuilder::minmax, EngineBuilder::fast;
    fn(&EngineBuilder, &Model) -> Result<Engine> = EngineBuilder::build;
    fn(&Engine) -> Scorer = Engine::scorer;
    fn(&Engine) -> &str = Engine::model_name;
    fn(&Engine) -> Option<Precision> = Engine::precision;
    fn(&mut Scorer, Vec<AnyFrame>) -> Result<References> = Scorer::prepare;
    fn(&mut Scorer, Vec<(AnyFrame, Camera)>) -> Result<References> = Scorer::prepare_with_cameras;
    fn(&mut Scorer, Frame, Option<Camera>, Option<&IgnoreMask>) -> Result<References> = Scorer::prepare_masked;
    fn(&mut Scorer, AnyFrame, &References) -> Result<Assessment> = Scorer::assess;
    fn(&mut References, &References) -> Result<()> = References::append;
    fn(AnyFrame) -> AnyQuery = Query::new;
    fn(AnyQuery, &'static IgnoreMask) -> AnyQuery = Query::ignore;
    fn(AnyQuery, Camera) -> AnyQuery = Query::camera;
    fn(AnyQuery, &'static Depth) -> AnyQuery = Query::depth;
    fn(AnyQuery, AnyFrame, AnyFrame) -> AnyQuery = Query::partial;
    fn(Frame) -> Result<IgnoreMask> = IgnoreMask::new;

    fn(&Assessment) -> f32 = Assessment::score, Assessment::merit, Assessment::overlap, Assessment::sharpness, Assessment::color_shift;
    fn(&Assessment) -> &Map = Assessment::map, Assessment::partial, Assessment::mask;
    fn(&Assessment) -> Status = Assessment::status;
    fn(&Assessment) -> usize = Assessment::reference;
    fn(&Assessment) -> bool = Assessment::geometry_disagrees;
    fn(&Assessment) -> &[Region] = Assessment::regions;
    fn(&Assessment, usize, usize, usize, usize) -> Result<Region> = Assessment::roi;
    fn(&Assessment) -> (usize, usize) = Assessment::size;
    fn(&Assessment) -> Map = Assessment::weights;
    fn(Region) -> ([usize; 4], f32) = |own| ([own.x, own.y, own.width, own.height], own.score);
    fn(&Assessment) -> Option<f32> = Assessment::fidelity, Assessment::uncertainty, Assessment::pose_error;
    fn(&Assessment) -> Option<bool> = Assessment::wrong_pose;
    fn(&Assessment) -> Option<&Map> = Assessment::fidelity_map;
    fn(Region) -> Option<f32> = |own| own.fidelity;
    fn(&Map) -> usize = Map::width, Map::height;
    fn(&Map) -> &[f32] = Map::values;
    fn(&Map) -> f32 = Map::mean;
    fn(&Map, usize, usize) -> Map = Map::resized;

    fn(&'static [u8], usize, usize, PixelFormat) -> Result<AnyFrame> = Frame::new;
    fn(&'static [u8], FrameLayout) -> Result<AnyFrame> = Frame::with_layout;
    fn(&[&'static [u8]], FrameLayout) -> Result<AnyFrame> = Frame::from_planes;
    fn(&AnyFrame) -> usize = Frame::width, Frame::height;
    fn(usize, usize, PixelFormat) -> FrameLayout = FrameLayout::new;
    fn(FrameLayout, usize) -> FrameLayout = FrameLayout::stride, FrameLayout::chroma_stride, FrameLayout::rows;
    fn(FrameLayout, ColorRange) -> FrameLayout = FrameLayout::range;
    fn(FrameLayout, ColorMatrix) -> FrameLayout = FrameLayout::matrix;
    fn(&FrameLayout) -> usize = FrameLayout::width, FrameLayout::height;
    fn(&FrameLayout) -> Result<usize> = FrameLayout::frame_len;

    fn(CameraModel, usize, usize, &[f64]) -> Result<Camera> = Camera::new;
    fn(Camera, [f64; 4], [f64; 3]) -> Result<Camera> = Camera::with_pose;
    fn(Camera, [[f64; 4]; 4]) -> Result<Camera> = Camera::with_transform_matrix;
    fn(Camera, u8) -> Camera = Camera::with_exif_orientation;
    fn(&Camera, usize, usize) -> Result<Camera> = Camera::resized;
    fn(&Camera) -> CameraModel = Camera::model;
    fn(&Camera) -> usize = Camera::width, Camera::height;
    fn(&Camera) -> Vec<f64> = Camera::parameters;
    fn(&Camera) -> [f64; 4] = Camera::intrinsics;
    fn(&Camera) -> [[f64; 4]; 4] = Camera::transform_matrix;
    fn(&Camera, [f64; 2], f64) -> Option<[f64; 3]> = Camera::unproject;
    fn(&Camera, [f64; 3]) -> Option<[f64; 2]> = Camera::project;
    fn(Vec<f32>, usize, usize) -> Result<Depth> = Depth::new;
    fn(&Depth) -> usize = Depth::width, Depth::height;
    fn(&Depth) -> &[f32] = Depth::values;

    fn() -> Monitor = Monitor::new, Monitor::default;
    fn(Monitor, Duration) -> Monitor = Monitor::alarm_after;
    fn(Monitor, f32) -> Monitor = Monitor::max_shift, Monitor::min_score;
    fn(&mut Monitor, Duration, &Assessment) -> Result<Reading> = Monitor::observe;
    fn(Monitor, bool) -> Monitor = Monitor::lazy, Monitor::learn;
    fn(&mut Monitor, Duration, AnyQuery, &mut Scorer, &References) -> Result<(Reading, Option<Assessment>)> =
        Monitor::examine;
    fn(PathBuf) -> Result<watch::Config> = watch::Config::open;
    fn(&watch::Config) -> Vec<&str> = |config| config.cameras().collect();
    fn(&watch::Config, &Engine, usize) -> Result<(watch::Watcher, std::sync::mpsc::Receiver<watch::Event>)> =
        watch::Watcher::start;
    fn(watch::Line) -> (Option<String>, Option<&'static str>) = |line| (line.camera, line.alarm);
    fn(&Monitor, Duration) -> Option<Alarm> = Monitor::waiting;
    fn(Reading) -> (Option<Alarm>, Option<f32>, [f32; 3]) =
        |own| (own.alarm, own.shift, [own.light, own.focus, own.changed]);

    fn(PathBuf) -> Result<Image> = Image::open, Image::open_gray;
    fn(Frame) -> Image = Image::from_frame;
    fn(&Image) -> usize = Image::width, Image::height;
    fn(&Image) -> Frame = Image::frame;
    fn(&Image) -> &[u8] = Image::pixels;
    fn(&Image) -> u8 = Image::orientation;
    fn(&Image) -> (usize, usize) = Image::stored_size;
    fn(&'static Image, &Assessment) -> Mask = LossMask::good;
    fn(&'static Image, &Assessment, f32) -> Mask = LossMask::above;
    fn(&'static Image, &Assessment, f64) -> Mask = LossMask::best_share;
    fn(Mask, PathBuf) -> Result<()> = LossMask::write, LossMask::write_as_alpha;
    fn(Mask) -> Vec<u8> = LossMask::into_values;
    fn(PathBuf) -> Result<Cameras> = Cameras::open;
    fn(&Cameras) -> &[View] = Cameras::views;
    fn(&Cameras, PathBuf) -> Result<&View> = Cameras::find;
    fn(&View) -> &str = View::name;
    fn(&View) -> Option<(usize, usize)> = View::size;
    fn(&View, usize, usize) -> Result<Camera> = View::camera;
    fn(File, FrameLayout) -> Result<VideoReader<File>> = VideoReader::raw;
    fn(File) -> Result<VideoReader<File>> = VideoReader::y4m;
    fn(&VideoReader<File>) -> FrameLayout = VideoReader::layout;
    fn(&mut VideoReader<File>, &mut Vec<u8>) -> Result<bool> = VideoReader::read;
    fn(PathBuf, Option<f32>) -> Result<Depth> = io::read_depth;
    fn(PathBuf) -> Result<Tensor> = io::read_tensor;
    fn(PathBuf, &Tensor) -> Result<()> = io::write_tensor;
    fn(PathBuf, &Map, usize, usize) -> Result<()> = io::write_map_png;
    fn(PathBuf, &Assessment, Frame) -> Result<()> = io::write_heatmap;
    fn(PathBuf, fn(&mut dyn Write) -> std::io::Result<()>) -> Result<()> = io::write_whole;
    fn(&Assessment, Frame) -> Vec<u8> = io::heatmap;

    fn(Job) -> Result<Plan> = Plan::new;
    fn() -> Runner = Runner::new;
    fn(Runner, usize) -> Runner = Runner::threads;
    fn(&Runner, &Plan, &Engine, fn(Event) -> ControlFlow<()>) -> Result<Summary> = Runner::run;
    fn(&Runner, &Merge, fn(Event) -> ControlFlow<()>) -> Result<Summary> = Runner::merge;
    fn(&Engine, Settings) -> Result<RowScorer> = RowScorer::new;
    fn(&mut RowScorer, &Path, Option<&Path>) -> Row = RowScorer::score;
    fn(&mut [Row]) = batch::rank;
    fn(&Row) -> String = Row::json_line;

    fn(usize, Layout) -> Result<Preprocessor> = Preprocessor::new;
    fn(&mut Preprocessor, Frame, &mut [f32]) -> Result<()> = Preprocessor::image;
    fn(&mut Preprocessor, &[Frame], &mut [half::f16]) -> Result<()> = Preprocessor::batch;
    fn(&Preprocessor, usize) -> Result<Inputs<half::bf16>> = Preprocessor::inputs;
    fn(&mut Preprocessor, &[Sample], &mut Inputs<f32>) -> Result<()> = Preprocessor::fill;
    fn(AnyFrame, AnyFrame, AnyFrame, AnyFrame) -> Sample<'static> = Sample::new;
    fn(&Inputs<f32>) -> Option<Input<f32>> = |own| own.get("ref_img"), |own| own.iter().next();
    fn(Input<f32>) -> (&'static str, [usize; 4], &[f32]) = |own| (own.name, own.shape, own.values);

    fn(PathBuf) -> Result<Graph> = Graph::open;
    fn(&[u8]) -> Result<Graph> = Graph::from_bytes;
    fn(Graph, usize) -> Result<Graph> = Graph::threads;
    fn(&mut Graph, &[(&str, &Tensor)]) -> Result<Vec<(String, Tensor)>> = Graph::run;
    fn(&[usize], &[i64]) -> Result<Tensor> = Tensor::new;
    fn(&Tensor) -> &[usize] = Tensor::shape;
    fn(&Tensor) -> Option<&[half::f16]> = Tensor::values;

    fn(GridSample, Interpolation) -> GridSample = GridSample::interpolation;
    fn(GridSample, Padding) -> GridSample = GridSample::padding;
    fn(GridSample, bool) -> GridSample = GridSample::align_corners;
    fn(&GridSample, &ArrayRef4<f32>, &ArrayRef4<f32>) -> Result<Array4<f32>> =
        GridSample::channels_first, GridSample::channels_last;
    fn(&ArrayRef3<f32>, Axis) -> Result<Array3<f32>> = color::rgb_to_gray, color::rgb_to_yuv, color::yuv_to_rgb,
        color::rgb_to_yiq, color::yiq_to_rgb, color::rgb_to_hsv, color::hsv_to_rgb;
}

const fn shared<T: Clone + Send + Sync + std::fmt::Debug>() {}
const fn sent<T: Send + std::fmt::Debug>() {}

pin! {
    () = shared::<(Error, Model, Checkpoint, EngineBuilder, Engine, References, AnyQuery, Assessment)>(),
        shared::<(AnyFrame, Camera, Depth, IgnoreMask, Monitor, Image, Cameras, Mask, Tensor, GridSample)>(),
        shared::<(Job, Merge, Settings, Runner, Row, Summary)>(),
        sent::<(Plan, RowScorer, Scorer, Preprocessor, Inputs<f32>, Graph, VideoReader<File>)>();
}

#[test]
fn variants_keep_their_names() {
    assert_eq!([Status::Ok, Status::NoOverlap].map(Status::name), ["ok", "no_overlap"]);
    assert_eq!([Precision::F32, Precision::Int8].map(Precision::name), ["f32", "int8"]);
    assert_eq!(
        [Alarm::Covered, Alarm::Blurred, Alarm::Moved, Alarm::Degraded, Alarm::Stalled].map(Alarm::name),
        ["covered", "blurred", "moved", "degraded", "stalled"]
    );
    use CameraModel::*;
    assert_eq!(
        [SimplePinhole, Pinhole, SimpleRadial, Radial, OpenCv, FullOpenCv, OpenCvFisheye].map(CameraModel::name),
        ["SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV", "OPENCV_FISHEYE"]
    );
}
