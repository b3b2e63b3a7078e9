//! Geospatial coordinates as Redis's 52-bit geohashes, and distances on the sphere that Redis uses
//! for the Earth.
//!
//! A geo member is a sorted-set member whose score is its geohash. The geohash names a cell in a
//! grid of 2^26 columns (longitude) by 2^26 rows (latitude).

use std::ops::Range;

use crate::types::{GeoPoint, GeoShape};

const BITS_PER_AXIS: u32 = 26;
/// The highest latitude that Redis accepts, in degrees north or south.
const MAX_LATITUDE: f64 = 85.051_128_78;
/// The radius of Redis's sphere, in metres.
const EARTH_RADIUS: f64 = 6_372_797.560_856;
/// Half of the Mercator projection's width, in metres, by which Redis sizes a search's cells.
const HALF_EQUATOR: f64 = 20_037_726.37;

pub(crate) fn is_valid(point: GeoPoint) -> bool {
    point.longitude.abs() <= 180.0 && point.latitude.abs() <= MAX_LATITUDE
}

/// Divides `-limit..limit` into 2^26 cells, and returns the index of the one that holds `degrees`.
fn cell_index(degrees: f64, limit: f64) -> u64 {
    ((degrees + limit) / (2.0 * limit) * f64::from(1 << BITS_PER_AXIS)) as u64
}

/// Interleaves two numbers' bits: `row` gives the even bits, and `column` the odd ones.
fn interleave(column: u64, row: u64) -> u64 {
    (0..32).fold(0, |hash, bit| {
        hash | (row >> bit & 1) << (2 * bit) | (column >> bit & 1) << (2 * bit + 1)
    })
}

/// The geohash of `point`, as the score of a sorted-set member.
pub(crate) fn score(point: GeoPoint) -> f64 {
    interleave(cell_index(point.longitude, 180.0), cell_index(point.latitude, MAX_LATITUDE)) as f64
}

/// Decodes a score: returns the centre of the cell that its geohash names.
pub(crate) fn point(score: f64) -> GeoPoint {
    let middle = |hash: u64, limit: f64| {
        // Gathers every other bit.
        let masks = [
            0x3333_3333_3333_3333,
            0x0f0f_0f0f_0f0f_0f0f,
            0x00ff_00ff_00ff_00ff,
            0xffff_0000_ffff,
            0xffff_ffff,
        ];
        let step = (0..).zip(masks).fold(hash & 0x5555_5555_5555_5555, |bits, (round, mask)| {
            (bits | bits >> (1 << round)) & mask
        });
        let edge = |step: u64| -limit + step as f64 / f64::from(1 << BITS_PER_AXIS) * (2.0 * limit);
        ((edge(step) + edge(step + 1)) / 2.0).clamp(-limit, limit)
    };
    GeoPoint::new(middle(score as u64 >> 1, 180.0), middle(score as u64, MAX_LATITUDE))
}

/// The 11-character string that GEOHASH returns. It is the standard geohash, whose latitudes go up
/// to 90°. The last character is always `0`.
pub(crate) fn geohash_string(point: GeoPoint) -> String {
    let hash = interleave(cell_index(point.longitude, 180.0), cell_index(point.latitude, 90.0));
    let letter =
        |at: u32| b"0123456789bcdefghjkmnpqrstuvwxyz"[(hash >> (47 - 5 * at) & 31) as usize];
    (0..10).map(letter).chain([b'0']).map(char::from).collect()
}

/// The great-circle distance in metres, by the haversine formula.
pub(crate) fn distance(from: GeoPoint, to: GeoPoint) -> f64 {
    let from_latitude = from.latitude.to_radians();
    let to_latitude = to.latitude.to_radians();
    let longitude_sine = ((to.longitude.to_radians() - from.longitude.to_radians()) / 2.0).sin();
    if longitude_sine == 0.0 {
        return EARTH_RADIUS * (to_latitude - from_latitude).abs();
    }
    let latitude_sine = ((to_latitude - from_latitude) / 2.0).sin();
    let haversine = latitude_sine * latitude_sine
        + from_latitude.cos() * to_latitude.cos() * longitude_sine * longitude_sine;
    2.0 * EARTH_RADIUS * haversine.sqrt().min(1.0).asin()
}

/// The cell that holds a search's centre and its eight neighbours, in a coarser grid. Redis reports
/// unsorted matches cell by cell, and those of one cell by score.
struct Block {
    /// The grid has 2^`bits` columns and as many rows. Both wrap around.
    bits: u32,
    column: u64,
    row: u64,
}

impl Block {
    fn around(center: GeoPoint, bits: u32) -> Self {
        let index = |degrees, limit| cell_index(degrees, limit) >> (BITS_PER_AXIS - bits);
        let column = index(center.longitude, 180.0);
        Self { bits, column, row: index(center.latitude, MAX_LATITUDE) }
    }

    /// The index of the column or row that is `by` away from `index`.
    fn step(&self, index: u64, by: i64) -> u64 {
        index.wrapping_add_signed(by) % (1 << self.bits)
    }

    /// Whether the neighbours of `index`, on an axis of `-limit..limit`, extend `reach` degrees to
    /// each side of `middle`.
    fn spans(&self, index: u64, limit: f64, middle: f64, reach: f64) -> bool {
        let edge = |index: u64| index as f64 / f64::from(1 << self.bits) * (2.0 * limit) - limit;
        edge(self.step(index, -1)) <= middle - reach
            && middle + reach <= edge(self.step(index, 1) + 1)
    }

    /// The scores of the central cell, if that lies beyond the grid. Points at exactly 180° east or
    /// at the highest latitude do, and as in Redis only a search from that edge finds them.
    fn scores_beyond_grid(&self) -> Option<Range<f64>> {
        let hash = interleave(self.column, self.row);
        let score = |hash: u64| (hash << (2 * (BITS_PER_AXIS - self.bits))) as f64;
        (hash >> (2 * self.bits) != 0).then(|| score(hash)..score(hash + 1))
    }

    /// The cells' geohashes, in the order of their matches: the centre, north, south, east, west,
    /// and then the corners.
    fn hashes(&self) -> [u64; 9] {
        [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)].map(
            |(east, north)| interleave(self.step(self.column, east), self.step(self.row, north)),
        )
    }
}

/// The area of a search: a centre, and a shape around it that is measured in metres.
pub(crate) struct Area(pub GeoPoint, pub GeoShape);

impl Area {
    /// The distance of `point` from the centre, if it is inside.
    pub fn distance_if_inside(&self, point: GeoPoint) -> Option<f64> {
        let Self(center, shape) = *self;
        match shape {
            GeoShape::Circle { radius } => {
                Some(distance(center, point)).filter(|&metres| metres <= radius)
            }
            GeoShape::Box { width, height } => {
                let corner = GeoPoint::new(center.longitude, point.latitude);
                (distance(corner, center) <= height / 2.0 && distance(point, corner) <= width / 2.0)
                    .then(|| distance(center, point))
            }
        }
    }

    /// Half of the shape's width and half of its height.
    fn half_extent(&self) -> (f64, f64) {
        match self.1 {
            GeoShape::Circle { radius } => (radius, radius),
            GeoShape::Box { width, height } => (width / 2.0, height / 2.0),
        }
    }

    /// The block of cells by which Redis orders the members of this area.
    fn block(&self) -> Block {
        let Self(center, shape) = *self;
        let (half_width, half_height) = self.half_extent();
        let reach = match shape {
            GeoShape::Circle { radius } => radius,
            GeoShape::Box { .. } => half_width.hypot(half_height),
        };
        // The finest grid whose cells are over twice as wide at the equator as the area reaches. It
        // is coarser in high latitudes, where cells are narrower.
        let narrowing = [66.0, 80.0].iter().filter(|&&at| center.latitude.abs() > at).count();
        let bits = ((HALF_EQUATOR / reach).log2().ceil() - 1.0 - narrowing as f64)
            .clamp(1.0, BITS_PER_AXIS.into()) as u32;
        let block = Block::around(center, bits);

        let north_south = (half_height / EARTH_RADIUS).to_degrees();
        let poleward_edge = (center.latitude.abs() + north_south).to_radians();
        let east_west = (half_width / EARTH_RADIUS / poleward_edge.cos()).to_degrees();
        let is_wide_enough = block.spans(block.column, 180.0, center.longitude, east_west)
            && block.spans(block.row, MAX_LATITUDE, center.latitude, north_south);
        if is_wide_enough || bits == 1 { block } else { Block::around(center, bits - 1) }
    }

    /// The ranges of scores to scan, in the order in which Redis reports their members. They do
    /// not overlap, and together they cover the area. They may also hold points outside it.
    pub fn cover(&self) -> Vec<Range<f64>> {
        // The bounding box is widened by this many degrees, to allow for rounding.
        const MARGIN: f64 = 1e-5;
        let center = self.0;
        let (half_width, half_height) = self.half_extent();
        let half_height = (half_height / EARTH_RADIUS).to_degrees() + MARGIN;
        let latitudes = [center.latitude - half_height, center.latitude + half_height]
            .map(|at| at.clamp(-MAX_LATITUDE, MAX_LATITUDE));
        // A distance spans the most degrees where it is nearest to a pole.
        let narrowest = latitudes[0].abs().max(latitudes[1].abs()).to_radians().cos();
        let sine =
            (half_width / EARTH_RADIUS / 2.0).min(std::f64::consts::FRAC_PI_2).sin() / narrowest;
        let half_width = 2.0 * sine.min(1.0).asin().to_degrees() + MARGIN;

        let rows = latitudes.map(|at| cell_index(at, MAX_LATITUDE).min((1 << BITS_PER_AXIS) - 1));
        // Adding 360° keeps the west edge from being negative. Columns are wrapped again below.
        let columns =
            [-half_width, half_width].map(|by| cell_index(center.longitude + by + 360.0, 180.0));
        let span = (rows[1] - rows[0]).max(columns[1] - columns[0]);
        let block = self.block();
        // Drop this many low bits of each index, so that a few large cells cover the box. None is
        // larger than those of the block.
        let block_coarseness = BITS_PER_AXIS - block.bits;
        let coarseness = (span.max(4).ilog2().min(BITS_PER_AXIS) - 2).min(block_coarseness);
        let cells = |[first, last]: [u64; 2]| first >> coarseness..=last >> coarseness;
        let column_count = 1 << (BITS_PER_AXIS - coarseness);
        let mut hashes = Vec::from_iter(cells(rows).flat_map(|row| {
            cells(columns).map(move |column| interleave(column % column_count, row))
        }));
        let visited = block.hashes();
        hashes.sort_by_cached_key(|&hash| {
            let enclosing = hash >> (2 * (block_coarseness - coarseness));
            // Near a pole the area can reach beyond the block. Those cells come last.
            (visited.iter().take_while(|&&cell| cell != enclosing).count(), hash)
        });
        hashes.dedup();
        let score = |hash: u64| (hash << (2 * coarseness)) as f64;
        let runs = hashes
            .chunk_by(|hash, next| hash + 1 == *next)
            .map(|run| score(run[0])..score(run[run.len() - 1] + 1));
        block.scores_beyond_grid().into_iter().chain(runs).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;

    /// Redis 8.8 misses this point, although it is only 670 km from the centre.
    #[test]
    fn a_circle_that_just_reaches_over_a_pole_has_what_is_in_it() {
        let area = Area(GeoPoint::new(31.4211, 79.9059), GeoShape::Circle { radius: 1_126_538.0 });
        let score = score(GeoPoint::new(-0.1154, 84.312));
        assert!(area.distance_if_inside(point(score)).is_some());
        assert!(area.cover().iter().any(|scores| scores.contains(&score)));
    }

    #[test]
    fn the_cover_has_every_point_of_the_area_also_near_the_poles_and_the_date_line() {
        let mut rng = seeded();
        let mut inside = 0;
        let mut within = |limit: f64| (rng.f64() * 2.0 - 1.0) * limit;
        for round in 0..4000 {
            let near_edge = |at: f64, limit: f64, is_edge| {
                if is_edge { (limit - at.abs() / 200.0).copysign(at) } else { at }
            };
            let center = GeoPoint::new(
                near_edge(within(179.9), 179.99, round % 2 == 0),
                near_edge(within(85.0), 85.0, round % 3 == 0),
            );
            let size = 10f64.powf(4.0 + within(3.5));
            let other = 10f64.powf(within(1.0));
            let shape = if round % 5 < 2 {
                GeoShape::Circle { radius: size }
            } else {
                GeoShape::Box { width: size, height: size * other }
            };
            let area = Area(center, shape);
            let cover = area.cover();
            let degrees = size / 1e5;
            for _ in 0..50 {
                let longitude =
                    center.longitude + within(degrees / center.latitude.to_radians().cos());
                let latitude = (center.latitude + within(degrees)).clamp(-85.05, 85.05);
                let score =
                    score(GeoPoint::new((longitude + 180.0).rem_euclid(360.0) - 180.0, latitude));
                if area.distance_if_inside(point(score)).is_some() {
                    assert_eq!(cover.iter().filter(|scores| scores.contains(&score)).count(), 1);
                    inside += 1;
                }
            }
        }
        assert!(inside > 40_000);
    }
}
