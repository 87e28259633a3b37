//! Images in, maps out. Every file is written whole or not at all.

mod cameras;
mod depth;
pub(crate) mod ffmpeg;
pub(crate) mod image;
pub(crate) mod loss_mask;
mod maps;
pub(crate) mod memory;
pub(crate) mod npy;
pub(crate) mod paths;
pub(crate) mod png_file;
pub(crate) mod points;
mod saved_frame;
mod tensors;
mod video;

#[cfg(feature = "splat")]
pub(crate) use self::cameras::json::text as json_text;
pub use self::cameras::{Cameras, View};
pub use self::depth::read_depth;
pub(crate) use self::depth::read_scaled_depth;
pub use self::image::Image;
pub(crate) use self::image::hidden::read_ignore_mask;
pub use self::loss_mask::LossMask;
pub(crate) use self::maps::{heat_color, heat_opacity, write_map_npy};
pub use self::maps::{heatmap, write_heatmap, write_map_png};
pub(crate) use self::saved_frame::{check_saved_frame, save_frame};
pub use self::tensors::{read_tensor, write_tensor};
pub use self::video::VideoReader;
pub(crate) use self::video::write_frame_png;
pub use crate::files::write_whole;
