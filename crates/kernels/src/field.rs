//! A mapping from positions in one image to positions in another, and warping by it.

use super::raster::{Cpu, Lattice, Raster, between, combine_rows};

/// For each node of a lattice over one image, its place in another. Both run from 0 to 1 across their image.
/// It is bilinear between nodes, and continues linearly beyond the outer ones.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Across the other image.
    pub x: Raster,
    /// Down the other image.
    pub y: Raster,
}

impl Field {
    /// `places` has one place for each node.
    pub fn new(lattice: Lattice, places: impl IntoIterator<Item = [f32; 2]>) -> Field {
        let (x, y): (Vec<_>, Vec<_>) = places.into_iter().map(|[x, y]| (x, y)).unzip();
        Field { x: Raster::new(lattice, x), y: Raster::new(lattice, y) }
    }

    /// Where the nodes lie.
    pub fn lattice(&self) -> Lattice {
        self.x.lattice()
    }

    /// The place of each node, row by row.
    pub fn places(&self) -> impl Iterator<Item = [f32; 2]> {
        self.x.values().iter().zip(self.y.values()).map(|(&x, &y)| [x, y])
    }

    /// The place of any position.
    #[inline]
    pub fn at(&self, position: [f32; 2]) -> [f32; 2] {
        let [[x, ..], [y, ..]] = self.at_with_slopes(position);
        [x, y]
    }

    /// For x and for y of the place: its value, and its derivatives across and down.
    #[inline(always)]
    pub fn at_with_slopes(&self, [x, y]: [f32; 2]) -> [[f32; 3]; 2] {
        let Lattice { width, height, extent } = self.lattice();
        let ((left, right, across), (top, bottom, down)) =
            (between(x, extent[0], width), between(y, extent[1], height));
        let mut axes = [[0.0; 3]; 2];
        for (axis, values) in axes.iter_mut().zip([self.x.values(), self.y.values()]) {
            let (a, b) = (values[top * width + left], values[top * width + right]);
            let (c, d) = (values[bottom * width + left], values[bottom * width + right]);
            let (upper, lower) = (a + across * (b - a), c + across * (d - c));
            let slope = (b - a) + down * ((d - c) - (b - a));
            *axis = [upper + down * (lower - upper), slope * extent[0], (lower - upper) * extent[1]];
        }
        axes
    }

    /// The field on another lattice.
    pub fn on(&self, cpu: Cpu, lattice: Lattice) -> Field {
        let [x, y] = [&self.x, &self.y].map(|nodes| {
            let rows = Widened::new(cpu, nodes, lattice, 0);
            Raster::from_rows(
                cpu,
                lattice,
                0,
                #[inline(always)]
                |y, row, _| rows.fill(y, row),
            )
        });
        Field { x, y }
    }

    /// `source`, read bilinearly at the places of the samples of `lattice`, and of `margin` more on each side.
    /// Beyond its edges `source` repeats its outer samples.
    pub fn warp(&self, cpu: Cpu, source: &Raster, lattice: Lattice, margin: usize) -> Raster {
        let [across, down] = [&self.x, &self.y].map(|nodes| Widened::new(cpu, nodes, lattice, margin));
        let padded = Lattice { width: lattice.width + 2 * margin, height: lattice.height + 2 * margin, ..lattice };
        let (Lattice { width, height, extent }, values) = (source.lattice(), source.values());
        assert!(width.max(height) < 1 << 22, "`split` counts in 22 bits");
        let (to_right, to_below) = (usize::from(width > 1), if height > 1 { width } else { 0 });
        Raster::from_rows(
            cpu,
            padded,
            6 * padded.width,
            #[inline(always)]
            |y, row, scratch| {
                let (xs, scratch) = scratch.split_at_mut(row.len());
                let (ys, corners) = scratch.split_at_mut(row.len());
                across.fill(y, xs);
                down.fill(y, ys);
                // `row` holds each sample's index for a while.
                let indices: &mut [u32] = bytemuck::cast_slice_mut(row);
                for ((index, x), y) in indices.iter_mut().zip(&mut *xs).zip(&mut *ys) {
                    let (column, line);
                    ((column, *x), (line, *y)) = (split(*x, extent[0], width), split(*y, extent[1], height));
                    *index = line * width as u32 + column;
                }
                let (upper, lower) = corners.as_chunks_mut::<2>().0.split_at_mut(indices.len());
                let squares = indices.iter().zip(&mut *upper).zip(&mut *lower);
                if width > 1 && height > 1 {
                    for ((&index, upper), lower) in squares {
                        // SAFETY: `split` keeps the column below `width - 1` and the line below `height - 1`.
                        unsafe {
                            let corner = values.as_ptr().add(index as usize);
                            (*upper, *lower) = (*corner.cast(), *corner.add(width).cast());
                        }
                    }
                } else {
                    for ((&index, upper), lower) in squares {
                        let square = &values[index as usize..][..=to_below + to_right];
                        (*upper, *lower) =
                            ([square[0], square[to_right]], [square[to_below], square[to_below + to_right]]);
                    }
                }
                for ((((out, x), y), [a, b]), [c, d]) in row.iter_mut().zip(&*xs).zip(&*ys).zip(&*upper).zip(&*lower) {
                    let (upper, lower) = (a + x * (b - a), c + x * (d - c));
                    *out = upper + y * (lower - upper);
                }
            },
        )
    }
}

/// The sample before `position`, and the next one's share, both held within `len` samples. NaN counts as 0.
#[inline(always)]
fn split(position: f32, extent: f32, len: usize) -> (u32, f32) {
    // Adding 1.5 * 2^23 rounds to an integer in the low bits, which vectorises where `as` does not.
    const ROUNDER: f32 = 12_582_912.0;
    let clamp = |value: f32, most: f32| {
        let value = if value > 0.0 { value } else { 0.0 };
        if value < most { value } else { most }
    };
    let place = clamp(position * extent - 0.5, (len - 1) as f32);
    let first = clamp(place - 0.5, len.saturating_sub(2) as f32) + ROUNDER;
    (first.to_bits() & 0x003f_ffff, place - (first - ROUNDER))
}

/// A raster's rows of nodes, interpolated to the columns of a lattice with a margin.
struct Widened {
    rows: Raster,
    /// The lattice's extent down.
    extent: f32,
    margin: usize,
}

impl Widened {
    fn new(cpu: Cpu, nodes: &Raster, lattice: Lattice, margin: usize) -> Widened {
        let (from, width) = (nodes.lattice(), lattice.width + 2 * margin);
        let position = |x: usize| (x as f32 + 0.5 - margin as f32) / lattice.extent[0];
        let columns = Vec::from_iter((0..width).map(|x| between(position(x), from.extent[0], from.width)));
        let rows = Raster::from_rows(cpu, Lattice { width, ..from }, 0, |y, row, _| {
            let nodes = nodes.row(y);
            for (out, &(left, right, share)) in row.iter_mut().zip(&columns) {
                *out = nodes[left] + share * (nodes[right] - nodes[left]);
            }
        });
        Widened { rows, extent: lattice.extent[1], margin }
    }

    #[inline(always)]
    fn fill(&self, y: usize, out: &mut [f32]) {
        let (position, nodes) = ((y as f32 + 0.5 - self.margin as f32) / self.extent, self.rows.lattice());
        let (top, bottom, share) = between(position, nodes.extent[1], nodes.height);
        combine_rows([self.rows.row(top), self.rows.row(bottom)], out, |[a, b]| a + share * (b - a));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, plain_raster, random_values, raster_cases, sample};

    #[test]
    fn an_affine_field_is_exact_everywhere() {
        let (nodes, affine) = (Lattice::new(5, 3), |[x, y]: [f32; 2]| [0.1 + 0.8 * x - 0.2 * y, 0.3 * x + 1.1 * y]);
        let field = Field::new(nodes, nodes.positions().map(affine));
        for position in [[0.5, 0.5], [0.0, 1.0], [-0.4, 1.3]] {
            let [x, y] = affine(position);
            assert_close(field.at_with_slopes(position).as_flattened(), &[x, 0.8, -0.2, y, 0.3, 1.1], 1e-5, "affine");
        }
    }

    #[test]
    fn rows_of_places_and_warps_match_single_places() {
        raster_cases(24, |rng, cpu, source| {
            let [nodes, lattice] = [6, 220].map(|most| Lattice::new(rng.usize(1..most), rng.usize(1..most)));
            let mut places = || Raster::new(nodes, random_values(rng, nodes.count(), 0.6).iter().map(|off| 0.5 + off));
            let field = Field { x: places(), y: places() };
            let (rows, single) =
                (field.on(cpu, lattice), Field::new(lattice, lattice.positions().map(|at| field.at(at))));
            assert_close(rows.x.values(), single.x.values(), 1e-5, "x");
            assert_close(rows.y.values(), single.y.values(), 1e-5, "y");

            let margin = rng.usize(..3);
            let expected =
                plain_raster(Lattice::new(lattice.width + 2 * margin, lattice.height + 2 * margin), |x, y| {
                    let position =
                        [0, 1].map(|axis| ([x, y][axis] as f32 + 0.5 - margin as f32) / lattice.extent[axis]);
                    let [x, y] = [0, 1].map(|axis| field.at(position)[axis] * source.lattice().extent[axis] - 0.5);
                    let tents =
                        |at: f32| [at.floor(), at.floor() + 1.0].map(|near| (near as isize, 1.0 - (at - near).abs()));
                    let row = |y| tents(x).map(|(x, share)| share * sample(&source, x, y)).iter().sum::<f32>();
                    tents(y).map(|(y, share)| share * row(y)).iter().sum()
                });
            assert_close(field.warp(cpu, &source, lattice, margin).values(), expected.values(), 2e-3, "warp");
        });
    }
}
