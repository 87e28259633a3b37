//! The trainers, and what each needs of a data set. The manual names the versions that this was read from.

use serde::{Deserialize, Serialize};

/// The trainer that masks and exports are made for, and where it finds the loss mask of `a.jpg`. With serde, each is its
/// name in lower case, but `Grut` is `3dgrut` and `Graphdeco` is `3dgs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum), value(rename_all = "lower"))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MaskPreset {
    /// masks/a.png, with no subfolders; with cameras, also a transforms.json that names them
    Nerfstudio,
    /// masks/a.jpg.png
    Colmap,
    /// images/a_mask.png, beside a copy of the image, for 3DGRUT
    #[serde(rename = "3dgrut")]
    #[cfg_attr(feature = "cli", value(name = "3dgrut"))]
    Grut,
    /// images/a.png, with the mask as its alpha channel
    Alpha,
    /// masks/a.png
    Plain,
    /// masks/a.png, which gsplat reads only after a change to its loader
    Gsplat,
    /// The same as alpha, for graphdeco's 3DGS
    #[serde(rename = "3dgs")]
    #[cfg_attr(feature = "cli", value(name = "3dgs"))]
    Graphdeco,
    /// masks/a.png
    Brush,
    /// masks/a.png, for LichtFeld Studio
    Lichtfeld,
    /// None: OpenSplat cannot ignore pixels
    OpenSplat,
}

/// Where the mask of `sub/a.jpg` lies.
#[derive(Clone, Copy, PartialEq)]
pub enum MaskPlace {
    /// `masks/sub/a.png`
    ByStem,
    /// `masks/sub/a.jpg.png`
    ByName,
    /// `masks/sub_a.png`
    Flat,
    /// `images/sub/a_mask.png`
    Beside,
    /// `images/sub/a.png`
    Alpha,
    Nowhere,
}

/// What a trainer makes of a mask.
#[derive(Clone, Copy, PartialEq)]
pub enum MaskUse {
    Ignored,
    Binary,
    Weights,
}

/// The cameras that a trainer takes. Images of any other are resampled.
#[derive(Clone, Copy, PartialEq)]
pub enum Lenses {
    /// All that a `transforms.json` can hold.
    Distorted,
    Pinhole,
    /// Pinholes whose principal point is the image's centre.
    Centred,
    CentredOrFisheye,
}

pub struct Trainer {
    pub mask_place: MaskPlace,
    pub mask_use: MaskUse,
    pub lenses: Lenses,
    /// Whether the data set has a `transforms.json` beside its COLMAP model.
    pub reads_transforms: bool,
    /// Whether it takes alpha for empty space. For the others, a cut-out object is laid over the background.
    pub reads_cut_outs: bool,
    /// Whether it always keeps the image whose name comes first for testing.
    pub holds_out_first: bool,
    /// It fails on a shorter image file.
    pub least_image_bytes: usize,
    /// Trains on every view at full size, with the masks on, and saves the result. `{data}` is the data set's folder,
    /// `{hydra}` the same as Hydra's `path=`, and `{side}` the longest side of any image.
    pub command: &'static str,
}

const PLAIN: Trainer = Trainer {
    mask_place: MaskPlace::ByStem,
    mask_use: MaskUse::Binary,
    lenses: Lenses::Pinhole,
    reads_transforms: true,
    reads_cut_outs: false,
    holds_out_first: false,
    least_image_bytes: 0,
    command: "ns-train splatfacto --data {data} --viewer.quit-on-train-completion True \
              nerfstudio-data --eval-mode all --downscale-factor 1",
};

impl MaskPreset {
    pub(super) fn trainer(self) -> Trainer {
        match self {
            MaskPreset::Plain => PLAIN,
            MaskPreset::Colmap => Trainer { mask_place: MaskPlace::ByName, ..PLAIN },
            MaskPreset::Nerfstudio => {
                Trainer { mask_place: MaskPlace::Flat, lenses: Lenses::Distorted, reads_cut_outs: true, ..PLAIN }
            }
            MaskPreset::Gsplat => Trainer {
                mask_use: MaskUse::Ignored,
                holds_out_first: true,
                // Its video needs a dozen cameras.
                command: "python simple_trainer.py default --data_dir {data} --data_factor 1 --test_every 1000000 \
                          --disable_viewer --disable_video --save_ply",
                ..PLAIN
            },
            MaskPreset::Graphdeco | MaskPreset::Alpha => Trainer {
                mask_place: MaskPlace::Alpha,
                mask_use: MaskUse::Weights,
                lenses: Lenses::Centred,
                // Other trainers would read one, and take these masks for empty space.
                reads_transforms: false,
                command: "python train.py -s {data} -r 1",
                ..PLAIN
            },
            MaskPreset::Grut => Trainer {
                mask_place: MaskPlace::Beside,
                lenses: Lenses::CentredOrFisheye,
                // It fails without a test image.
                holds_out_first: true,
                command: "python train.py --config-name apps/colmap_3dgut.yaml {hydra} \
                          dataset.test_split_interval=1000000 export_ply.enabled=true",
                ..PLAIN
            },
            MaskPreset::Brush => Trainer {
                mask_use: MaskUse::Weights,
                least_image_bytes: 16_387,
                command: "brush_app {data} --max-resolution {side}",
                ..PLAIN
            },
            MaskPreset::Lichtfeld => Trainer {
                reads_transforms: false,
                command: "LichtFeld-Studio -d {data} -o output --headless --train --mask-mode ignore --no-alpha-as-mask",
                ..PLAIN
            },
            // It takes a mask for empty space.
            MaskPreset::OpenSplat => Trainer {
                mask_place: MaskPlace::Nowhere,
                mask_use: MaskUse::Ignored,
                command: "opensplat {data}",
                ..PLAIN
            },
        }
    }

    /// The preset that serves masks of weights. Plain ones are named as Brush's are.
    pub(super) fn for_weights(self) -> MaskPreset {
        if self == MaskPreset::Plain { MaskPreset::Brush } else { self }
    }

    /// Whether the mask is its image's alpha channel.
    pub(super) fn is_alpha(self) -> bool {
        self.trainer().mask_place == MaskPlace::Alpha
    }

    /// The folder, below the output folder, that it writes to.
    pub(super) fn folder(self) -> Option<&'static str> {
        match self.trainer().mask_place {
            MaskPlace::Nowhere => None,
            MaskPlace::Alpha | MaskPlace::Beside => Some("images"),
            MaskPlace::ByStem | MaskPlace::ByName | MaskPlace::Flat => Some("masks"),
        }
    }
}
