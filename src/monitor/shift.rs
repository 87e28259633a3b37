//! How far each tile of a frame lies from its place in a look. The outlines give a first guess, and
//! correlating the texture makes them exact.

use super::look::{HALF, Look, QUARTER, dot, quantile};
use crate::stages::backbone::INPUT_SIDE;

const TILE: usize = 16;
pub const TILES: usize = HALF / TILE;
/// How far from a guess a tile is looked for: more than the outline's step.
const REACH: isize = 4;
/// How far the outline is slid: a quarter of the picture.
const SLIDE: isize = QUARTER as isize / 4;
/// The least correlation at which a tile counts as found at home, and elsewhere, where chance has more tries.
const FOUND_AT_HOME: f32 = 0.4;
const FOUND: f32 = 0.6;
/// A place near a guess replaces home only if it correlates this much better. An edge fits all along itself.
const CLEARLY_BETTER: f32 = 0.15;
/// A tile whose texture spreads less than this, in grey levels, shows nothing to find.
const LEAST_SPREAD: f32 = 0.5;
/// Fewer tiles than these, out of 49, are no evidence.
const LEAST_TILES: usize = 8;

type Tile = [[i16; TILE]; TILE];
type Place = [isize; 2];

/// Moves are from the frame to the look, in the thumbnail's pixels.
pub struct Motion {
    /// A row of tiles after another. `None` for one that was not found.
    pub tiles: Vec<Option<[f32; 2]>>,
    /// The median of those that were.
    pub usual: [f32; 2],
    /// The median length of the moves, in the frame's pixels.
    pub shift: Option<f32>,
}

fn median_move(moves: impl Iterator<Item = [f32; 2]> + Clone) -> Option<[f32; 2]> {
    Some([quantile(moves.clone().map(|[x, _]| x), 0.5)?, quantile(moves.map(|[_, y]| y), 0.5)?])
}

fn around([x, y]: Place, reach: isize) -> impl Iterator<Item = Place> {
    (-reach..=reach).flat_map(move |dy| (-reach..=reach).map(move |dx| [x + dx, y + dy]))
}

fn tile_at(texture: &[i16], [x, y]: Place) -> Option<Tile> {
    let inside = [x, y].iter().all(|along| (0..=(HALF - TILE) as isize).contains(along));
    inside.then(|| {
        std::array::from_fn(|row| std::array::from_fn(|i| texture[(y as usize + row) * HALF + x as usize..][..TILE][i]))
    })
}

fn product(a: &Tile, b: &Tile) -> f32 {
    dot(a.as_flattened(), b.as_flattened()) as f32 / (TILE * TILE) as f32
}

/// The subpixel offset of `tile` from `there`, by one Lucas-Kanade step.
fn fraction(tile: &Tile, there: &Tile) -> [f32; 2] {
    let gain = (product(there, there) / product(tile, tile)).sqrt();
    let [mut xx, mut xy, mut yy, mut xe, mut ye] = [0.0; 5];
    for (y, x) in (1..TILE - 1).flat_map(|y| (1..TILE - 1).map(move |x| (y, x))) {
        let (dx, dy) =
            ((there[y][x + 1] - there[y][x - 1]) as f32 / 2.0, (there[y + 1][x] - there[y - 1][x]) as f32 / 2.0);
        let error = gain * tile[y][x] as f32 - there[y][x] as f32;
        [xx, xy, yy, xe, ye] = [xx + dx * dx, xy + dx * dy, yy + dy * dy, xe + dx * error, ye + dy * error];
    }
    // Damping keeps a tile that shows one straight edge from sliding along it.
    let damping = 0.03 * (xx + yy) + 1.0;
    let (xx, yy) = (xx + damping, yy + damping);
    [yy * xe - xy * ye, xx * ye - xy * xe].map(|value| (value / (xx * yy - xy * xy)).clamp(-0.75, 0.75))
}

/// The move, other than none, at which the outlines agree best.
fn slid(frame: &Look, look: &Look) -> Place {
    let agreement = |&[dx, dy]: &Place| {
        let [width, height] = [dx, dy].map(|along| QUARTER - along.unsigned_abs());
        let [here, there] = [[-dx, -dy], [dx, dy]].map(|[x, y]| y.max(0) as usize * QUARTER + x.max(0) as usize);
        let rows = (0..height).map(|y| y * QUARTER);
        rows.map(|row| dot(&frame.outline[here + row..][..width], &look.outline[there + row..][..width])).sum::<i32>()
    };
    let moves = around([0, 0], SLIDE).filter(|[dx, dy]| dx.abs().max(dy.abs()) > 1);
    moves.max_by_key(agreement).unwrap_or_default().map(|along| 2 * along)
}

/// A tile of the frame, and the best place for it so far.
struct Search {
    tile: Tile,
    spread: f32,
    home: Place,
    best: (f32, Place),
    /// The correlation that a place away from home must pass.
    bar: f32,
}

impl Search {
    fn at_home(frame: &Look, look: &Look, index: usize) -> Option<Search> {
        let home = [index % TILES, index / TILES].map(|along| (along * TILE) as isize);
        let tile = tile_at(&frame.texture, home)?;
        let spread = Some(product(&tile, &tile).sqrt()).filter(|&spread| spread >= 4.0 * LEAST_SPREAD)?;
        let mut search = Search { tile, spread, home, best: (0.0, home), bar: FOUND_AT_HOME };
        search.look_near(look, [0, 0], 1);
        Some(Search { bar: FOUND.max(search.best.0 + CLEARLY_BETTER), ..search })
    }

    fn look_near(&mut self, look: &Look, [dx, dy]: Place, reach: isize) {
        for place in around([self.home[0] + dx, self.home[1] + dy], reach) {
            let Some(there) = tile_at(&look.texture, place) else { continue };
            let correlation = product(&self.tile, &there) / (self.spread * product(&there, &there).sqrt().max(1.0));
            if correlation > self.bar.max(self.best.0) {
                self.best = (correlation, place);
            }
        }
    }

    fn found(&self, look: &Look) -> Option<[f32; 2]> {
        let (_, place) = Some(self.best).filter(|best| best.0 > 0.0)?;
        let part = fraction(&self.tile, &tile_at(&look.texture, place)?);
        Some([0, 1].map(|axis| 2.0 * ((place[axis] - self.home[axis]) as f32 + part[axis])))
    }
}

impl Motion {
    /// `counts` tells which tiles are not ignored.
    pub fn new(frame: &Look, look: &Look, counts: impl Fn(usize) -> bool) -> Motion {
        let search = |index: usize| counts(index).then(|| Search::at_home(frame, look, index)).flatten();
        let mut searches: Vec<_> = (0..TILES * TILES).map(search).collect();
        let at_home = searches.iter().flatten().filter(|search| search.best.0 > FOUND + CLEARLY_BETTER).count();
        if 3 * at_home <= 2 * searches.iter().flatten().count() {
            let overall = slid(frame, look);
            for search in searches.iter_mut().flatten().filter(|search| search.bar < 1.0) {
                [[0, 0], overall].into_iter().for_each(|guess| search.look_near(look, guess, REACH));
            }
        }
        let moves: Vec<_> = searches.iter().map(|search| search.as_ref()?.found(look)).collect();
        let found = moves.iter().flatten().copied();
        let is_evidence = found.clone().count() >= LEAST_TILES;

        let [width, height] = frame.thumbnail.size.map(|side| side as f32 / INPUT_SIDE as f32);
        let length = |[x, y]: [f32; 2]| (x * width).hypot(y * height);
        let found = found.filter(|_| is_evidence);
        let (shift, usual) = (quantile(found.clone().map(length), 0.5), median_move(found).unwrap_or_default());
        Motion { tiles: moves, usual, shift }
    }
}
