//! Writes the report: one page that holds its own data, pictures and script.

mod pictures;

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};

use self::pictures::{PictureRequest, Subject};
use super::events::{Halt, Listener};
use super::finished::Finished;
use super::row::{Row, RowStatus};
use super::spelling::path_of;
use super::store::outputs::{FIDELITY, QUALITY, map_file};
use crate::files::write_whole;
use crate::io::{heat_color, heat_opacity};

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// The size that a page keeps to, as long as its rows leave room for pictures.
const PAGE_BYTES: usize = 22_000_000;
/// The pictures of this many worst rows, and of as many references, get `LARGE_WEIGHT` times the bytes of the rest.
const LARGE_PICTURES: usize = 200;
const LARGE_WEIGHT: usize = 16;
/// A photo gets this many times the bytes of a map.
const PHOTO_WEIGHT: usize = 3;

/// Failures come first, then scores that cannot be trusted, then the rest as candidates are ranked.
fn worst_first(rows: &[Row]) -> Vec<&Row> {
    let mut sorted: Vec<_> = rows.iter().collect();
    let group = |row: &Row| (row.status != RowStatus::Error, row.status == RowStatus::Ok);
    sorted.sort_by(|a, b| group(a).cmp(&group(b)).then(a.merit().unwrap_or(0.0).total_cmp(&b.merit().unwrap_or(0.0))));
    sorted
}

/// The pictures to make, each file once.
#[derive(Default)]
struct Gallery<'a> {
    requests: Vec<PictureRequest>,
    photos: HashMap<&'a str, usize>,
}

impl<'a> Gallery<'a> {
    fn add(&mut self, file: &Path, subject: Subject, weight: usize) -> usize {
        self.requests.push(PictureRequest { file: file.into(), subject, weight });
        self.requests.len() - 1
    }

    fn photo(&mut self, file: &'a str, weight: usize) -> usize {
        let known = self.photos.get(file).copied();
        let place = known.unwrap_or_else(|| self.add(&path_of(file), Subject::Photo, PHOTO_WEIGHT * weight));
        self.photos.insert(file, place);
        place
    }
}

/// JSON that cannot end the script element that holds it.
fn embeddable(data: &Value) -> String {
    data.to_string().replace('<', "\\u003c")
}

pub fn write(file: &Path, run: &Finished, listener: &mut Listener) -> Result<(), Halt> {
    let (mut gallery, mut references, mut reference_places) = (Gallery::default(), vec![], HashMap::new());
    let (mut rows, mut scored) = (vec![], 0);
    for row in worst_first(run.rows) {
        let weight = |count: usize| if count < LARGE_PICTURES { LARGE_WEIGHT } else { 1 };
        let reference = row.reference.as_deref().map(|name| {
            *reference_places.entry(name).or_insert_with(|| {
                references.push(json!([name, gallery.photo(name, weight(references.len()))]));
                references.len() - 1
            })
        });
        let pictures = (row.status != RowStatus::Error).then(|| {
            let map = |kind| map_file(run.folder_of(row), kind, &path_of(&row.output), ".png");
            let subject = Subject::Quality { fidelity: row.fidelity.map(|_| map(FIDELITY)) };
            scored += 1;
            [gallery.photo(&row.query, weight(scored)), gallery.add(&map(QUALITY), subject, weight(scored))]
        });
        let mark = if row.best == Some(true) { 1 } else { 2 * u8::from(row.near_copy == Some(true)) };
        let Row { query, status, score, overlap, viewpoint, rank, error, warning, sharpness, color_shift, .. } = row;
        let measures = [score, overlap, sharpness, color_shift, &row.fidelity];
        rows.push(json!([
            query,
            reference,
            *status as u8,
            measures,
            viewpoint,
            rank,
            mark,
            error.as_ref().or(warning.as_ref()),
            pictures
        ]));
    }
    let qualities = (0..=255).map(|level| level as f32 / 255.0);
    let palette: Vec<_> = qualities.map(|quality| (heat_color(quality), heat_opacity(quality))).collect();
    let mut data = json!({ "version": run.record.priqa, "settings": run.record.settings, "palette": palette });
    (data["rows"], data["references"]) = (rows.into(), references.into());
    let data = embeddable(&data);
    let budget = PAGE_BYTES.saturating_sub(data.len());
    let pictures = embeddable(&pictures::make(&gallery.requests, budget, run.threads, listener)?);

    let page = PAGE.replacen("/*style*/", STYLE, 1).replacen("/*script*/", SCRIPT, 1);
    let (head, tail) = page.split_once("/*data*/").expect("the page has a place for its data");
    let parts = [head, "[", &data, ",", &pictures, "]", tail];
    Ok(write_whole(file, |writer| parts.iter().try_for_each(|part| writer.write_all(part.as_bytes())))?)
}
