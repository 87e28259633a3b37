//! Writes the report: one page that holds its own data, pictures and script.

mod pictures;

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};

use self::pictures::{Layers, PictureRequest};
use super::events::{Halt, Listener};
use super::finished::Finished;
use super::preset::MaskPreset;
use super::row::{Row, RowStatus, ScoredBox, rounded};
use super::spelling::path_of;
use super::store::outputs::{FIDELITY, QUALITY};
use crate::files::write_whole;
use crate::io::{heat_color, heat_opacity};

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
/// Each part uses those before it.
const SCRIPT: &str = concat!(
    include_str!("rows.js"),
    include_str!("pictures.js"),
    include_str!("viewer.js"),
    include_str!("table.js"),
    include_str!("overview.js"),
);

/// The size that a page keeps to, as long as its rows leave room for pictures.
const PAGE_BYTES: usize = 22_000_000;
/// The pictures of this many worst rows, and of as many references, get `LARGE_WEIGHT` times the bytes of the rest.
const LARGE_PICTURES: usize = 200;
const LARGE_WEIGHT: usize = 16;

/// Failures come first, then scores that cannot be trusted, then wrong poses, then the rest as candidates are ranked.
fn worst_first(rows: &[Row]) -> Vec<&Row> {
    let mut sorted: Vec<_> = rows.iter().collect();
    let group = |row: &Row| (row.status != RowStatus::Error, row.status == RowStatus::Ok, row.wrong_pose != Some(true));
    sorted.sort_by(|a, b| group(a).cmp(&group(b)).then(a.merit().unwrap_or(0.0).total_cmp(&b.merit().unwrap_or(0.0))));
    sorted
}

/// JSON that cannot end the script element that holds it.
fn embeddable(data: &Value) -> String {
    data.to_string().replace('<', "\\u003c")
}

/// A row as `rows.js` unpacks it.
fn packed(row: &Row, reference: Option<usize>, pictures: Option<usize>) -> Value {
    let marks = [row.best, row.tie, row.wrong_pose, row.near_copy];
    let marks = marks.iter().rev().fold(0, |bits, &mark| 2 * bits + u8::from(mark == Some(true)));
    let Row { query, status, viewpoint, rank, error, warning, .. } = row;
    let measures = [row.score, row.uncertainty, row.fidelity, row.overlap, row.sharpness, row.color_shift];
    let measures: Vec<_> = measures.into_iter().chain([row.pose_error, row.psnr, row.ssim]).collect();
    let region = |&ScoredBox { x, y, width, height, score, .. }| json!([x, y, width, height, rounded(score, 2)]);
    let (regions, message) = (Vec::from_iter(row.regions.iter().map(region)), error.as_ref().or(warning.as_ref()));
    json!([query, reference, *status as u8, measures, viewpoint, rank, marks, message, regions, pictures])
}

fn layers_of(row: &Row, run: &Finished) -> Layers {
    Layers {
        quality: run.picture_of(row, QUALITY),
        fidelity: row.fidelity.map(|_| run.picture_of(row, FIDELITY)),
        mask: row.mask.as_ref().map(|mask| run.folder_of(row).join(path_of(mask))),
        mask_is_alpha: run.record.settings.masks().is_some_and(MaskPreset::is_alpha),
    }
}

pub fn write(file: &Path, run: &Finished, listener: &mut Listener) -> Result<(), Halt> {
    let (mut requests, mut references, mut reference_places) = (vec![], vec![], HashMap::new());
    let mut request = |photo, layers, count: usize| {
        requests.push(PictureRequest { photo, layers, weight: if count < LARGE_PICTURES { LARGE_WEIGHT } else { 1 } });
        requests.len() - 1
    };
    let (mut rows, mut scored) = (vec![], 0);
    for row in worst_first(run.rows) {
        let reference = row.reference.as_deref().map(|name| {
            *reference_places.entry(name).or_insert_with(|| {
                references.push(json!([name, request(path_of(name), None, references.len())]));
                references.len() - 1
            })
        });
        let pictures = (row.status != RowStatus::Error).then(|| {
            scored += 1;
            request(run.image_of(row), Some(layers_of(row, run)), scored)
        });
        rows.push(packed(row, reference, pictures));
    }
    let qualities = (0..=255).map(|level| level as f32 / 255.0);
    let palette: Vec<_> = qualities.map(|quality| (heat_color(quality), heat_opacity(quality))).collect();
    let mut data = json!({ "version": run.record.priqa, "settings": run.record.settings, "palette": palette });
    (data["rows"], data["references"], data["methods"]) =
        (rows.into(), references.into(), json!(listener.summary.methods));
    let data = embeddable(&data);
    let budget = PAGE_BYTES.saturating_sub(data.len());
    let pictures = embeddable(&pictures::make(&requests, budget, run.threads, listener)?);

    let page = PAGE.replacen("/*style*/", STYLE, 1).replacen("/*script*/", SCRIPT, 1);
    let (head, tail) = page.split_once("/*data*/").expect("the page has a place for its data");
    let parts = [head, "[", &data, ",", &pictures, "]", tail];
    Ok(write_whole(file, |writer| parts.iter().try_for_each(|part| writer.write_all(part.as_bytes())))?)
}
