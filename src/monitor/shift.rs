//! How far each tile of a frame lies from its place in the reference. The features give a first
//! guess to the nearest cell, and correlating pixels makes it exact.

use crate::engine::findings::Thumbnails;
use crate::pixels::ignore::IgnoreMask;
use crate::stages::backbone::INPUT_SIDE;

/// Tiles are matched at half the thumbnail's size, which halves the noise too.
const SIDE: usize = INPUT_SIDE / 2;
const TILE: usize = 16;
pub const TILES: usize = SIDE / TILE;
/// How far from a guess a tile is looked for: a little over half a cell.
const REACH: isize = 4;
/// The least correlation at which a tile counts as found.
const FOUND: f32 = 0.7;
/// A place near a guess replaces the best one so far only if it correlates this much better.
const CLEARLY_BETTER: f32 = 0.03;
/// A tile whose pixels spread less than this, in grey levels, shows nothing to find.
const LEAST_SPREAD: f32 = 0.75;
/// Fewer tiles or cells than these, out of 49 and 256, are no evidence.
const LEAST_TILES: usize = 8;
const LEAST_CELLS: usize = 24;

type Tile = [[i16; TILE]; TILE];
type Place = [isize; 2];

/// Moves are from the frame to the reference, in the thumbnail's pixels.
pub struct Motion {
    /// A row of tiles after another. One that was not found takes the median of the others.
    pub tiles: Vec<[f32; 2]>,
    /// The median length of the moves, in the frame's pixels.
    pub shift: Option<f32>,
}

/// The value below which `share` of `values` lie.
pub fn quantile(values: impl Iterator<Item = f32>, share: f32) -> Option<f32> {
    let mut values: Vec<f32> = values.collect();
    let index = (values.len().checked_sub(1)? as f32 * share).round() as usize;
    Some(*values.select_nth_unstable_by(index, f32::total_cmp).1)
}

fn median_move(moves: impl Iterator<Item = [f32; 2]> + Clone) -> Option<[f32; 2]> {
    Some([quantile(moves.clone().map(|[x, _]| x), 0.5)?, quantile(moves.map(|[_, y]| y), 0.5)?])
}

/// Sums of four pixels.
fn halved(luma: &[u8]) -> Vec<i16> {
    let mut sums = vec![0; SIDE * SIDE];
    for (y, row) in luma.chunks(INPUT_SIDE).enumerate() {
        for (sum, &[left, right]) in sums[y / 2 * SIDE..].iter_mut().zip(row.as_chunks().0) {
            *sum += left as i16 + right as i16;
        }
    }
    sums
}

fn tile_at(image: &[i16], [x, y]: Place) -> Option<Tile> {
    let inside = [x, y].iter().all(|along| (0..=(SIDE - TILE) as isize).contains(along));
    inside.then(|| {
        std::array::from_fn(|row| std::array::from_fn(|i| image[(y as usize + row) * SIDE + x as usize..][..TILE][i]))
    })
}

fn covariance(a: &Tile, b: &Tile) -> f32 {
    let (a, b) = (a.as_flattened(), b.as_flattened());
    let product: i32 = a.iter().zip(b).map(|(&a, &b)| a as i32 * b as i32).sum();
    let [sum_a, sum_b] = [a, b].map(|tile| tile.iter().map(|&value| value as i32).sum::<i32>() as i64);
    (product as i64 * a.len() as i64 - sum_a * sum_b) as f32 / (a.len() * a.len()) as f32
}

/// The subpixel offset of `tile` from `there`, by one Lucas-Kanade step.
fn fraction(tile: &Tile, there: &Tile) -> [f32; 2] {
    let gain = (covariance(there, there) / covariance(tile, tile)).sqrt();
    let mean =
        |tile: &Tile| tile.as_flattened().iter().map(|&value| value as i32).sum::<i32>() as f32 / (TILE * TILE) as f32;
    let offset = gain * mean(tile) - mean(there);
    let [mut xx, mut xy, mut yy, mut xe, mut ye] = [0.0; 5];
    for (y, x) in (1..TILE - 1).flat_map(|y| (1..TILE - 1).map(move |x| (y, x))) {
        let (dx, dy) =
            ((there[y][x + 1] - there[y][x - 1]) as f32 / 2.0, (there[y + 1][x] - there[y - 1][x]) as f32 / 2.0);
        let error = gain * tile[y][x] as f32 - offset - there[y][x] as f32;
        [xx, xy, yy, xe, ye] = [xx + dx * dx, xy + dx * dy, yy + dy * dy, xe + dx * error, ye + dy * error];
    }
    // Damping keeps a tile that shows one straight edge from sliding along it.
    let damping = 0.03 * (xx + yy) + 1.0;
    let (xx, yy) = (xx + damping, yy + damping);
    [yy * xe - xy * ye, xx * ye - xy * xe].map(|value| (value / (xx * yy - xy * xy)).clamp(-0.75, 0.75))
}

/// The move of the tile at `home`, which is looked for there and around each of `guesses`.
fn find(tile: &Tile, reference: &[i16], home: Place, guesses: &[Place]) -> Option<[f32; 2]> {
    let spread = covariance(tile, tile).sqrt();
    if spread < 4.0 * LEAST_SPREAD {
        return None;
    }
    let best_near = |[x, y]: Place, reach: isize| {
        let places =
            (-reach..=reach).flat_map(|dy| (-reach..=reach).map(move |dx| [home[0] + x + dx, home[1] + y + dy]));
        let correlation =
            |there: Tile| covariance(tile, &there) / (spread * covariance(&there, &there).sqrt().max(1.0));
        let scored = places.filter_map(|place| Some((correlation(tile_at(reference, place)?), place)));
        scored.max_by(|a, b| a.0.total_cmp(&b.0))
    };
    let mut best = best_near([0, 0], 0)?;
    for (guess, reach) in [([0, 0], 1)].into_iter().chain(guesses.iter().map(|&guess| (guess, REACH))) {
        let handicap = if reach == REACH { CLEARLY_BETTER } else { 0.0 };
        if best.0 + handicap < 1.0 {
            best = best_near(guess, reach).filter(|other| other.0 > best.0 + handicap).unwrap_or(best);
        }
    }
    let (_, place) = Some(best).filter(|best| best.0 >= FOUND)?;
    let part = fraction(tile, &tile_at(reference, place)?);
    Some([0, 1].map(|axis| 2.0 * ((place[axis] - home[axis]) as f32 + part[axis])))
}

impl Motion {
    pub fn new(thumbnails: &Thumbnails, ignore: Option<&IgnoreMask>) -> Motion {
        let (query, reference) = (halved(&thumbnails.query.luma), halved(&thumbnails.reference.luma));
        let cell_move =
            |&[here, there]: &[[f32; 2]; 2]| [0, 1].map(|axis| (there[axis] - here[axis]) * INPUT_SIDE as f32);
        let overall = median_move(thumbnails.matches.iter().map(cell_move)).unwrap_or_default();
        let kept = ignore.map(|mask| mask.kept(TILES, TILES));
        let tile_move = |index: usize| {
            let corner = [index % TILES, index / TILES];
            let is_near = |[here, _]: &&[[f32; 2]; 2]| {
                (0..2).all(|axis| (here[axis] * TILES as f32 - corner[axis] as f32 - 0.5).abs() < 1.0)
            };
            let local = median_move(thumbnails.matches.iter().filter(is_near).map(cell_move)).unwrap_or(overall);
            let guesses = [overall, local].map(|guess| guess.map(|along| (along / 2.0).round() as isize));
            let differ = (0..2).any(|axis| guesses[0][axis].abs_diff(guesses[1][axis]) > 1);
            let home = corner.map(|along| (along * TILE) as isize);
            let tile = tile_at(&query, home).filter(|_| kept.as_ref().is_none_or(|kept| kept.values()[index] > 0.5))?;
            find(&tile, &reference, home, &guesses[..1 + usize::from(differ)])
        };
        let moves: Vec<_> = (0..TILES * TILES).map(tile_move).collect();
        let found = moves.iter().flatten().copied();

        let [width, height] = thumbnails.query.size.map(|side| side as f32 / INPUT_SIDE as f32);
        let length = |[x, y]: [f32; 2]| (x * width).hypot(y * height);
        let (shift, usual) = match found.clone().count() >= LEAST_TILES {
            true => (quantile(found.clone().map(length), 0.5), median_move(found).unwrap_or_default()),
            false => {
                let by_features = quantile(thumbnails.matches.iter().map(cell_move).map(length), 0.5);
                (by_features.filter(|_| thumbnails.matches.len() >= LEAST_CELLS), [0.0; 2])
            }
        };
        Motion { tiles: moves.into_iter().map(|found| found.unwrap_or(usual)).collect(), shift }
    }
}
