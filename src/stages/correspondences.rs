//! Where each pixel of the query lies in each chosen reference, and how surely. The pixel cues and the pose check read
//! this, and know nothing of where its first guess came from.

use priqa_kernels::field::Field;
use priqa_kernels::parallel;
use priqa_kernels::raster::Cpu;

use crate::pixels::geometry::Camera;
use crate::stages::flow::working_image::{Pyramid, WorkingImage};
use crate::stages::flow::{Flow, Grid};

/// Each reference costs a flow of its own.
pub const MOST_REFERENCES: usize = 4;

/// Roughly where the query lies in a reference.
pub struct Guess<'a> {
    pub reference: &'a WorkingImage,
    pub camera: Option<Camera>,
    pub grid: Grid,
    /// A finer field, such as the query's depth gives.
    pub field: Option<Field>,
    /// Whether the grid takes the query to its mirror image, which no camera sees.
    pub is_mirrored: bool,
}

impl<'a> Guess<'a> {
    pub fn new(reference: &'a WorkingImage, grid: Grid) -> Guess<'a> {
        Guess { reference, camera: None, grid, field: None, is_mirrored: false }
    }
}

/// The query in one reference.
pub struct Correspondence {
    /// The reference, with about as many pixels as the query.
    pub pixels: Pyramid,
    pub camera: Option<Camera>,
    pub flow: Flow,
    pub is_mirrored: bool,
}

impl Correspondence {
    pub fn new(cpu: Cpu, query: &Pyramid, guess: &Guess) -> Correspondence {
        let pixels = guess.reference.pyramid_like(cpu, query.lattice());
        let flow = Flow::new(cpu, query, &pixels, &guess.grid, guess.field.as_ref());
        Correspondence { pixels, camera: guess.camera, flow, is_mirrored: guess.is_mirrored }
    }
}

/// In the order of the guesses, the most useful reference first.
pub struct Correspondences(pub Vec<Correspondence>);

impl Correspondences {
    /// Much of a flow is serial, so the references are worked on side by side.
    pub fn new(cpu: Cpu, query: &Pyramid, guesses: &[Guess]) -> Correspondences {
        Correspondences(parallel::map(guesses, cpu.threads, |guess| Correspondence::new(cpu, query, guess)))
    }
}
