//! What is drawn, for whom, and what comes of it.

use half::f16;

/// A Gaussian is not drawn nearer than this, as in gsplat.
pub const NEAR: f32 = 0.01;
/// 3DGS's bounds on a Gaussian's alpha in a pixel. Below the first it is not drawn.
pub const LEAST_ALPHA: f32 = 1.0 / 255.0;
pub const MOST_ALPHA: f32 = 0.99;

/// One Gaussian, with no activation left to apply. Every number is finite.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Gaussian {
    /// Its centre.
    pub position: [f32; 3],
    /// Its alpha there.
    pub opacity: f32,
    /// The standard deviations along its axes.
    pub scale: [f32; 3],
    /// A unit quaternion: `[w, x, y, z]`.
    pub rotation: [f32; 4],
    /// Its mean over all directions, with 1 as white.
    pub colour: [f32; 3],
}

/// Gaussians and their harmonics.
#[derive(Clone, Copy)]
pub struct Cloud<'a> {
    /// In any order.
    pub gaussians: &'a [Gaussian],
    /// `[gaussian][channel][coefficient]`, from the first order on, with 0, 3, 8 or 15 coefficients.
    pub harmonics: &'a [f16],
}

impl Cloud<'_> {
    /// Those of one Gaussian.
    pub fn harmonics_of(&self, index: usize) -> &[f16] {
        let count = self.harmonics.len() / self.gaussians.len();
        &self.harmonics[index * count..][..count]
    }
}

/// A lens: where it bends the ray `[x / z, y / z]` to, and the rows of its Jacobian there.
pub type Bend<'a> = &'a (dyn Fn([f32; 2]) -> ([f32; 2], [[f32; 2]; 2]) + Sync);

/// A camera, with x right, y down and z forward. The centre of its first pixel is (0.5, 0.5).
#[derive(Clone, Copy)]
pub struct Viewer<'a> {
    /// The width and the height, each from 1 to 65,535.
    pub size: [usize; 2],
    /// Its place in the world.
    pub centre: [f32; 3],
    /// Its axes in the world.
    pub axes: [[f32; 3]; 3],
    /// In pixels.
    pub focal: [f32; 2],
    /// In pixels.
    pub principal: [f32; 2],
    /// The least and the most of `x / z`, and of `y / z`: its view, and a margin. Beyond them the projection is linear.
    pub slopes: [[f32; 2]; 2],
    /// `None` for a pinhole.
    pub bend: Option<Bend<'a>>,
    /// Added to each footprint's variance, in square pixels.
    pub dilation: f32,
    /// Added to it too, but with the opacity lowered to keep the footprint's mass.
    pub antialiasing: f32,
}

/// A pixel of a picture.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Drawn {
    /// Over black.
    pub colour: [f32; 3],
    /// The alpha of all Gaussians together.
    pub coverage: f32,
    /// Their mean depth along the optical axis, by their shares of the pixel. It is 0 where there are none.
    pub depth: f32,
}

/// What is known of a drawn pixel.
#[derive(Clone, Copy, Debug, Default)]
pub struct Evidence {
    /// As it was drawn, with its background.
    pub colour: [f32; 3],
    /// That colour less the right one.
    pub residual: [f32; 3],
    /// Any measure, to be carried back to the Gaussians.
    pub cue: f32,
    /// How much the pixel counts.
    pub weight: f32,
}

/// Weighted sums over the pixels of one Gaussian. Its *effect* on a pixel is the colour with it less that without it.
/// One that was left out is traced as if it alone were put back.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Trace {
    /// Of its share of the pixel.
    pub share: f32,
    /// Of that share times the cue.
    pub cue: f32,
    /// Of its effect's dot product with the residual.
    pub along: f32,
    /// Of its effect's squared length.
    pub energy: f32,
}

impl std::ops::AddAssign for Trace {
    fn add_assign(&mut self, other: Trace) {
        self.share += other.share;
        self.cue += other.cue;
        self.along += other.along;
        self.energy += other.energy;
    }
}
