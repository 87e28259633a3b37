//! Writes the report: one page that holds its own data, pictures and script.

mod pictures;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

pub use self::pictures::Layers;
use self::pictures::PictureRequest;
use super::events::{Halt, Listener};
use super::finished::Finished;
use super::preset::MaskPreset;
use super::row::{Defect, Row, RowStatus, ScoredBox, rounded};
use super::settings::Settings;
use super::spelling::path_of;
use super::store::outputs::{FIDELITY, QUALITY};
use super::store::page;
use crate::files::write_whole;
use crate::io::{heat_color, heat_opacity};

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
/// The parts share one scope, and run in this order.
const SCRIPT: &str = concat!(
    include_str!("rows.js"),
    include_str!("names.js"),
    include_str!("pictures.js"),
    include_str!("zoom.js"),
    include_str!("viewer.js"),
    include_str!("table.js"),
    include_str!("methods.js"),
    include_str!("places.js"),
    include_str!("frames.js"),
    include_str!("overview.js"),
    include_str!("address.js"),
);

/// The size that a page keeps to, as long as its rows leave room for pictures.
const PAGE_BYTES: usize = 22_000_000;
/// The pictures of this many worst rows, and of as many references and true photos, get `LARGE_WEIGHT` times the bytes of the rest.
const LARGE_PICTURES: usize = 200;
const LARGE_WEIGHT: usize = 16;

fn weight(pictures_before: usize) -> usize {
    if pictures_before < LARGE_PICTURES { LARGE_WEIGHT } else { 1 }
}

/// Photos that rows share, such as references. The page holds each once.
#[derive(Default)]
struct ReportPhotos<'a> {
    /// The path of each, and the place of its picture.
    packed: Vec<Value>,
    places: HashMap<&'a str, usize>,
}

impl<'a> ReportPhotos<'a> {
    /// The photo's place. Its picture is requested when it is first seen.
    fn place_of(&mut self, path: &'a str, report: &Report, requests: &mut Vec<PictureRequest>) -> usize {
        *self.places.entry(path).or_insert_with(|| {
            let place = self.packed.len();
            self.packed.push(json!([path, requests.len()]));
            requests.push(PictureRequest { photo: (report.photo)(path), layers: None, weight: weight(place) });
            place
        })
    }
}

/// The defect's place in the `DEFECTS` of `rows.js`.
fn defect_number(row: &Row, allow_copies: bool) -> Option<u8> {
    row.defect(allow_copies).map(|defect| match defect {
        Defect::Error => 0,
        Defect::NoOverlap => 1,
        Defect::WrongPose => 2,
        Defect::NearCopy => 3,
        Defect::Thumbnail => 4,
    })
}

/// The rows that cannot be judged come first, by their defect, and then the rest from the lowest merit up.
fn worst_first(rows: &[Row], allow_copies: bool) -> Vec<&Row> {
    let mut sorted: Vec<_> = rows.iter().collect();
    let group = |row: &Row| defect_number(row, allow_copies).unwrap_or(u8::MAX);
    // In a check, the rejected frames come next, then those with faults, and the spare ones last.
    let fate = |row: &Row| match (row.faults.as_ref().is_none_or(Vec::is_empty), row.keep == Some(true)) {
        (false, is_kept) => u8::from(is_kept),
        (true, is_kept) => 2 + u8::from(!is_kept),
    };
    sorted.sort_by(|a, b| {
        (group(a), fate(a))
            .cmp(&(group(b), fate(b)))
            .then(a.merit().unwrap_or(0.0).total_cmp(&b.merit().unwrap_or(0.0)))
    });
    sorted
}

/// JSON that cannot end the script element that holds it.
fn embeddable(data: &Value) -> String {
    data.to_string().replace('<', "\\u003c")
}

/// Where a row's photos and pictures are in the page's lists.
struct PicturePlaces {
    reference: Option<usize>,
    truth: Option<usize>,
    pictures: Option<usize>,
}

/// A row as `rows.js` unpacks it.
fn packed(row: &Row, PicturePlaces { reference, truth, pictures }: PicturePlaces, allow_copies: bool) -> Value {
    let marks = [row.best, row.tie, row.wrong_pose, row.near_copy, row.thumbnail];
    let marks = marks.iter().rev().fold(0, |bits, &mark| 2 * bits + u8::from(mark == Some(true)));
    let Row { query, viewpoint, rank, error, warning, .. } = row;
    let measures = [row.merit(), row.score, row.uncertainty, row.fidelity, row.overlap, row.sharpness, row.color_shift];
    let measures: Vec<_> = measures.into_iter().chain([row.pose_error, row.psnr, row.ssim]).collect();
    let region = |own: &ScoredBox| json!([own.x, own.y, own.width, own.height, rounded(own.merit(), 2)]);
    let (regions, message) =
        (Vec::from_iter(row.regions.iter().map(region)), error.as_ref().or(warning.as_ref()).or(row.reason.as_ref()));
    let checked = row.faults.as_ref().map(|faults| json!([faults, row.keep]));
    let defect = defect_number(row, allow_copies);
    json!([query, reference, truth, defect, measures, viewpoint, rank, marks, message, regions, pictures, checked])
}

fn layers_of(row: &Row, run: &Finished) -> Layers {
    Layers {
        quality: run.picture_of(row, QUALITY),
        fidelity: row.fidelity.map(|_| run.picture_of(row, FIDELITY)),
        mask: row.mask.as_ref().map(|mask| run.folder_of(row).join(path_of(mask))),
        mask_is_alpha: run.record.settings.masks.is_some_and(MaskPreset::is_alpha),
    }
}

/// What a page shows.
pub struct Report<'a> {
    pub rows: &'a [Row],
    pub settings: &'a Settings,
    /// Of the priqa that made the rows.
    pub version: &'a str,
    pub allow_copies: bool,
    /// The file of a row's image, and what is drawn over it.
    pub pictures: &'a dyn Fn(&Row) -> (PathBuf, Option<Layers>),
    /// The file of a reference or a true photo.
    pub photo: &'a dyn Fn(&str) -> PathBuf,
    /// What a kind of job adds, for a section of its own.
    pub findings: Value,
    pub threads: usize,
}

pub fn write_scored(file: &Path, run: &Finished, listener: &mut Listener) -> Result<(), Halt> {
    let report = Report {
        rows: run.rows,
        settings: &run.record.settings,
        version: &run.record.priqa,
        allow_copies: run.products.allow_copies,
        pictures: &|row| (run.image_of(row), Some(layers_of(row, run))),
        photo: &|name| path_of(name),
        findings: Value::Null,
        threads: run.threads,
    };
    write(file, &report, listener)
}

pub fn write(file: &Path, report: &Report, listener: &mut Listener) -> Result<(), Halt> {
    page::write(file, listener, |staged, listener| write_page(staged, report, listener))?;
    listener.note(format_args!("the report is {}", file.display()))
}

fn write_page(file: &Path, report: &Report, listener: &mut Listener) -> Result<(), Halt> {
    let allow_copies = report.allow_copies;
    let (mut requests, mut references, mut truths) = (vec![], ReportPhotos::default(), ReportPhotos::default());
    let (mut rows, mut scored) = (vec![], 0);
    for row in worst_first(report.rows, allow_copies) {
        let mut places = PicturePlaces {
            reference: row.reference.as_deref().map(|path| references.place_of(path, report, &mut requests)),
            truth: row.truth.as_deref().map(|path| truths.place_of(path, report, &mut requests)),
            pictures: None,
        };
        if row.status != RowStatus::Error {
            places.pictures = Some(requests.len());
            let (photo, layers) = (report.pictures)(row);
            requests.push(PictureRequest { photo, layers, weight: weight(scored) });
            scored += 1;
        }
        rows.push(packed(row, places, allow_copies));
    }
    let merits = (0..=255).map(|level| level as f32 / 255.0);
    let palette: Vec<_> = merits.map(|merit| (heat_color(merit), heat_opacity(merit))).collect();
    let mut data = json!({
        "version": report.version,
        "settings": report.settings,
        "findings": report.findings,
        "palette": palette,
        "methods": listener.summary.methods,
        "verdict": listener.summary.verdict(),
    });
    // `json!` would copy these.
    (data["rows"], data["references"], data["truths"]) = (rows.into(), references.packed.into(), truths.packed.into());
    let data = embeddable(&data);
    let budget = PAGE_BYTES.saturating_sub(data.len());
    let pictures = embeddable(&pictures::make(&requests, budget, report.threads, listener)?);

    let page = PAGE.replacen("/*style*/", STYLE, 1).replacen("/*script*/", SCRIPT, 1);
    let (head, tail) = page.split_once("/*data*/").expect("the page has a place for its data");
    let parts = [head, "[", &data, ",", &pictures, "]", tail];
    Ok(write_whole(file, |writer| parts.iter().try_for_each(|part| writer.write_all(part.as_bytes())))?)
}
