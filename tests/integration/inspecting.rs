//! `priqa inspect`, on the toy scene.

use priqa::io::Cameras;
use priqa::splat::Splat;
use serde_json::{Value, json};

use crate::support::{Sandbox, rgb};
use crate::toy::{self, BLURRED, FLOATERS, psnr};

const SCENE: &str = "-r photos --cameras transforms.json --views 4 --format jsonl";

fn has_place(line: &Value, cause: &str, position: [f32; 3], within: f64) -> bool {
    let gap = |place: &Value| {
        (0..3).map(|k| (place["position"][k].as_f64().unwrap() - f64::from(position[k])).powi(2)).sum::<f64>()
    };
    line["places"].as_array().unwrap().iter().any(|place| place["cause"] == cause && gap(place).sqrt() < within)
}

fn photo_psnr(sandbox: &Sandbox, splat: &str) -> f64 {
    let camera = Cameras::open(sandbox.path("transforms.json")).unwrap().views()[6].camera(480, 360).unwrap();
    let render = Splat::open(sandbox.path(splat)).unwrap().render(&camera, [0; 3]).unwrap();
    psnr(render.image.pixels(), &rgb(sandbox.path("photos/06.png")))
}

#[test]
fn faults_become_places_and_floaters_go() {
    let sandbox = toy::sandbox();
    let input = std::fs::read(sandbox.path("scene.ply")).unwrap();
    let line = sandbox
        .run_line(&format!("inspect scene.ply {SCENE} -o out --clean clean.ply"))
        .expect(0, &[])
        .rows()
        .remove(0);
    assert!(FLOATERS.into_iter().all(|floater| has_place(&line, "floater", floater, 0.1)), "{line}");
    assert!(has_place(&line, "blurred", BLURRED, 0.6) && !has_place(&line, "floater", BLURRED, 1.0), "{line}");
    assert!(["view", "photo"].iter().all(|file| sandbox.path(line["places"][0][file].as_str().unwrap()).is_file()));
    assert!(photo_psnr(&sandbox, "clean.ply") > photo_psnr(&sandbox, "scene.ply") + 3.0);

    // The floaters are the file's last 36 rows.
    let cleaned = std::fs::read(sandbox.path("clean.ply")).unwrap();
    let rows = |bytes: &[u8]| {
        Vec::from_iter(
            bytes[bytes.windows(7).position(|own| own == b"header\n").unwrap() + 7..].chunks(56).map(<[u8]>::to_vec),
        )
    };
    let (before, after) = (rows(&input), rows(&cleaned));
    let mut rest = before[..before.len() - 36].iter();
    assert!(after.iter().all(|row| rest.any(|own| own == row)) && after.len() + 60 > before.len());
    assert!(std::fs::read(sandbox.path("scene.ply")).unwrap() == input);

    assert_eq!(Splat::open(sandbox.path("out/scene/quality.ply")).unwrap().count() as u64, line["gaussians"]);
    assert_eq!(Cameras::open(sandbox.path("out/scene/next.json")).unwrap().views().len(), 4);
    sandbox.run_line("render scene.ply --cameras out/scene/transforms.json -o again").expect(0, &[]);
    assert!(psnr(&rgb(sandbox.path("again/0002.png")), &rgb(sandbox.path("out/scene/views/0002.png"))) > 50.0);
}

#[test]
fn the_sound_splat_wins_and_loses_nothing() {
    let sandbox = toy::sandbox();
    let lines = sandbox.run_line(&format!("inspect scene.ply sound.ply {SCENE}")).expect(0, &["sound.ply is"]).rows();
    assert!(
        lines[1]["rank"] == 1 && lines[1]["lead"].as_f64().unwrap() > 0.01 && lines[0]["lead"].is_null(),
        "{lines:?}"
    );
    assert!(lines[1]["contradicted"] == 0 && !has_place(&lines[1], "floater", [0.0; 3], 99.0), "{}", lines[1]);
    let alone =
        sandbox.run_line(&format!("inspect sound.ply {SCENE} --threads 1 --fail-below 0.999")).expect(1, &[]).rows();
    assert!((alone[0]["merit"].as_f64().unwrap() - lines[1]["merit"].as_f64().unwrap()).abs() < 0.01);
}

#[test]
fn other_coordinates_are_refused_unless_nerfstudios_file_explains_them() {
    let sandbox = toy::sandbox();
    // The cameras' coordinates are twice the splat's, with x and y changed round, z mirrored, and 1 added to x.
    let mut cameras: Value = serde_json::from_slice(&std::fs::read(sandbox.path("transforms.json")).unwrap()).unwrap();
    for frame in cameras["frames"].as_array_mut().unwrap() {
        let [x, y, z, last]: [[f64; 4]; 4] = serde_json::from_value(frame["transform_matrix"].take()).unwrap();
        let moved = |[a, b, c, along]: [f64; 4], shift: f64| [a, b, c, 2.0 * along + shift];
        frame["transform_matrix"] = json!([moved(y, 1.0), moved(x, 0.0), moved(z.map(|own| -own), 0.0), last]);
    }
    sandbox.write("transforms.json", cameras.to_string());
    let job = format!("inspect scene.ply {SCENE} -o out");
    sandbox.run_line(&job).expect(3, &["scene.ply", "coordinates", "dataparser_transforms.json"]);
    assert!(!sandbox.path("out").exists());
    let transform = json!({ "transform": [[0, 1, 0, 0], [1, 0, 0, -1], [0, 0, -1, 0]], "scale": 0.5 });
    sandbox.write("dataparser_transforms.json", transform.to_string());
    let (line, [x, y, z]) = (sandbox.run_line(&job).expect(0, &[]).rows().remove(0), FLOATERS[0]);
    assert!(has_place(&line, "floater", [2.0 * y + 1.0, 2.0 * x, -2.0 * z], 0.2), "{line}");
}

#[test]
fn nothing_of_a_users_is_written_over() {
    let sandbox = toy::sandbox();
    sandbox.write("out/scene/next.json", "mine");
    let before = sandbox.contents("");
    sandbox.run_line(&format!("inspect scene.ply {SCENE} --clean scene.ply")).expect(2, &["it is an input"]);
    sandbox.run_line(&format!("inspect scene.ply {SCENE} --clean sound.ply")).expect(2, &["sound.ply"]);
    sandbox.run_line(&format!("inspect scene.ply sound.ply {SCENE} --clean new.ply")).expect(2, &["one splat"]);
    sandbox.run_line(&format!("inspect scene.ply {SCENE} -o out")).expect(2, &["next.json"]);
    assert_eq!(sandbox.contents(""), before);
}
