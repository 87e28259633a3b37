use priqa_kernels::simd::Level;

use super::working_image::WorkingImage;
use super::*;
use crate::pixels::frame::{Frame, PixelFormat};
use crate::stages::correspondences::{Correspondences, Guess};
use crate::stages::cues::{PIXEL_CUES, PixelCues};

fn cpu() -> Cpu {
    Cpu { level: Level::chosen(), threads: 1 }
}

/// Smooth noise of several grains, defined everywhere in the plane, from 0 to 1.
fn texture([x, y]: [f32; 2]) -> f32 {
    let octave = |cells: f32| {
        let (x, y) = ((x + 2.0) * cells, (y + 2.0) * cells);
        let corner = |dx: u32, dy: u32| {
            let mixed = (x as u32 + dx).wrapping_mul(0x9e37_79b1) ^ (y as u32 + dy).wrapping_mul(0x85eb_ca6b);
            ((mixed ^ mixed >> 15).wrapping_mul(0xc2b2_ae35) >> 24) as f32 / 255.0
        };
        let [across, down] = [x.fract(), y.fract()].map(|t| t * t * (3.0 - 2.0 * t));
        let row = |dy| corner(0, dy) + across * (corner(1, dy) - corner(0, dy));
        row(0) + down * (row(1) - row(0))
    };
    (octave(7.0) + octave(19.0) + octave(53.0)) / 3.0
}

fn picture(width: usize, height: usize, shade: impl Fn([f32; 2]) -> f32) -> WorkingImage {
    let bytes = Vec::from_iter(Lattice::new(width, height).positions().map(|at| (255.0 * shade(at)) as u8));
    WorkingImage::new(cpu(), Frame::new(&bytes, width, height, PixelFormat::Gray).unwrap())
}

fn grid(place: impl Fn([f32; 2]) -> [f32; 2]) -> Grid {
    let places = Lattice::new(SIDE, SIDE).positions().map(|at| place(at).map(|along| 2.0 * along - 1.0));
    Vec::from_iter(places).try_into().unwrap()
}

fn flow(query: &WorkingImage, reference: &WorkingImage, grid: &Grid, guess: Option<&Field>) -> Flow {
    let query = query.pyramid(cpu());
    Flow::new(cpu(), &query, &reference.pyramid_like(cpu(), query.lattice()), grid, guess)
}

/// The mean of `raster` over the nodes whose position is `chosen`.
fn mean_where(raster: &Raster, chosen: impl Fn([f32; 2]) -> bool) -> f32 {
    let nodes = raster.lattice().positions().zip(raster.values());
    let values = Vec::from_iter(nodes.filter(|(at, _)| chosen(*at)).map(|(_, value)| *value));
    values.iter().sum::<f32>() / values.len() as f32
}

/// 1 for each node within half a pixel of its true place, at a width of 256.
fn hits(flow: &Flow, truth: impl Fn([f32; 2]) -> [f32; 2]) -> Raster {
    let nodes = flow.field.lattice().positions().map(truth).zip(flow.field.places());
    Raster::new(flow.field.lattice(), nodes.map(|([x, y], [u, v])| f32::from((x - u).hypot(y - v) < 0.5 / 256.0)))
}

#[test]
fn a_rough_alignment_is_refined_to_the_pixel_across_a_turn_an_exposure_and_a_size() {
    let truth = |[x, y]: [f32; 2]| [0.25 + 0.85 * x - 0.25 * y + 0.02 * (6.0 * y).sin(), 0.2 * x + 0.9 * y - 0.1];
    let query = picture(256, 192, |at| texture(truth(at)));
    let rough = grid(|at| [truth(at)[0] + 0.04, truth(at)[1] - 0.03 * at[0]]);
    for (width, height) in [(256, 192), (700, 525), (160, 120)] {
        let flow = flow(&query, &picture(width, height, |at| 0.05 + 0.6 * texture(at)), &rough, None);
        let within = |margin: f32| move |at| truth(at).iter().all(|along| (margin..1.0 - margin).contains(along));
        let share = mean_where(&hits(&flow, truth), within(0.05));
        assert!(share > 0.95, "{share} at {width}x{height}");
        assert!(mean_where(&flow.confidence, within(0.05)) > 0.6);
        assert!(mean_where(&flow.inside, within(0.05)) > 0.99);
        assert!(mean_where(&flow.confidence, |at| !within(-0.05)(at)) < 0.05);
    }
}

#[test]
fn a_guess_finds_a_near_object_and_what_it_hides_is_occluded() {
    // A square moves much further than the search reaches, and covers the background at its new place.
    const SHIFT: f32 = 0.375;
    let on_square = |[x, y]: [f32; 2], margin: f32| (x - 0.25).abs().max((y - 0.5).abs()) < 0.125 - margin;
    let truth = |[x, y]: [f32; 2]| if on_square([x, y], 0.0) { [x + SHIFT, y] } else { [x, y] };
    let square = |[x, y]: [f32; 2]| texture([x + 1.0, y + 1.0]);
    let query = picture(256, 256, |at| if on_square(at, 0.0) { square(at) } else { texture(at) });
    let reference =
        picture(
            256,
            256,
            |[x, y]| if on_square([x - SHIFT, y], 0.0) { square([x - SHIFT, y]) } else { texture([x, y]) },
        );
    let (nodes, still) = (Lattice::new(64, 64), grid(|at| at));
    let guess = Field::new(nodes, nodes.positions().map(truth));

    let [plain, guided] = [None, Some(&guess)].map(|guess| flow(&query, &reference, &still, guess));
    let [without, with] = [&plain, &guided].map(|flow| mean_where(&hits(flow, truth), |at| on_square(at, 0.03)));
    assert!(without < 0.1 && with > 0.8, "{without}, {with}");
    let hidden = |[x, y]: [f32; 2]| on_square([x - SHIFT, y], 0.03);
    let (occluded, clear) = (mean_where(&guided.occlusion, hidden), mean_where(&guided.occlusion, |[_, y]| y < 0.25));
    assert!(occluded > 0.2 && clear < 0.01, "{occluded}, {clear}");
    let matches = Raster::new(guided.field.lattice(), guided.matches(cpu()).into_iter().map(f32::from));
    let [by_chance, right] = [mean_where(&matches, hidden), mean_where(&matches, |[_, y]| (0.05..0.25).contains(&y))];
    assert!(by_chance < 0.05 && right > 0.7, "{by_chance}, {right}");
}

fn cues(cpu: Cpu, query: &WorkingImage, references: &[(&WorkingImage, &Grid)]) -> Vec<Raster> {
    let guesses = Vec::from_iter(references.iter().map(|&(reference, grid)| Guess::new(reference, *grid)));
    let pixels = query.pyramid(cpu);
    PixelCues::new(cpu, &pixels, Correspondences::new(cpu, &pixels, &guesses)).fine
}

#[test]
fn cues_have_the_same_bits_at_every_level_and_thread_count() {
    let (query, reference) = (picture(333, 211, texture), picture(301, 222, |[x, y]| texture([x + 0.03, y])));
    let other = picture(333, 211, |[x, y]| 0.9 * texture([x, y - 0.02]));
    let references = [(&reference, &grid(|at| at)), (&other, &grid(|at| at))];
    let expected = cues(cpu(), &query, &references);
    for (level, threads) in Level::available().zip([3, 2, 4, 5].into_iter().cycle()) {
        assert!(cues(Cpu { level, threads }, &query, &references) == expected, "{} on {threads}", level.name());
    }
}

#[test]
fn each_reference_speaks_for_what_it_sees() {
    // The first cue of the comparison says what is in view, and the third is SSIM.
    const INSIDE: usize = 10;
    let query = picture(128, 128, texture);
    let [left, right] =
        [-0.4, 0.4].map(|shift| (picture(128, 128, |[x, y]| texture([x + shift, y])), grid(|[x, y]| [x - shift, y])));
    let [one, both] = [&[&left][..], &[&left, &right]].map(|references| {
        let planes = cues(cpu(), &query, &Vec::from_iter(references.iter().map(|(picture, grid)| (picture, grid))));
        [INSIDE, INSIDE + 2].map(|cue| mean_where(&planes[cue], |[_, y]| (0.1..0.9).contains(&y)))
    });
    assert!(one.iter().all(|mean| (0.55..0.62).contains(mean)), "{one:?}");
    assert!(both.iter().all(|&mean| mean > 0.96), "{both:?}");
}

#[test]
fn any_size_and_any_alignment_give_finite_cues() {
    let sizes = [(1, 1), (2, 3), (65_535, 1), (1, 65_535), (9, 300), (10, 10), (1500, 17), (97, 61)];
    let pictures = sizes.map(|(width, height)| picture(width, height, texture));
    let mut rng = fastrand::Rng::with_seed(1);
    let scattered = std::array::from_fn(|_| [(); 2].map(|()| 6.0 * rng.f32() - 3.0));
    let grids = [grid(|at| at), scattered, [[0.0; 2]; CELLS], [[3.0; 2]; CELLS], grid(|[x, y]| [1.0 - x, y])];
    for (index, query) in pictures.iter().enumerate() {
        for (turn, grid) in grids.iter().enumerate() {
            let other = (index + turn) % sizes.len();
            let planes = cues(cpu(), query, &[(&pictures[other], grid)]);
            let sane = planes.iter().flat_map(Raster::values).all(|value| value.abs() < 100.0);
            assert!(planes.len() == PIXEL_CUES && sane, "{:?} against {:?}, grid {turn}", sizes[index], sizes[other]);
        }
    }
}
