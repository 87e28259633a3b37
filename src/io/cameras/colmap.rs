//! What COLMAP's text and binary models share.

use std::collections::HashMap;

use super::parsing::check_count;
use super::view::{Lens, View};
use crate::error::{Result, fail};
use crate::pixels::geometry::Camera;

/// A COLMAP model's cameras, which its images share.
#[derive(Default)]
pub struct ById(HashMap<u32, Camera>);

impl ById {
    pub fn insert(&mut self, id: u32, camera: Camera) -> Result<()> {
        if self.0.insert(id, camera).is_some_and(|earlier| earlier != camera) {
            fail!(Input, "there are two cameras with the id {id}");
        }
        check_count(self.0.len() as u64)
    }

    pub fn unless_empty(self) -> Result<ById> {
        if self.0.is_empty() {
            fail!(Input, "it lists no cameras");
        }
        Ok(self)
    }

    pub fn view(&self, name: &str, id: u32, [w, x, y, z, translation @ ..]: [f64; 7]) -> Result<View> {
        let Some(camera) = self.0.get(&id) else { fail!(Input, "the model has no camera with the id {id}") };
        View::new(name, camera.with_pose([w, x, y, z], translation).map(|camera| Lens::Sized(camera.into())))
    }
}
