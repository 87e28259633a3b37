//! The settings that rows depend on, and the form in which they are stored and compared.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::preset::{MaskPreset, MaskUse};
use super::shard::Shard;
use super::spelling::{path_of, spelled};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};

/// Everything that a row or its files depend on, apart from the engine and the contents of the input files.
/// Results are resumed or merged only under equal settings. Start from [`Settings::default`].
///
/// `depth`, `ignore`, `valid`, `truth`, `partial_map` and `partial_mask` each take one file for all queries, or a folder whose files are
/// named as the queries are.
// Every field that is serialised is stored and compared. A new one must default to `None`, `false` or an empty list,
// which are not stored, so that earlier results still resume.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Settings {
    /// Real photos of the scene, or folders of them, which all queries share.
    #[serde(rename = "reference", serialize_with = "paths_as_text")]
    pub references: Vec<PathBuf>,
    /// The cameras of the images, against which poses are checked: a `transforms.json`, or a COLMAP model.
    #[serde(serialize_with = "path_as_text")]
    pub cameras: Option<PathBuf>,
    /// Align by the queries' depth along the optical axis. It needs `cameras`.
    #[serde(serialize_with = "path_as_text")]
    pub depth: Option<PathBuf>,
    /// Multiplies depth into the cameras' unit; by default 1 for floats, and 0.001 for integers.
    #[serde(serialize_with = "f32_as_text")]
    pub depth_scale: Option<f32>,
    /// The caller's own partial maps, in place of the first stage's. They need `partial_mask`.
    #[serde(serialize_with = "path_as_text")]
    pub partial_map: Option<PathBuf>,
    /// The masks of those partial maps.
    #[serde(serialize_with = "path_as_text")]
    pub partial_mask: Option<PathBuf>,
    /// Leave out what is white in this image.
    #[serde(serialize_with = "path_as_text")]
    pub ignore: Option<PathBuf>,
    /// Leave out what is black in this image, as in the masks of COLMAP and nerfstudio.
    #[serde(serialize_with = "path_as_text")]
    pub valid: Option<PathBuf>,
    /// What images with alpha are laid over.
    #[serde(skip_serializing_if = "Background::is_auto")]
    pub background: Background,
    /// The true photos, against which rows get `psnr` and `ssim`.
    #[serde(serialize_with = "path_as_text")]
    pub truth: Option<PathBuf>,
    /// No image is its own reference, so a capture can be scored against itself.
    pub leave_one_out: bool,
    /// Boxes to score as well, each as `[x, y, width, height]` in pixels from the top left corner.
    #[serde(rename = "roi")]
    pub rois: Vec<[usize; 4]>,
    /// Also write each map's own values as float32 `.npy`.
    pub npy: bool,
    /// Write a loss mask for each query. With `keep`, `keep_above`, `soft` or an export, the default is [`MaskPreset::Plain`].
    pub masks: Option<MaskPreset>,
    /// The percentage of each image's foreground that its mask keeps, the best first; up to 1, the fraction. Without it,
    /// a mask keeps [what is good](crate::io::LossMask::good).
    pub keep: Option<f64>,
    /// Keep the pixels whose merit is at least this, from 0 to 1.
    pub keep_above: Option<f64>,
    /// Loss masks are weights from 0 to 255.
    pub soft: bool,
}

/// What images with alpha are laid over. With serde, each is its name in lower case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Background {
    /// White if the opaque images that they are compared with have a white border, and otherwise black.
    #[default]
    Auto,
    /// Black.
    Black,
    /// White.
    White,
}

impl Background {
    fn is_auto(&self) -> bool {
        *self == Background::Auto
    }
}

/// Fails with `rule` as the advice, unless it holds.
pub fn require(holds: bool, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::new(ErrorKind::Usage, "these settings cannot be used").advise(rule)) }
}

impl Settings {
    /// With the mask settings that the others imply, so that equal work has equal settings.
    pub(super) fn with_defaults(self, exports: bool) -> Settings {
        let implied = exports || self.soft || self.keep.or(self.keep_above).is_some();
        let masks = self.masks.or(implied.then_some(MaskPreset::Plain));
        Settings { masks, ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        let (has_depth, has_partial) = (self.depth.is_some(), self.partial_map.is_some());
        require(!has_depth || self.cameras.is_some(), "`depth` needs `cameras`")?;
        require(!has_depth || !has_partial, "give `depth` or `partial_map`, not both")?;
        require(has_partial == self.partial_mask.is_some(), "`partial_map` and `partial_mask` need each other")?;
        require(
            self.depth_scale.is_none_or(|scale| has_depth && scale.is_normal() && scale > 0.0),
            "`depth_scale` must be positive, and needs `depth`",
        )?;
        require(self.rois.iter().all(|&[_, _, width, height]| width > 0 && height > 0), "a box of `rois` is empty")?;
        require(
            !self.soft || self.masks.is_none_or(|preset| preset.for_weights().trainer().mask_use == MaskUse::Weights),
            "this trainer takes no weights; leave out `soft`, or set `masks` to plain, brush or 3dgs",
        )?;
        require(self.keep.is_none() || self.keep_above.is_none(), "give `keep` or `keep_above`, not both")?;
        require(self.keep.is_none_or(|keep| (0.0..=100.0).contains(&keep)), "`keep` must be from 0 to 100")?;
        require(self.keep_above.is_none_or(|above| (0.0..=1.0).contains(&above)), "`keep_above` must be from 0 to 1")
    }
}

/// `./photos/` and `photos` are the same setting.
pub fn normalised(path: &Path) -> String {
    let plain: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    if plain.as_os_str().is_empty() { ".".into() } else { spelled(plain) }
}

fn path_as_text<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(normalised).serialize(serializer)
}

fn paths_as_text<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(paths.iter().map(|path| normalised(path)))
}

/// A JSON value would widen it, and 0.001 would become 0.0010000000474974513.
fn f32_as_text<S: Serializer>(value: &Option<f32>, serializer: S) -> Result<S::Ok, S::Error> {
    value.map(|value| value.to_string()).serialize(serializer)
}

/// A run's settings and those of its engine, as version 1 of `priqa-run.json` holds them. Each key but `model` is a
/// setting's name in kebab case after two hyphens, and each value is text.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredSettings(BTreeMap<String, String>);

fn stored_key(setting: &str) -> String {
    if setting == "model" { setting.into() } else { format!("--{}", setting.replace('_', "-")) }
}

/// `None` for a setting that is not set. Spaces part a list's items, and commas those of an inner list.
fn stored_text(value: &Value, separator: &str) -> Option<String> {
    match value {
        Value::Null | Value::Bool(false) => None,
        Value::Bool(true) => Some("on".into()),
        Value::String(text) => Some(text.clone()),
        Value::Number(number) if number.is_f64() => number.as_f64().map(|number| number.to_string()),
        Value::Array(items) => {
            items.iter().filter_map(|item| stored_text(item, ",")).reduce(|all, next| all + separator + &next)
        }
        other => Some(other.to_string()),
    }
}

impl StoredSettings {
    pub fn new(settings: &Settings, engine: &Engine, shard: Option<Shard>) -> StoredSettings {
        let shard = json!({ "shard": shard.map(|shard| format!("I/{}", shard.count)) });
        StoredSettings::of_objects(&[json!(settings), engine.settings(), shard])
    }

    fn of_objects(objects: &[Value]) -> StoredSettings {
        let fields = objects.iter().filter_map(Value::as_object).flatten();
        StoredSettings(fields.filter_map(|(name, value)| Some((stored_key(name), stored_text(value, " ")?))).collect())
    }

    pub fn get(&self, setting: &str) -> Option<&str> {
        self.0.get(&stored_key(setting)).map(String::as_str)
    }

    pub fn model(&self) -> Option<&str> {
        self.get("model")
    }

    /// A setting that names a file, such as `cameras`.
    pub fn path(&self, setting: &str) -> Option<PathBuf> {
        self.get(setting).map(path_of)
    }

    pub fn is_soft(&self) -> bool {
        self.get("soft").is_some()
    }

    pub fn background(&self) -> Background {
        self.get("background").and_then(|name| serde_json::from_value(name.into()).ok()).unwrap_or_default()
    }

    pub fn masks(&self) -> Option<MaskPreset> {
        serde_json::from_value(self.get("masks")?.into()).ok()
    }

    /// The first setting in which the results `there` differ from these, as advice for an error.
    pub fn difference(&self, there: &StoredSettings) -> Option<String> {
        let (here, there) = (&self.0, &there.0);
        let key = here.keys().chain(there.keys()).find(|&key| here.get(key) != there.get(key))?;
        let [here, there] = [here, there].map(|settings| settings.get(key).map_or("not set", String::as_str));
        let name = key.strip_prefix("--").map_or(key.clone(), |name| format!("`{}`", name.replace('-', "_")));
        Some(format!("{name} was {there} there, and is {here} here"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_setting_is_stored_as_version_1_has_it() {
        let stored = |settings: &Settings| json!(StoredSettings::of_objects(&[json!(settings)]));
        assert_eq!(stored(&Settings::default()), json!({}));
        let settings = Settings {
            references: vec!["./photos/".into(), "./".into()],
            cameras: Some("sparse//0".into()),
            depth: Some("depth".into()),
            depth_scale: Some(0.001),
            partial_map: Some("map.png".into()),
            partial_mask: Some("mask.png".into()),
            ignore: Some("sky.png".into()),
            truth: Some("truth".into()),
            leave_one_out: true,
            rois: vec![[1, 2, 3, 4], [0, 0, 10, 20]],
            npy: true,
            masks: Some(MaskPreset::Grut),
            keep: Some(50.0),
            keep_above: Some(1e-7),
            valid: Some("masks".into()),
            background: Background::White,
            soft: true,
        };
        let expected = json!({
            "--reference": "photos .", "--cameras": "sparse/0", "--depth": "depth", "--depth-scale": "0.001",
            "--partial-map": "map.png", "--partial-mask": "mask.png", "--ignore": "sky.png",
            "--truth": "truth", "--leave-one-out": "on",
            "--roi": "1,2,3,4 0,0,10,20", "--npy": "on", "--masks": "3dgrut", "--keep": "50", "--keep-above": "0.0000001",
            "--valid": "masks", "--background": "white", "--soft": "on",
        });
        assert_eq!(stored(&settings), expected);
    }
}
