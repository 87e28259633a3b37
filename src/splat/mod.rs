//! Gaussian splats: reading their files, and drawing them on a CPU. [`Runner::inspect`](crate::batch::Runner::inspect)
//! judges one.
//!
//! ```no_run
//! use priqa::io::Cameras;
//! use priqa::splat::Splat;
//!
//! let splat = Splat::open("scene.ply")?;
//! let camera = Cameras::open("transforms.json")?.views()[0].camera(1600, 1200)?;
//! let render = splat.render(&camera, [0, 0, 0])?;
//! println!("{:?} {:?}", render.image, render.depth);
//! # Ok::<(), priqa::Error>(())
//! ```

pub(crate) mod audit;
mod cloud;
pub(crate) mod drawing;
pub(crate) mod formats;
pub(crate) mod photo;
pub(crate) mod placement;
pub(crate) mod places;
pub(crate) mod poses;
pub(crate) mod registration;
pub(crate) mod writing;

pub use self::cloud::Splat;
pub use self::drawing::Render;
pub use self::places::{Cause, Place};
