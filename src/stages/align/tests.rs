use ndarray::{Array2, Axis};
use priqa_kernels::testing::assert_close;

use super::cues::{Cues, TAPS};
use super::homography::Homography;
use super::products::feature_cues;
use super::texture::{self, IMAGE_SIDE, TEXTURE_SIDE};
use super::{Alignment, CELLS, Detail, SIDE, features};

type Point = [f32; 2];

fn centre(cell: usize) -> Point {
    [(cell % SIDE) as f32, (cell / SIDE) as f32]
}

fn distance(a: Point, b: Point) -> f32 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

/// Noisy cosines that peak where `motion` sends each cell.
fn similarities(motion: impl Fn(Point) -> Point) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(1);
    let cosine = |index: usize| {
        let miss = distance(motion(centre(index / CELLS)), centre(index % CELLS));
        0.3 + 0.6 * (-miss * miss / 4.0).exp() + 0.02 * rng.f32()
    };
    (0..CELLS * CELLS).map(cosine).collect()
}

fn position(alignment: &Alignment, cell: usize) -> Point {
    alignment.grid[cell].map(|g| (g + 1.0) * SIDE as f32 / 2.0 - 0.5)
}

/// In cells, over those that `motion` keeps in view.
fn mean_error(alignment: &Alignment, motion: impl Fn(Point) -> Point) -> f32 {
    let visible = (0..CELLS).filter(|&cell| motion(centre(cell)).iter().all(|p| (0.0..=15.0).contains(p)));
    let errors: Vec<f32> = visible.map(|cell| distance(position(alignment, cell), motion(centre(cell)))).collect();
    errors.iter().sum::<f32>() / errors.len() as f32
}

fn perspective([x, y]: Point) -> Point {
    [1.1 * x + 0.1 * y - 2.3, -0.1 * x + 1.05 * y + 1.4].map(|p| p / (1.0 + 0.01 * x))
}

#[test]
fn a_homography_is_recovered_from_its_points() {
    let fit = Homography::fit((0..CELLS).map(|cell| (centre(cell), perspective(centre(cell)), 1.0)));
    assert!((0..CELLS).all(|cell| distance(fit.apply(centre(cell)), perspective(centre(cell))) < 0.02));
}

#[test]
fn motion_is_found_below_the_size_of_a_cell() {
    let shift = |[x, y]: Point| [x + 1.4, y - 0.3];
    assert!(mean_error(&features::align(&similarities(shift)), shift) < 0.15);
    assert!(mean_error(&features::align(&similarities(perspective)), perspective) < 0.15);
}

#[test]
fn parallax_is_followed() {
    let bulge = |point: Point| [point[0] + 2.0 * (-distance(point, [7.5, 7.5]).powi(2) / 30.0).exp(), point[1]];
    let alignment = features::align(&similarities(bulge));
    let plane = Homography::fit((0..CELLS).map(|cell| (centre(cell), bulge(centre(cell)), 1.0)));
    let middle = 8 * SIDE + 8;
    assert!(distance(plane.apply(centre(middle)), bulge(centre(middle))) > 1.0);
    assert!(distance(position(&alignment, middle), bulge(centre(middle))) < 0.5);
    assert!(mean_error(&alignment, bulge) < 0.25);
}

#[test]
fn what_leaves_the_view_is_masked() {
    let alignment = features::align(&similarities(|[x, y]| [x + 5.0, y]));
    for row in alignment.mask.chunks(SIDE) {
        assert!(row[..10].iter().all(|&mask| mask > 0.9) && row[12..].iter().all(|&mask| mask == 0.0), "{row:?}");
    }
}

#[test]
fn swapped_parts_are_outliers() {
    let inside = |[x, y]: Point, left: f32| (left..left + 5.0).contains(&x) && (4.0..9.0).contains(&y);
    let swap = |point: Point| {
        let step = f32::from(inside(point, 1.0)) - f32::from(inside(point, 9.0));
        [point[0] + 8.0 * step, point[1]]
    };
    let cosines = similarities(swap);
    let alignment = features::align(&cosines);
    assert!(mean_error(&alignment, |point| point) < 0.15);
    let (moved, still) = (6 * SIDE + 3, 13 * SIDE + 3);
    assert!(alignment.confidence[moved] < 0.05 && alignment.confidence[still] > 0.8);
    let [nearby, displacement, ..] = Cues::new(&cosines, &alignment.grid).planes;
    assert!(nearby[moved] < 0.6 && nearby[still] > 0.85);
    assert!(displacement[moved] > 0.7 && displacement[still] < 0.1);
}

#[test]
fn rounding_noise_barely_moves_the_grid() {
    let cosines = similarities(perspective);
    let mut rng = fastrand::Rng::with_seed(2);
    let noisy: Vec<f32> = cosines.iter().map(|cosine| cosine + 1e-3 * rng.f32()).collect();
    let (first, second) = (features::align(&cosines), features::align(&noisy));
    assert!((0..CELLS).all(|cell| distance(position(&first, cell), position(&second, cell)) < 0.02));
}

#[test]
fn meaningless_cosines_give_finite_results() {
    let mut rng = fastrand::Rng::with_seed(3);
    let random = (0..CELLS * CELLS).map(|_| 2.0 * rng.f32() - 1.0).collect();
    let flat = [-1.0, 0.0, 1.0].map(|cosine| vec![cosine; CELLS * CELLS]);
    for cosines in flat.into_iter().chain([random, similarities(|_| [0.0, 0.0])]) {
        let alignment = features::align(&cosines);
        let cues = Cues::new(&cosines, &alignment.grid);
        assert!(alignment.grid.as_flattened().iter().chain(cues.planes.as_flattened()).all(|value| value.is_finite()));
        assert!(alignment.mask.iter().chain(&alignment.confidence).all(|value| (0.0..=1.0).contains(value)));
        assert!(cues.blends.iter().all(|blend| (blend.of(|_| 1.0) - 1.0).abs() < 1e-5));
    }
}

#[test]
fn matched_features_come_from_the_best_patch() {
    let cosines = similarities(|[x, y]| [15.0 - x, y]);
    let positions: Vec<f32> = (0..CELLS).flat_map(centre).collect();
    let matched = Cues::new(&cosines, &[[0.0; 2]; CELLS]).matched_features(&positions);
    for (cell, &found) in matched.as_chunks().0.iter().enumerate() {
        assert!(distance(found, [15.0 - centre(cell)[0], centre(cell)[1]]) < 0.2);
    }
}

#[test]
fn texture_tells_stripes_from_flat_grey() {
    // Vertical stripes, two pixels wide, fill the lower half.
    let pixel = |index: usize| match index / IMAGE_SIDE < IMAGE_SIDE / 2 {
        true => [51, 51, 51, index as u8],
        false => [255 * (index / 2 % 2) as u8; 4],
    };
    let measured = texture::measure(&(0..IMAGE_SIDE * IMAGE_SIDE).map(pixel).collect::<Vec<_>>());
    let at = |channel: usize, y: usize| measured[(channel * TEXTURE_SIDE + y) * TEXTURE_SIDE + 5].exp();
    let found = [at(0, 3), at(1, 3), at(1, 20), at(2, 20), at(3, 20)];
    let expected = [0.25, 0.004, 1.004, 0.004, 1.004];
    assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-5), "{found:?}");
}

/// Smooth blobs with fine grain, seen from `shift` pixels to the right.
fn scene(seed: u64, shift: usize) -> Vec<[u8; 4]> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let waves: Vec<[f32; 3]> = (0..40).map(|_| [rng.f32() - 0.5, rng.f32() - 0.5, 7.0 * rng.f32()]).collect();
    let pixel = |index: usize| {
        let (x, y) = ((index % IMAGE_SIDE + shift) as f32, (index / IMAGE_SIDE) as f32);
        [(128.0 + 8.0 * waves.iter().map(|[u, v, phase]| (u * x + v * y + phase).sin()).sum::<f32>()) as u8; 4]
    };
    (0..IMAGE_SIDE * IMAGE_SIDE).map(pixel).collect()
}

fn identity() -> [Point; CELLS] {
    std::array::from_fn(|cell| centre(cell).map(|p| (2.0 * p + 1.0) / SIDE as f32 - 1.0))
}

#[test]
fn detail_coincides_despite_an_inexact_grid_but_not_where_it_is_redrawn() {
    let (mut query, half) = (scene(1, 6), IMAGE_SIDE * IMAGE_SIDE / 2);
    query[half..].copy_from_slice(&scene(2, 0)[half..]);
    let cues = Detail::new(&query).compare(&Detail::new(&scene(1, 0)), &identity());
    let mean = |channel: usize, row: usize| cues[channel][row * SIDE..][2..14].iter().sum::<f32>() / 12.0;
    for channel in [0, 5] {
        let [same, redrawn] = [3, 12].map(|row| mean(channel, row));
        assert!(same > 0.85 && redrawn < 0.65, "channel {channel}: {same} and {redrawn}");
    }
}

#[test]
fn a_local_change_of_colour_counts_and_exposure_does_not() {
    let reference = vec![[100; 4]; IMAGE_SIDE * IMAGE_SIDE];
    let mut query = vec![[160; 4]; IMAGE_SIDE * IMAGE_SIDE];
    query[..14 * IMAGE_SIDE].fill([160, 160, 70, 0]);
    let [.., brightness, hue] = Detail::new(&query).compare(&Detail::new(&reference), &identity());
    let expected = ((160.0f32 / 255.0 + 0.08) / (70.0 / 255.0 + 0.08)).ln();
    assert!((hue[3] - expected).abs() < 1e-4 && (brightness[3] - expected / 3.0).abs() < 1e-4);
    assert!(hue[SIDE..].iter().chain(&brightness[SIDE..]).all(|&difference| difference < 1e-4));
}

#[test]
fn any_grid_gives_finite_detail_cues() {
    let (mut rng, detail) = (fastrand::Rng::with_seed(4), Detail::new(&scene(1, 0)));
    for reach in [0.0, 1.0, 4.0, 1e3] {
        let grid = [(); CELLS].map(|()| [(); 2].map(|()| reach * (2.0 * rng.f32() - 1.0)));
        assert!(detail.compare(&detail, &grid).as_flattened().iter().all(|cue| cue.is_finite()), "{reach}");
    }
}

#[test]
fn feature_cues_are_the_products_that_they_name() {
    const WIDTH: usize = 32;
    let mut rng = fastrand::Rng::with_seed(5);
    let [mut query, matched] = [(); 2].map(|()| Array2::from_shape_simple_fn((CELLS, WIDTH), || rng.f32() - 0.4));
    query.outer_iter_mut().for_each(|mut row| row /= row.dot(&row).sqrt());
    let cues = feature_cues(query.as_slice().unwrap(), matched.as_slice().unwrap());
    let difference = &query - &matched;
    let typicality = |all: &Array2<f32>, cell| all.row(cell).dot(&all.mean_axis(Axis(0)).unwrap());
    for (cell, neighbours) in [(0, [1, 1, 16, 16]), (37, [36, 38, 21, 53]), (255, [254, 254, 239, 239])] {
        let (own, apart) = (query.row(cell), difference.row(cell));
        let rest =
            [typicality(&query, cell), typicality(&difference, cell), apart.dot(&apart), own.dot(&matched.row(cell))];
        let expected = [neighbours.map(|other| own.dot(&query.row(other))), rest].concat();
        assert_close(&cues.map(|plane| plane[cell]), &expected, 1e-4, "cues");
    }
}

#[test]
fn the_blend_holds_the_highest_cosines() {
    let mut rng = fastrand::Rng::with_seed(6);
    let cosines: Vec<f32> = (0..CELLS * CELLS).map(|_| rng.f32()).collect();
    let cues = Cues::new(&cosines, &identity());
    for (cell, row) in cosines.chunks(CELLS).enumerate() {
        let mut ranked: Vec<usize> = (0..CELLS).collect();
        ranked.sort_by(|&a, &b| row[b].total_cmp(&row[a]));
        assert_eq!((&cues.blends[cell].patches[..], cues.planes[5][cell]), (&ranked[..TAPS], row[ranked[TAPS]]));
    }
}
