//! Images in, maps out. Every file is written whole or not at all.

mod cameras;
mod deflate;
mod depth;
pub(crate) mod ffmpeg;
pub(crate) mod image;
pub(crate) mod loss_mask;
mod maps;
pub(crate) mod npy;
pub(crate) mod paths;
pub(crate) mod png_file;
pub(crate) mod points;
mod saved_frame;
mod tensors;
mod video;

pub use self::cameras::{Cameras, View};
pub use self::depth::read_depth;
pub(crate) use self::depth::read_scaled_depth;
pub use self::image::Image;
pub use self::loss_mask::LossMask;
pub(crate) use self::maps::heat_opacity;
pub use self::maps::{heat_color, heatmap, write_heatmap, write_map_npy, write_map_png};
#[doc(hidden)]
pub use self::saved_frame::{check_saved_frame, save_frame};
pub use self::tensors::{read_tensor, write_tensor};
pub use self::video::{VideoReader, write_frame_png};
pub use crate::files::write_whole;
