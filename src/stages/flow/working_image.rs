//! An image at the pixel stage's working size, as it is kept and as it is computed with.

use priqa_kernels::luma::{halved_chroma, luma};
use priqa_kernels::pixels::Pixel;
use priqa_kernels::raster::{Cpu, Lattice, Raster};

use crate::pixels::frame::Frame;
use crate::pixels::ignore::IgnoreMask;
use crate::pixels::resize::Resizer;

/// The longest side of a picture. Smaller images keep their size.
pub const WORKING_SIDE: usize = 1024;
/// The pyramid ends with the first level whose longer side is at most this.
const COARSEST_SIDE: usize = 80;
/// The pixel cues compare this many levels, however small the image.
const LEAST_LEVELS: usize = 3;
/// A reference with this many times the query's pixels would alias when warped, and look sharper than it should.
const MOST_PIXEL_RATIO: f32 = 1.25;
/// What a mask hides is kept on a grid of this side.
const MASK_SIDE: usize = 128;

/// An image in YCbCr 4:2:0, at 1.5 bytes a pixel: 0.9 MB for 16:9, and never more than 1.6 MB.
pub struct WorkingImage {
    lattice: Lattice,
    luma: Vec<u8>,
    chroma: [Vec<u8>; 2],
    visible: Option<Raster>,
}

impl WorkingImage {
    pub fn new(cpu: Cpu, frame: Frame) -> WorkingImage {
        WorkingImage::with_side(cpu, frame, frame.width().max(frame.height()))
    }

    /// Shrunk or enlarged to this longer side, up to the working side.
    pub fn with_side(cpu: Cpu, frame: Frame, longer_side: usize) -> WorkingImage {
        let size = [frame.width(), frame.height()];
        let (longest, wanted) = (size[0].max(size[1]), longer_side.min(WORKING_SIDE));
        if longest == wanted {
            return WorkingImage::from_rows(cpu, size, |y, row| frame.read_row(cpu.level, y, row));
        }
        let [width, height] = size.map(|side| ((side * wanted + longest / 2) / longest).max(1));
        let mut resizer = Resizer::with_limit(cpu.level, [width, height], size, cpu.threads);
        let pixels = resizer.resize(frame);
        WorkingImage::from_rows(cpu, [width, height], |y, row| row.copy_from_slice(&pixels[y * width..][..width]))
    }

    fn from_rows(cpu: Cpu, [width, height]: [usize; 2], read: impl Fn(usize, &mut [Pixel])) -> WorkingImage {
        let lattice = Lattice::new(width, height);
        let halved = lattice.divided(2);
        let (mut lumas, mut cb, mut cr) = (vec![0; lattice.count()], vec![0; halved.count()], vec![0; halved.count()]);
        let mut rows = [vec![[0; 4]; width], vec![[0; 4]; width]];
        let chromas = cb.chunks_mut(halved.width).zip(cr.chunks_mut(halved.width));
        for ((top, lumas), (cb, cr)) in (0..).step_by(2).zip(lumas.chunks_mut(2 * width)).zip(chromas) {
            for ((y, row), lumas) in (top..).zip(&mut rows).zip(lumas.chunks_mut(width)) {
                read(y, row);
                luma(cpu.level, row, lumas);
            }
            halved_chroma(cpu.level, [&rows[0], &rows[usize::from(top + 1 < height)]], cb, cr);
        }
        WorkingImage { lattice, luma: lumas, chroma: [cb, cr], visible: None }
    }

    /// Nothing is matched with what is `hidden`, nor with its rim, where a window would take some of it in.
    pub fn hiding(self, cpu: Cpu, hidden: Option<&IgnoreMask>) -> WorkingImage {
        let visible = hidden.map(|mask| {
            let kept = mask.kept(MASK_SIDE, MASK_SIDE);
            let around = Raster::new(Lattice::new(MASK_SIDE, MASK_SIDE), kept.values().iter().copied()).smoothed(cpu);
            Raster::combine(cpu, [&around], |[share]| (4.0 * share - 3.0).clamp(0.0, 1.0))
        });
        WorkingImage { visible, ..self }
    }

    /// For a file that only this process reads.
    pub fn to_bytes(&self) -> Vec<u8> {
        let size = [self.lattice.width, self.lattice.height].map(|side| (side as u16).to_ne_bytes());
        let visible = self.visible.iter().flat_map(Raster::values).map(|share| (255.0 * share) as u8);
        [size.as_flattened(), &self.luma, &self.chroma[0], &self.chroma[1], &Vec::from_iter(visible)].concat()
    }

    pub fn from_bytes(cpu: Cpu, bytes: &[u8]) -> WorkingImage {
        let side = |at: usize| usize::from(u16::from_ne_bytes([bytes[at], bytes[at + 1]]));
        let lattice = Lattice::new(side(0), side(2));
        let (luma, rest) = bytes[4..].split_at(lattice.count());
        let (chroma, visible) = rest.split_at(2 * lattice.divided(2).count());
        let (cb, cr) = chroma.split_at(chroma.len() / 2);
        let visible =
            (!visible.is_empty()).then(|| Raster::from_bytes(cpu, Lattice::new(MASK_SIDE, MASK_SIDE), visible, 0));
        WorkingImage { lattice, luma: luma.into(), chroma: [cb.into(), cr.into()], visible }
    }

    pub fn pyramid(&self, cpu: Cpu) -> Pyramid {
        let (luma, chroma) = self.rasters(cpu);
        Pyramid::new(cpu, luma, chroma, self.visible.clone())
    }

    /// The pyramid with about as many pixels as `query`, if this picture has many more.
    pub fn pyramid_like(&self, cpu: Cpu, query: Lattice) -> Pyramid {
        let ratio = self.lattice.count() as f32 / query.count() as f32;
        if ratio <= MOST_PIXEL_RATIO {
            return self.pyramid(cpu);
        }
        let [width, height] = self.lattice.extent.map(|side| (side / ratio.sqrt()).round().max(1.0) as usize);
        let ((luma, chroma), lattice) = (self.rasters(cpu), Lattice::new(width, height));
        let chroma = chroma.map(|plane| plane.resampled(cpu, lattice.divided(2)));
        Pyramid::new(cpu, luma.resampled(cpu, lattice), chroma, self.visible.clone())
    }

    fn rasters(&self, cpu: Cpu) -> (Raster, [Raster; 2]) {
        let chroma = self.chroma.each_ref().map(|bytes| Raster::from_bytes(cpu, self.lattice.divided(2), bytes, 128));
        (Raster::from_bytes(cpu, self.lattice, &self.luma, 0), chroma)
    }
}

/// A picture in floats.
pub struct Pyramid {
    /// Luma from 0 to 1, at the working size and then at half the size before.
    pub levels: Vec<Raster>,
    /// Cb and Cr from -0.5 to 0.5, on the lattice of the second level.
    pub chroma: [Raster; 2],
    /// 0 where a mask hides the picture, and 1 elsewhere.
    pub visible: Option<Raster>,
}

impl Pyramid {
    fn new(cpu: Cpu, luma: Raster, chroma: [Raster; 2], visible: Option<Raster>) -> Pyramid {
        let mut levels = vec![luma];
        loop {
            let last = &levels[levels.len() - 1];
            if levels.len() >= LEAST_LEVELS && last.lattice().width.max(last.lattice().height) <= COARSEST_SIDE {
                return Pyramid { levels, chroma, visible };
            }
            levels.push(last.halved(cpu));
        }
    }

    /// The lattice of the pixels.
    pub fn lattice(&self) -> Lattice {
        self.levels[0].lattice()
    }
}
