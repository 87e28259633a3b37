use super::edges::{MOST_REGIONS, area, intersection};
use super::*;

/// A map of 64 cells a side that is `ground` outside the boxes.
fn painted(ground: f32, boxes: &[(Edges, f32)]) -> Map {
    let value = |cell: usize| {
        let inside = |[left, top, right, bottom]: Edges| {
            (left..right).contains(&(cell % 64)) && (top..bottom).contains(&(cell / 64))
        };
        boxes.iter().find(|(edges, _)| inside(*edges)).map_or(ground, |(_, value)| *value)
    };
    Map::new(64, (0..64 * 64).map(value).collect())
}

fn summary(regions: Vec<Region>) -> Vec<[usize; 5]> {
    regions.iter().map(|r| [r.x, r.y, r.width, r.height, (100.0 * r.score).round() as usize]).collect()
}

fn regions(quality: &Map, faults: Option<&Map>, size: [usize; 2]) -> Vec<Region> {
    QueryMaps::new(Maps::of_quality(quality), None, size).regions(faults)
}

fn edges_of(region: &Region) -> Edges {
    [region.x, region.y, region.x + region.width, region.y + region.height]
}

#[test]
fn faults_get_one_box_each_worst_first() {
    let map = painted(0.95, &[([4, 8, 20, 16], 0.6), ([40, 40, 64, 56], 0.3), ([30, 0, 38, 8], 0.88)]);
    let mut maps = QueryMaps::new(Maps::of_quality(&map), None, [640, 320]);
    assert_eq!(summary(maps.regions(None)), [[400, 200, 240, 80, 30], [40, 40, 160, 40, 60]]);
    maps.quality.kept = Some(painted(1.0, &[([40, 40, 64, 56], 0.0)]));
    assert_eq!(summary(maps.regions(None)), [[40, 40, 160, 40, 60]]);
    let scores = summary(maps.scored(&[[320, 160, 640, 320], [480, 220, 520, 240]]));
    assert_eq!([scores[0][4], scores[1][4]], [95, 30]);
}

#[test]
fn a_mild_fault_counts_only_in_a_map_that_is_otherwise_perfect() {
    let count = |ground| regions(&painted(ground, &[([8, 8, 24, 24], 0.88)]), None, [64; 2]).len();
    assert_eq!([count(0.995), count(0.96)], [1, 0]);
}

#[test]
fn nine_small_spots_all_lie_in_small_boxes() {
    let spot = |index: usize| [index % 3, index / 3, index % 3, index / 3].map(|place| 10 + 20 * place);
    let spots: Vec<_> = (0..9).map(spot).map(|[left, top, ..]| ([left, top, left + 3, top + 3], 2.0)).collect();
    let found = regions(&painted(0.97, &[]), Some(&painted(-3.0, &spots)), [640; 2]);
    assert_eq!(found.len(), MOST_REGIONS);
    assert!(found.iter().all(|region| area(edges_of(region)) < 640 * 640 / 8));
    for (spot, _) in spots {
        let spot = spot.map(|edge| 10 * edge);
        assert!(found.iter().any(|region| intersection(edges_of(region), spot) == spot), "{spot:?}");
    }
}

#[test]
fn a_small_spot_counts_only_if_it_is_sure_and_has_enough_pixels() {
    let count = |(logit, side)| {
        regions(&painted(0.97, &[]), Some(&painted(-3.0, &[([10, 10, 12, 12], logit)])), [side; 2]).len()
    };
    assert_eq!([(3.0, 1000), (1.0, 1000), (3.0, 250)].map(count), [1, 0, 0]);
}

#[test]
fn a_box_leaves_out_a_faint_rim() {
    let faults = painted(-3.0, &[([10, 10, 20, 20], 4.0), ([8, 8, 22, 22], 0.5)]);
    assert_eq!(summary(regions(&painted(0.97, &[]), Some(&faults), [640; 2])), [[100, 100, 100, 100, 97]]);
}

#[test]
fn an_ignored_spot_gets_no_box() {
    let (quality, faults) = (painted(0.97, &[]), painted(-3.0, &[([8, 8, 16, 16], 2.0), ([40, 40, 50, 50], 2.0)]));
    let mut maps = QueryMaps::new(Maps::of_quality(&quality), None, [640; 2]);
    maps.quality.kept = Some(painted(1.0, &[([40, 40, 64, 56], 0.0)]));
    assert_eq!(summary(maps.regions(Some(&faults))), [[80, 80, 80, 80, 97]]);
}

#[test]
fn boxes_of_random_maps_lie_in_the_query_in_order() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (width, height, side) = (rng.usize(1..80), rng.usize(1..80), rng.usize(1..80));
        let quality = Map::new(width, (0..width * height).map(|_| 1.2 - 1.4 * rng.f32()).collect());
        let faults = Map::new(side, (0..side * side).map(|_| 12.0 * rng.f32() - 8.0).collect());
        let size = [(); 2].map(|()| 1 + (rng.usize(..65_535) >> rng.u32(0..16)));
        let found = regions(&quality, rng.bool().then_some(&faults), size);
        assert!(found.is_sorted_by_key(Region::merit) && found.len() <= MOST_REGIONS);
        for region in found {
            assert!(region.width.min(region.height) > 0 && (0.0..=1.0).contains(&region.score), "{region:?}");
            assert!(region.x + region.width <= size[0] && region.y + region.height <= size[1], "{region:?}");
        }
    }
}
