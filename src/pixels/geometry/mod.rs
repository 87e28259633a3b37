//! Cameras, depth, and where a point of one view lies in another.

mod camera;
mod depth;
mod lens;
mod pose;
mod shape;
mod surface;

pub use self::camera::Camera;
pub use self::depth::Depth;
pub use self::lens::CameraModel;
pub(crate) use self::surface::Surface;
