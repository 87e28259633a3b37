//! Results that no restructuring may change, under models with made-up weights: each named input, and one whole run.
//! After a deliberate change, a failing test names the file that replaces the one in `tests/data/pinned`.

use std::fs;
use std::path::Path;

use priqa::io::Image;
use priqa::onnx::Tensor;
use priqa::{Assessment, Engine, Model};
use serde_json::{Map, Value, json};

use crate::graphs::{Builder, FLOAT};
use crate::support::*;
use crate::version1;

const TOLERANCE: f64 = 1e-4;
/// A prime, so that the samples of an input fall on all of its channels, rows and columns.
const SAMPLES: usize = 127;

/// The path to the first difference, if there is one. Objects may gain fields.
fn difference(now: &Value, pinned: &Value) -> Option<String> {
    let below = |key: &dyn std::fmt::Display, now, pinned| Some(format!("/{key}{}", difference(now, pinned)?));
    match (now, pinned) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().find_map(|(key, field)| below(key, &now[key], field))
        }
        (Value::Array(now), Value::Array(pinned)) if now.len() == pinned.len() => {
            now.iter().zip(pinned).enumerate().find_map(|(index, (now, pinned))| below(&index, now, pinned))
        }
        (Value::Number(a), Value::Number(b)) if (a.as_f64()? - b.as_f64()?).abs() <= TOLERANCE => None,
        _ => (now != pinned).then(|| format!(" is {now}, but was {pinned}")),
    }
}

/// Compares with the pinned file, which has one entry a line.
#[track_caller]
fn assert_pinned(name: &str, entries: Map<String, Value>) {
    let lines: Vec<_> = entries.iter().map(|(key, value)| format!("{}: {value}", json!(key))).collect();
    let fresh = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::write(&fresh, format!("{{\n{}\n}}\n", lines.join(",\n"))).unwrap();
    let pinned = fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/pinned").join(name)).unwrap();
    let pinned: Map<String, Value> = serde_json::from_slice(&pinned).unwrap();
    assert!(entries.keys().eq(pinned.keys()), "other entries than were pinned; see {}", fresh.display());
    if let Some(difference) = difference(&entries.into(), &pinned.into()) {
        panic!("{difference}; see {}", fresh.display());
    }
}

/// A graph whose map is the input itself, in 16 rows.
fn showing(name: &str, shape: &str) -> Vec<u8> {
    let graph =
        Builder::default().input(name, FLOAT, shape).constant("rows", &Tensor::new(&[2], &[16i64, -1]).unwrap());
    graph.node("Reshape", &[name, "rows"], "map", &[]).bytes(17)
}

fn assess(packed: &[u8]) -> Assessment {
    let [query, reference] = [QUERY, REFERENCE].map(|path| Image::open(path).unwrap());
    let mut scorer = Engine::builder().threads(1).build(&Model::from_bytes(packed).unwrap()).unwrap().scorer();
    let references = scorer.prepare([reference.frame()]).unwrap();
    scorer.assess(query.frame(), &references).unwrap()
}

fn sampled(map: &priqa::Map) -> Value {
    let (values, rounded) = (map.values(), |value: f32| (f64::from(value) * 1e5).round() / 1e5);
    let samples: Vec<_> = (0..SAMPLES).map(|at| rounded(values[at * values.len() / SAMPLES])).collect();
    json!({"len": values.len(), "mean": rounded(map.mean()), "samples": samples})
}

#[test]
fn named_inputs_keep_their_values() {
    let inputs = [
        ("best_match", "1 1 16 16"),
        ("partial_map", "1 1 16 16"),
        ("partial_mask", "1 1 16 16"),
        ("query_features", "1 16 16 384"),
        ("query_texture", "1 4 32 32"),
        ("matched_features", "1 16 16 384"),
        ("matched_texture", "1 4 16 16"),
        ("match_cues", "1 8 16 16"),
        ("feature_cues", "1 8 16 16"),
        ("detail_cues", "1 12 16 16"),
    ];
    let pin = |(name, shape): (&str, &str)| {
        (name.to_string(), sampled(assess(&version1::packed_model(&showing(name, shape))).map()))
    };
    assert_pinned("inputs.json", inputs.into_iter().map(pin).collect());
}

#[test]
fn the_inputs_of_version_2_keep_their_values() {
    let completion = showing("motion_cues", "1 4 16 16");
    let inputs = [
        ("pixel_cues", "1 36 128 128"),
        ("pooled_cues", "1 36 32 32"),
        ("quality_map", "1 1 32 32"),
        ("best_match", "1 1 32 32"),
    ];
    let mut entries = Map::new();
    for (name, shape) in inputs {
        let assessment = assess(&version1::packed_model_2(&completion, &showing(name, shape)));
        entries.insert(name.into(), sampled(assessment.fidelity_map().unwrap()));
        entries.insert("motion_cues".into(), sampled(assessment.map()));
    }
    assert_pinned("inputs_2.json", entries);
}

/// JSON as it is, with paths relative to `root`; an image by its pixels; and any other file by its bytes.
fn content(path: &Path, root: &Path) -> Value {
    let bytes = fs::read(path).unwrap();
    let digest = |bytes| format!("{:08x}", crc32fast::hash(bytes));
    match path.extension().unwrap_or_default().to_str().unwrap() {
        "jsonl" => serde_json::Deserializer::from_slice(&bytes).into_iter::<Value>().map(Result::unwrap).collect(),
        "json" => {
            let text = str::from_utf8(&bytes).unwrap().replace(root.to_str().unwrap(), "");
            let mut object: Map<String, Value> = serde_json::from_str(&text).unwrap();
            object.remove("priqa");
            object.into()
        }
        "png" => {
            let image = image::load_from_memory(&bytes).unwrap();
            format!("{}x{} {:?} {}", image.width(), image.height(), image.color(), digest(image.as_bytes())).into()
        }
        _ => digest(&bytes).into(),
    }
}

#[test]
fn a_whole_run_keeps_its_rows_and_files() {
    let sandbox = version1::sandbox();
    let poster = image::open(CLEAN).unwrap().resize_exact(320, 120, image::imageops::FilterType::Nearest);
    let save = |name: &str, image: image::DynamicImage| {
        sandbox.write(name, []);
        image.save(sandbox.path(name)).unwrap();
    };
    let view = |step: u32| poster.crop_imm(40 * step, 0, 160, 120);
    let mut spoilt = view(1);
    image::imageops::replace(&mut spoilt, &image::DynamicImage::from(noise(50, 40)), 90, 20);
    for (name, image) in [
        ("photos/0.png", view(0)),
        ("photos/4.png", view(4)),
        ("candidates/1/good.png", view(1)),
        ("candidates/1/spoilt.png", spoilt),
        ("candidates/1/copy.png", view(0)),
        ("candidates/3/good.png", view(3)),
        ("clock.png", image::GrayImage::from_fn(8, 8, |x, y| [255 * u8::from(x < 2 && y == 0)].into()).into()),
    ] {
        save(name, image);
    }
    let frame = |step: u32| {
        let pose = json!([[1, 0, 0, 0.5 * f64::from(step)], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]);
        json!({"file_path": format!("{step}.png"), "transform_matrix": pose})
    };
    let cameras = json!({"w": 160, "h": 120, "fl_x": 160, "fl_y": 160, "frames": ([0, 1, 3, 4].map(frame))});
    sandbox.write("transforms.json", cameras.to_string());

    let job = "score candidates -r photos --model whole.priqa --cameras transforms.json --ignore clock.png \
               --roi 8,8,60,40 --masks nerfstudio --keep 70 --npy -o run/out --export run/set --format jsonl";
    let run = sandbox.run(&job.split_whitespace().collect::<Vec<_>>()).expect(0, &[]);
    assert_eq!(run.stdout, fs::read_to_string(sandbox.path("run/out/results.jsonl")).unwrap());
    let files = walkdir::WalkDir::new(sandbox.path("run")).into_iter().map(Result::unwrap);
    // A ledger's digests cover the sandbox's path and priqa's version.
    let is_ledger = |entry: &walkdir::DirEntry| entry.file_name().to_string_lossy().starts_with(".priqa-");
    let entries = files.filter(|entry| entry.file_type().is_file() && !is_ledger(entry)).map(|entry| {
        let name = entry.path().strip_prefix(sandbox.path("run")).unwrap().to_str().unwrap().replace('\\', "/");
        (name, content(entry.path(), &sandbox.path("")))
    });
    assert_pinned("run.json", entries.collect());
}
