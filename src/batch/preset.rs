//! The trainers, and where each finds its loss masks.

use serde::{Deserialize, Serialize};

/// The trainer that masks and exports are made for, and where it finds the loss mask of `a.jpg`. With serde, each is its
/// name in lower case, but `Grut` is `3dgrut` and `Graphdeco` is `3dgs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MaskPreset {
    /// `masks/a.png`, with no subfolders; with cameras, also a `transforms.json` that names them.
    Nerfstudio,
    /// `masks/a.jpg.png`.
    Colmap,
    /// For 3DGRUT: `images/a_mask.png`, beside a copy of the image.
    #[serde(rename = "3dgrut")]
    Grut,
    /// `images/a.png`, with the mask as its alpha channel.
    Alpha,
    /// `masks/a.png`.
    Plain,
    /// `masks/a.png`, which gsplat reads only after a change to its loader.
    Gsplat,
    /// For graphdeco's 3DGS: as [`Self::Alpha`], and an export holds only what that trainer reads rightly.
    #[serde(rename = "3dgs")]
    Graphdeco,
    /// `masks/a.png`.
    Brush,
    /// For LichtFeld Studio: `masks/a.png`.
    Lichtfeld,
    /// None: OpenSplat cannot ignore pixels.
    OpenSplat,
}

impl MaskPreset {
    /// Whether the mask is its image's alpha channel.
    pub(super) fn is_alpha(self) -> bool {
        matches!(self, MaskPreset::Alpha | MaskPreset::Graphdeco)
    }

    /// The folder, below the output folder, that it writes to.
    pub(super) fn folder(self) -> Option<&'static str> {
        match self {
            MaskPreset::OpenSplat => None,
            _ if self.is_alpha() || self == MaskPreset::Grut => Some("images"),
            _ => Some("masks"),
        }
    }
}
