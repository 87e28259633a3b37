//! The engine, as a program that embeds it sees it.

use priqa::io::{Cameras, Image, write_map_png};
use priqa::onnx::Graph;
use priqa::{Assessment, Engine, ErrorKind, Model, Precision};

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
fn int8_scores_as_f32_does() {
    let exact = Engine::builder().threads(1).precision(Precision::F32).build(&MODEL).unwrap();
    let (exact, quantised) = (assess(&exact).score(), assess(&ENGINE).score());
    assert!(exact != quantised && (exact - quantised).abs() < 0.01, "{exact} against {quantised}");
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
