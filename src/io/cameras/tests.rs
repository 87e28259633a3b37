//! One scene in each format: two cameras, the second one unit to the right of the first.

use super::parsing::MAX_VIEWS;
use super::scene::MAX_JSON_BYTES;
use super::*;
use crate::files;

const JSON: &str = r#"{"w": 200.0, "h": 100, "fl_x": 100, "k1": 0.125, "camera_model": "OPENCV", "frames": [
    {"file_path": "images\\a", "transform_matrix": [[1,0,0,0], [0,-1,0,0], [0,0,-1,0], [0,0,0,1]]},
    {"file_path": "./images/b c.png", "transform_matrix": [[1,0,0,1], [0,-1,0,0], [0,0,-1,0]], "cx": 100}]}"#;
/// The second camera stands at (1, 2, 3), and looks along the world's x.
const LIST: &str = r#"[{"id": 0, "img_name": "a.001", "width": 200, "height": 100, "position": [0, 0, 0],
    "rotation": [[1, 0, 0], [0, 1, 0], [0, 0, 1]], "fy": 100, "fx": 100},
    {"id": 1, "img_name": "b c.JPG", "width": 200, "height": 100, "position": [1.0, 2.0, 3.0],
    "rotation": [[0.0, 0.0, 1.0], [0.0, 1.0, 0.0], [-1.0, 0.0, 0.0]], "fy": 80.0, "fx": 120.0}]"#;
const CAMERAS: &str = "# A comment\n7 SIMPLE_RADIAL 200 100 100 100 50 0.125\n";
const IMAGES: &str = "1 1 0 0 0 0 0 0 7 a.jpg\n\n2 1 0 0 0 -1 0 0 7 b c.jpg\n1 2 -1 3 4 5 6 7 8 9 10 11\n";

fn binary_cameras(model: u32) -> Vec<u8> {
    let [count, width, height] = [1u64, 200, 100].map(u64::to_le_bytes);
    let parameters = [100.0, 100.0, 50.0, 0.125].map(f64::to_le_bytes);
    [&count[..], &7u32.to_le_bytes(), &model.to_le_bytes(), &width, &height, parameters.as_flattened()].concat()
}

fn binary_images() -> Vec<u8> {
    let image = |name: &[u8], x: f64| {
        let pose = [1.0, 0.0, 0.0, 0.0, x, 0.0, 0.0].map(f64::to_le_bytes);
        [&[1; 4], pose.as_flattened(), &7u32.to_le_bytes(), name, &1u64.to_le_bytes(), &[9; 24]].concat()
    };
    [2u64.to_le_bytes().into(), image(b"a.jpg\0", 0.0), image(b"b c.jpg\0", -1.0)].concat()
}

fn open(files: &[(&str, &[u8])], path: &str) -> Result<Cameras> {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        files::write_whole(folder.path().join(name), |writer| writer.write_all(bytes)).unwrap();
    }
    Cameras::open(folder.path().join(path))
}

fn json(text: &str) -> Result<Cameras> {
    open(&[("transforms.json", text.as_bytes())], "transforms.json")
}

/// The scene with more keys at its top.
fn with_keys(keys: &str) -> Result<Cameras> {
    json(&JSON.replacen('{', &format!("{{{keys}, "), 1))
}

fn text(cameras: &str, images: &str) -> Result<Cameras> {
    open(&[("cameras.txt", cameras.as_bytes()), ("images.txt", images.as_bytes())], "images.txt")
}

fn binary(cameras: &[u8], images: &[u8]) -> Result<Cameras> {
    open(&[("sparse/0/cameras.bin", cameras), ("sparse/0/images.bin", images)], "")
}

#[test]
fn every_format_gives_the_same_cameras() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', " \r\n\r\n"));
    let angle = JSON.replace(r#""w": 200.0, "h": 100, "fl_x": 100"#, r#""camera_angle_x": 1.5707963267948966"#);
    for (index, cameras) in [
        json(JSON),
        json(&windows(JSON)),
        open(&[("a.json", &Vec::from_iter(windows(JSON).encode_utf16().flat_map(u16::to_le_bytes)))], "a.json"),
        with_keys("// A comment\n\"k4\": 1e-9, /* another */ \"latlong\": false, \"n_frames\": 2"),
        json(&JSON.replace(r#""fl_x": 100"#, r#""fl_x": 7, "x_fov": 90"#)),
        json(
            &JSON
                .replace(r#""fl_x": 100"#, r#""fl_x": 7, "fl_y": 7"#)
                .replace(r#""file_path""#, "fl_x: 100, file_path"),
        ),
        json(
            &JSON
                .replace(r#""fl_x": 100"#, r#""fl_x": 7"#)
                .replace(r#""file_path""#, "camera_angle_x: 1.5707963268, file_path"),
        ),
        json(&JSON.replace("transform_matrix", "transform_matrix_start")),
        json(&JSON.replace(r#""frames": ["#, r#""is_fisheye": 0, "n_frames": 2.0, "frames": [null, {}, "#)),
        json(&JSON.replace(r#""fl_x": 100"#, r#""fl_x": "100", "depth_path": "a", "depth_file_path": "a""#)),
        open(&[("transforms_test.json", angle.replace(r#", "cx": 100"#, "").as_bytes())], ""),
        text(CAMERAS, IMAGES),
        text(&windows(CAMERAS), &windows(IMAGES)),
        text(CAMERAS, &IMAGES.replace("\n\n", "\n")),
        text(&CAMERAS.replace('\n', "\r"), &format!("# A comment\n{IMAGES}").replace('\n', "\r")),
        binary(&binary_cameras(2), &binary_images()),
    ]
    .into_iter()
    .enumerate()
    {
        let cameras = cameras.unwrap();
        let pixels = ["renders/a.png", "b c.png"].map(|image| {
            let camera = cameras.find(image).unwrap().camera(100, 50).unwrap();
            camera.project([1.0, 0.0, 2.0]).unwrap().map(|value| value as f32)
        });
        assert_eq!(pixels, [[75.78125, 25.0], [50.0, 25.0]], "{index}");
    }
}

#[test]
fn faults_name_the_file_and_the_cause() {
    let images = binary_images();
    for (result, file, cause) in [
        (json(&JSON.replace("OPENCV", "EQUIRECTANGULAR")), "transforms.json", "\"EQUIRECTANGULAR\" is not supported"),
        (with_keys(r#""k4": 0.1"#), "transforms.json", "OPENCV_FISHEYE"),
        (with_keys(r#""latlong": true"#), "transforms.json", "latlong"),
        (with_keys(r#""equirectangular": 1"#), "transforms.json", "equirectangular"),
        (with_keys(r#""orthographic": true"#), "transforms.json", "orthographic"),
        (with_keys(r#""ftheta_p0": 0"#), "transforms.json", "ftheta_p0"),
        (with_keys(r#""normal_mts_args": {}"#), "transforms.json", "normal_mts_args"),
        (with_keys(&format!("a: {}", "[".repeat(100_000))), "transforms.json", "nested"),
        (json(&JSON.replace("fl_x", "focal")), "transforms.json", "no fl_x"),
        (
            json(&JSON.replace("[0,0,0,1]", "[3,0,0,1]").replace("0]], ", "0], [3,0,0,1]], ")),
            "transforms.json",
            "transposed",
        ),
        (json(&JSON.replace("[0,-1,0,0]", "[0,1,0,0]")), "transforms.json", "mirror"),
        (json(&format!("{{\"frames\": [{}", "{},".repeat(MAX_VIEWS + 1))), "transforms.json", "limit"),
        (json("[]"), "transforms.json", "img_name"),
        (json(&LIST.replace("img_name", "name")), "transforms.json", "img_name"),
        (json(&LIST.replace("fy", "focal")), "transforms.json", "fy is missing"),
        (json(&LIST[..LIST.len() - 1]), "transforms.json", "not a valid cameras.json"),
        (json(&"[".repeat(100_000)), "transforms.json", "nested"),
        (json(&format!("[{}", "{},".repeat(MAX_VIEWS + 2))), "transforms.json", "limit"),
        (json("{}"), "transforms.json", "no images"),
        (text(&CAMERAS.replace("SIMPLE_RADIAL", "FOV"), IMAGES), "cameras.txt", "line 2: the camera model \"FOV"),
        (text("# None", IMAGES), "cameras.txt", "no cameras"),
        (text(CAMERAS, ""), "images.txt", "no images"),
        (text(CAMERAS, &IMAGES.replace("7 b", "8 b").replace('\n', "\r")), "images.txt", "line 3:"),
        (text(&CAMERAS.replace('.', ","), IMAGES), "cameras.txt", "0,125"),
        (text(CAMERAS, &IMAGES.replace("7 b", "8 b")), "images.txt", "line 3: the model has no camera"),
        (binary(&binary_cameras(10), &images), "cameras.bin", "THIN_PRISM_FISHEYE"),
        (binary(&binary_cameras(2), &images[..images.len() - 1]), "images.bin", "cut short"),
        (binary(&binary_cameras(2), &[0xff; 8]), "images.bin", "limit"),
        (json(JSON).and_then(|cameras| cameras.find("c.png").map(|_| cameras.clone())), "c.png", "no camera"),
    ] {
        let error = result.unwrap_err();
        assert!(error.file().unwrap().ends_with(file) && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn each_fisheye_model_draws_a_ray_at_its_angle() {
    let angle = 0.5f64.atan();
    let expected = [100.0 + 100.0 * angle * (1.0 + 0.125 * angle * angle), 50.0];
    for cameras in [
        with_keys(r#""is_fisheye": true"#),
        json(&JSON.replace("OPENCV", "OPENCV_FISHEYE")),
        text(&CAMERAS.replace("RADIAL", "RADIAL_FISHEYE"), IMAGES),
        text("7 OPENCV_FISHEYE 200 100 100 100 100 50 0.125 0 0 0", IMAGES),
        binary(&binary_cameras(8), &binary_images()),
    ] {
        let camera = cameras.unwrap().find("a.png").unwrap().camera(200, 100).unwrap();
        assert_eq!(camera.project([1.0, 0.0, 2.0]).unwrap().map(|at| at as f32), expected.map(|at| at as f32));
    }
}

#[test]
fn a_lost_pose_spoils_only_its_own_view() {
    let first = "[[1,0,0,0], [0,-1,0,0], [0,0,-1,0], [0,0,0,1]]";
    let filled = ["NaN", "-Infinity", "null", "\"nan\"", "0"]
        .map(|value| format!("[{}]", [&format!("[{}]", [value; 4].join(","))[..]; 4].join(",")));
    let lost =
        filled.iter().map(String::as_str).chain(["null", "[]", "NaN"]).map(|lost| json(&JSON.replace(first, lost)));
    for cameras in lost.chain([text(CAMERAS, &IMAGES.replacen("1 1 0", "1 nan 0", 1))]) {
        let cameras = cameras.unwrap();
        let [a, b] = ["a.png", "b c.png"].map(|image| cameras.find(image).unwrap().camera(200, 100));
        assert!(a.unwrap_err().to_string().contains("cannot be used") && b.is_ok());
    }
}

#[test]
fn the_cameras_of_3dgs_are_read_from_their_file_or_folder() {
    let pixel = |cameras: &Cameras| {
        let camera = cameras.find("renders/b c.png").unwrap().camera(100, 50).unwrap();
        camera.project([5.0, 3.0, 2.0]).unwrap().map(|value| value as f32)
    };
    for path in ["", "cameras.json"] {
        let cameras = open(&[("cameras.json", LIST.as_bytes()), ("input.ply", b"")], path).unwrap();
        assert_eq!(pixel(&cameras), [65.0, 35.0]);
        assert_eq!(cameras.find("a.001.png").unwrap().name(), "a.001");
        assert!(cameras.points_file().unwrap().ends_with("input.ply"));
    }
    assert_eq!(
        pixel(&json(&format!("\u{feff}\r\n// A comment\n{}", LIST.replace("120.0", "\"120\""))).unwrap()),
        [65.0, 35.0]
    );
    assert_eq!(pixel(&json(&LIST.replace("120.0", "120, cx: 90, cy: 60")).unwrap()), [60.0, 40.0]);

    let files = [("cameras.json", LIST), ("sparse/0/cameras.txt", CAMERAS), ("sparse/0/images.txt", IMAGES)];
    let scene = open(&files.map(|(name, text)| (name, text.as_bytes())), "").unwrap();
    assert!(scene.files()[0].ends_with("cameras.txt"));
    // 3DGS drops the folders of a Blender scene's train/r_0 and test/r_0.
    assert!(json(&LIST.replace("a.001", "r_0").replace("b c.JPG", "r_0")).unwrap().find("test/r_0.png").is_err());
}

#[test]
fn a_bad_entry_of_3dgs_costs_only_itself() {
    for (sound, damaged, cause) in [
        ("[0, 0, 0]", "[NaN, 0, 0]", "position"),
        ("[0, 0, 0]", "null", "position"),
        ("[1, 0, 0], ", "", "rotation"),
        ("[1, 0, 0]", "[-1, 0, 0]", "mirror"),
        ("200", "-200", "each side"),
        ("\"fx\": 100", "\"fx\": {}", "fx"),
        ("\"fx\": 100", "\"fx\": 100, cx: 0.5", "cx"),
        ("\"a.001\"", "null", "no camera"),
        ("\"a.001\"", "\"\"", "no camera"),
    ] {
        let cameras = json(&LIST.replacen(sound, damaged, 1).replacen('[', "[null, 7, [], ", 1)).unwrap();
        let [a, b] = ["a.001.png", "b c.png"].map(|image| cameras.find(image)?.camera(200, 100));
        assert!(a.as_ref().is_err_and(|error| error.to_string().contains(cause)) && b.is_ok(), "{damaged}: {a:?}");
    }
}

#[test]
fn of_several_models_the_one_with_the_images_is_used() {
    let other = IMAGES.replace("a.jpg", "x.jpg").replace("b c", "y");
    let files =
        [("0/cameras.txt", CAMERAS), ("0/images.txt", &other), ("1/cameras.txt", CAMERAS), ("1/images.txt", IMAGES)];
    let cameras = open(&files.map(|(name, text)| (name, text.as_bytes())), "").unwrap();
    assert!(cameras.find("a.png").unwrap_err().to_string().contains("1/, whose coordinates"));
    assert!(cameras.with_model_of(["a.png", "b c.png", "x.png"].iter()).find("a.png").is_ok());
}

#[test]
fn a_file_past_the_limit_is_not_read() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(MAX_JSON_BYTES + 1).unwrap();
    assert!(Cameras::open(&file).unwrap_err().to_string().contains("limit of 256 MiB"));
}
