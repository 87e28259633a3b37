//! The engine, as a program that embeds it sees it.

use std::time::Duration;

use priqa::io::{Cameras, Image, LossMask, heatmap, write_heatmap, write_map_png};
use priqa::onnx::Graph;
use priqa::{Assessment, Engine, ErrorKind, Frame, IgnoreMask, Model, PixelFormat, Query, Scorer};
use rayon::prelude::*;

use crate::support::*;

fn assess(engine: &Engine) -> Assessment {
    let mut scorer = engine.scorer();
    let references = scorer.prepare([Image::open(REFERENCE).unwrap().frame()]).unwrap();
    scorer.assess(Image::open(QUERY).unwrap().frame(), &references).unwrap()
}

#[test]
fn threads_share_an_engine_and_its_references() {
    let engine = Engine::builder().threads(2).build(&MODEL).unwrap();
    let query = Image::open(QUERY).unwrap();
    let references = engine.scorer().prepare([Image::open(REFERENCE).unwrap().frame()]).unwrap();
    let expected = assess(&ENGINE);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                assert_eq!(engine.scorer().assess(query.frame(), &references).unwrap().map(), expected.map())
            });
        }
    });
    assert_eq!(ENGINE.scorer().assess(query.frame(), &references).unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(ENGINE.scorer().prepare([]).unwrap_err().kind(), ErrorKind::Usage);
}

#[test]
fn scorers_in_a_rayon_pool_take_turns_on_a_threaded_engine() {
    let engine = Engine::builder().threads(2).build(&MODEL).unwrap();
    let query = Image::open(QUERY).unwrap();
    let references = engine.scorer().prepare([Image::open(REFERENCE).unwrap().frame()]).unwrap();
    let (sender, receiver) = std::sync::mpsc::channel();
    // A deadlock must fail the test, and not hang it.
    std::thread::spawn(move || {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        let score = |scorer: &mut Scorer, frame| scorer.assess(frame, &references).unwrap().score();
        let frames = [query.frame(); 6];
        let scores: Vec<_> = pool.install(|| frames.into_par_iter().map_init(|| engine.scorer(), score).collect());
        sender.send(scores).unwrap();
    });
    assert_eq!(receiver.recv_timeout(Duration::from_secs(120)).unwrap(), [assess(&ENGINE).score(); 6]);
}

#[test]
fn weights_spread_the_map_and_leave_ignored_pixels_out() {
    let (mut scorer, query) = (ENGINE.scorer(), Image::open(QUERY).unwrap());
    let references = scorer.prepare([Image::open(REFERENCE).unwrap().frame()]).unwrap();
    let top_left = IgnoreMask::new(Frame::new(&[255, 0, 0, 0], 2, 2, PixelFormat::Gray).unwrap()).unwrap();
    let assessment = scorer.assess(Query::new(query.frame()).ignore(&top_left), &references).unwrap();
    let (weights, (width, height)) = (assessment.weights(), assessment.size());
    assert_eq!([(weights.width(), weights.height()), (query.width(), query.height())], [(width, height); 2]);
    assert!(weights.values().iter().all(|weight| (0.0..=1.0).contains(weight)));
    assert!(weights.values().chunks(width).take(height / 2).all(|row| row[..width / 2].iter().all(|&w| w == 0.0)));
    let smear = assessment.regions()[0];
    let at_smear = weights.values()[(smear.y + smear.height / 2) * width + smear.x + smear.width / 2];
    assert!(at_smear < 0.5 && weights.values().iter().any(|&weight| weight > 0.95), "{at_smear}");
}

#[test]
fn masks_and_heat_maps_in_memory_equal_their_files() {
    let (sandbox, assessment, query) = (Sandbox::new(), assess(&ENGINE), Image::open(QUERY).unwrap());
    LossMask::best_share(&query, &assessment, 0.7).write(sandbox.path("mask.png")).unwrap();
    write_heatmap(sandbox.path("heat.png"), &assessment, query.frame()).unwrap();
    let bytes = |name| image::open(sandbox.path(name)).unwrap().into_bytes();
    let copy = Image::from_frame(query.frame());
    assert!(LossMask::best_share(&copy, &assessment, 0.7).into_values() == bytes("mask.png"));
    assert!(heatmap(&assessment, copy.frame()) == bytes("heat.png"));
}

#[test]
fn an_error_keeps_its_source() {
    let error = Model::open(Sandbox::new().path("missing.priqa")).unwrap_err();
    let source = std::error::Error::source(&error).and_then(|source| source.downcast_ref::<std::io::Error>());
    assert_eq!(source.map(std::io::Error::kind), Some(std::io::ErrorKind::NotFound));
}

#[test]
fn errors_have_the_documented_kinds() {
    let (sandbox, assessment) = (Sandbox::new(), assess(&ENGINE));
    sandbox.write("text", "text");
    let (text, map) = (sandbox.path("text"), assessment.map());
    for (result, kind, names_a_file) in [
        (Image::open(&text).map(drop), ErrorKind::Input, true),
        (Cameras::open(&text).map(drop), ErrorKind::Input, true),
        (assessment.roi(999, 0, 1, 1).map(drop), ErrorKind::Input, false),
        (write_map_png(text.join("map.png"), map, 1, 1), ErrorKind::Output, true),
        (write_map_png(sandbox.path("map.png"), map, 0, 1), ErrorKind::Usage, false),
        (Engine::builder().threads(0).build(&MODEL).map(drop), ErrorKind::Usage, false),
        (Model::open(&text).map(drop), ErrorKind::Model, true),
        (Graph::open(&text).map(drop), ErrorKind::Graph, true),
    ] {
        let error = result.unwrap_err();
        assert_eq!((error.kind(), error.file().is_some()), (kind, names_a_file), "{error}");
    }
}
