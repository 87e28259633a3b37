//! The renderer's plain twin: a Gaussian after another, a pixel after another, in the textbook's terms.

use std::array::from_fn;

use super::harmonics::basis;
use super::scene::{Cloud, Drawn, Gaussian, LEAST_ALPHA, MOST_ALPHA, NEAR, Viewer};

type Matrix<const ROWS: usize, const COLUMNS: usize> = [[f64; COLUMNS]; ROWS];

fn product<const A: usize, const B: usize, const C: usize>(left: Matrix<A, B>, right: Matrix<B, C>) -> Matrix<A, C> {
    from_fn(|row| from_fn(|column| (0..B).map(|k| left[row][k] * right[k][column]).sum()))
}

/// The centre and the covariance in the picture, before any blur.
fn footprint(gaussian: &Gaussian, [x, y, depth]: [f64; 3], viewer: &Viewer) -> ([f64; 2], Matrix<2, 2>) {
    let slopes = [x / depth, y / depth];
    let held = [0, 1].map(|k| (slopes[k] as f32).clamp(viewer.slopes[k][0], viewer.slopes[k][1]));
    let (place, lens) = viewer.bend.map_or((held, [[1.0, 0.0], [0.0, 1.0]]), |bend| bend(held));
    let (held, lens) = (held.map(f64::from), [0, 1].map(|k| lens[k].map(|term| f64::from(term * viewer.focal[k]))));
    let beyond = product(lens, [0, 1].map(|k| [slopes[k] - held[k]]));
    let centre = from_fn(|k| f64::from(place[k] * viewer.focal[k] + viewer.principal[k]) + beyond[k][0]);

    let [w, x, y, z] = gaussian.rotation.map(f64::from);
    let turn = [
        [1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y - w * z), 2.0 * (x * z + w * y)],
        [2.0 * (x * y + w * z), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z - w * x)],
        [2.0 * (x * z - w * y), 2.0 * (y * z + w * x), 1.0 - 2.0 * (x * x + y * y)],
    ];
    let shape: Matrix<3, 3> = turn.map(|row| from_fn(|k| row[k] * f64::from(gaussian.scale[k])));
    let perspective = [[1.0, 0.0, -held[0]], [0.0, 1.0, -held[1]]].map(|row| row.map(|term| term / depth));
    let flat = product(product(lens, perspective), product(viewer.axes.map(|axis| axis.map(f64::from)), shape));
    (centre, product(flat, from_fn::<_, 3, _>(|k| flat.map(|row| row[k]))))
}

/// The whole picture, without the Gaussians that `left_out` marks.
pub fn draw(cloud: Cloud, viewer: &Viewer, left_out: &[bool]) -> Vec<Drawn> {
    let offset = |index: usize| -> [f32; 3] { from_fn(|k| cloud.gaussians[index].position[k] - viewer.centre[k]) };
    let local = |index: usize| viewer.axes.map(|axis| (0..3).map(|k| axis[k] * offset(index)[k]).sum::<f32>());
    let mut order = Vec::from_iter((0..cloud.gaussians.len()).map(|index| (index, local(index))));
    order.retain(|(index, point)| point[2] >= NEAR && left_out.get(*index) != Some(&true));
    order.sort_by(|a, b| a.1[2].total_cmp(&b.1[2]));

    let mut pixels = vec![Drawn::default(); viewer.size[0] * viewer.size[1]];
    for (index, point) in order {
        let (gaussian, harmonics) = (&cloud.gaussians[index], cloud.harmonics_of(index));
        let (centre, [[xx, xy], [_, yy]]) = footprint(gaussian, point.map(f64::from), viewer);
        let (dilation, blur) = (f64::from(viewer.dilation), f64::from(viewer.dilation + viewer.antialiasing));
        let determinant = |blur: f64| (xx + blur) * (yy + blur) - xy * xy;
        let opacity = gaussian.opacity * (determinant(dilation) / determinant(blur)).sqrt() as f32;
        let length = offset(index).iter().map(|along| along * along).sum::<f32>().sqrt();
        let (directions, count) = (basis(offset(index).map(|along| along / length)), harmonics.len() / 3);
        let shine =
            |channel: usize| (0..count).map(|k| directions[k] * harmonics[channel * count + k].to_f32()).sum::<f32>();
        let colour: [f32; 3] = from_fn(|channel| (gaussian.colour[channel] + shine(channel)).max(0.0));
        let [columns, rows] = [(0, xx), (1, yy)].map(|(k, variance)| {
            let reach = 3.5 * (variance + blur).sqrt();
            (centre[k] - reach) as usize..((centre[k] + reach + 1.0) as usize).min(viewer.size[k])
        });
        for (row, column) in rows.flat_map(|row| columns.clone().map(move |column| (row, column))) {
            let (x, y) = (column as f64 + 0.5 - centre[0], row as f64 + 0.5 - centre[1]);
            let distance = ((yy + blur) * x * x - 2.0 * xy * x * y + (xx + blur) * y * y) / determinant(blur);
            let (alpha, pixel) = (opacity * (-0.5 * distance as f32).exp(), &mut pixels[row * viewer.size[0] + column]);
            if alpha >= LEAST_ALPHA {
                let share = alpha.min(MOST_ALPHA) * (1.0 - pixel.coverage);
                pixel.colour = from_fn(|k| pixel.colour[k] + share * colour[k]);
                (pixel.coverage, pixel.depth) = (pixel.coverage + share, pixel.depth + share * point[2]);
            }
        }
    }
    pixels.iter_mut().filter(|pixel| pixel.coverage > 0.0).for_each(|pixel| pixel.depth /= pixel.coverage);
    pixels
}
