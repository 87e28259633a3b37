//! `cameras.json`, which 3DGS writes beside a trained scene: a list of pinhole cameras.

use std::fmt;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::parsing::at;
use super::view::{Lens, View};
use crate::error::{ErrorKind, OrKind, Result, fail};
use crate::pixels::geometry::{Camera, CameraModel};

/// An entry without a name is passed over, and one without a sound camera spoils only its own view.
pub fn read(text: &str) -> Result<Vec<View>> {
    let Views(views) = json5::from_str(text).or_kind(ErrorKind::Input).map_err(at("it is not a valid cameras.json"))?;
    if views.is_empty() {
        fail!(Input, "it is a list, as 3DGS's cameras.json is, but none of its entries has an img_name");
    }
    Ok(views)
}

/// Parsed an entry at a time, since a `Value` takes several times the memory of its view.
struct Views(Vec<View>);

impl<'de> Deserialize<'de> for Views {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Views, D::Error> {
        deserializer.deserialize_seq(Views(vec![]))
    }
}

impl<'de> Visitor<'de> for Views {
    type Value = Views;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of cameras")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut entries: A) -> Result<Views, A::Error> {
        while let Some(entry) = entries.next_element()? {
            self.0.extend(view(&entry));
        }
        Ok(self)
    }
}

fn view(entry: &Value) -> Option<View> {
    let name = match &entry["img_name"] {
        Value::String(name) => name.clone(),
        Value::Number(name) => name.to_string(),
        _ => return None,
    };
    View::new(&name, camera(entry).map(Box::new).map(Lens::Sized)).ok()
}

/// A number, also if it is written as text.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}

fn triple<T>(value: &Value, item: impl Fn(&Value) -> Option<T>) -> Option<[T; 3]> {
    let [x, y, z] = value.as_array()?.as_slice() else { return None };
    Some([item(x)?, item(y)?, item(z)?])
}

fn camera(entry: &Value) -> Result<Camera> {
    let required = |key: &str| match number(&entry[key]) {
        Some(value) => Ok(value),
        None => fail!(Input, "{key} is missing, or is not a number"),
    };
    // 3DGS centres the principal point. Some of its forks write their own.
    let principal = |key: &str, side: f64| match number(&entry[key]) {
        None => Ok(0.5 * side),
        Some(at) if 1.0 < at && at < side => Ok(at),
        Some(at) => fail!(Input, "{key} is {at}, which is not a position within the image, in pixels"),
    };
    let (width, height) = (required("width")?, required("height")?);
    let parameters = [required("fx")?, required("fy")?, principal("cx", width)?, principal("cy", height)?];
    let Some(position) = triple(&entry["position"], number) else { fail!(Input, "position is not 3 numbers") };
    let Some(rotation) = triple(&entry["rotation"], |row| triple(row, number)) else {
        fail!(Input, "rotation is not 3 rows of 3 numbers")
    };
    // Camera to world, with y down and z forward. A transform matrix has y up and z back.
    let [x, y, z] = [0, 1, 2].map(|row| [rotation[row][0], -rotation[row][1], -rotation[row][2], position[row]]);
    let lens = Camera::new(CameraModel::Pinhole, width.round() as usize, height.round() as usize, &parameters)?;
    lens.with_transform_matrix([x, y, z, [0.0, 0.0, 0.0, 1.0]])
}
