//! Cameras, depth, and where a point of one view lies in another.

mod camera;
mod depth;
mod lens;
pub(crate) mod pose;
mod rays;
mod shape;
mod surface;

pub use self::camera::Camera;
pub use self::depth::Depth;
pub use self::lens::CameraModel;
pub(crate) use self::rays::Ray;
pub(crate) use self::shape::same_shape;
pub(crate) use self::surface::Surface;
