//! Options and results of the geo commands.

use super::Bytes;

/// A position on Earth, in degrees. As in Redis, a latitude beyond 85.05112878° north or south is
/// out of range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GeoPoint {
    /// The longitude, in degrees east of Greenwich.
    pub longitude: f64,
    /// The latitude, in degrees north of the equator.
    pub latitude: f64,
}

impl GeoPoint {
    /// Creates a point. The longitude comes first, as in Redis.
    pub const fn new(longitude: f64, latitude: f64) -> Self {
        Self { longitude, latitude }
    }
}

/// A unit of distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GeoUnit {
    /// Metres.
    Meters,
    /// Kilometres.
    Kilometers,
    /// Feet.
    Feet,
    /// Miles, of 1,609.34 metres as in Redis.
    Miles,
}

impl GeoUnit {
    /// The length of this unit in metres.
    pub(crate) fn meters(self) -> f64 {
        match self {
            Self::Meters => 1.0,
            Self::Kilometers => 1000.0,
            Self::Feet => 0.3048,
            Self::Miles => 1609.34,
        }
    }
}

/// The area, order and limit of a [`geosearch`](crate::Reader::geosearch). A search that is given
/// neither a radius nor a box matches every member.
#[derive(Clone, Debug)]
#[must_use]
pub struct GeoSearch {
    pub(crate) center: Center,
    pub(crate) shape: GeoShape,
    pub(crate) unit: GeoUnit,
    pub(crate) order: GeoOrder,
    pub(crate) count: u64,
    pub(crate) any: bool,
}

/// The centre of a search: `FROMLONLAT` or `FROMMEMBER`.
#[derive(Clone, Debug)]
pub(crate) enum Center {
    Point(GeoPoint),
    Member(Bytes),
}

/// The shape of a search around its centre: `BYRADIUS` or `BYBOX`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum GeoShape {
    Circle { radius: f64 },
    Box { width: f64, height: f64 },
}

/// Which of a search's matches come first.
#[derive(Clone, Copy, Debug)]
pub(crate) enum GeoOrder {
    /// `ASC`.
    Nearest,
    /// `DESC`.
    Farthest,
    /// Those that the scan finds first. Only a command in text, without either option, has this order.
    Found,
}

impl GeoSearch {
    fn new(center: Center) -> Self {
        let shape = GeoShape::Circle { radius: f64::INFINITY };
        Self {
            center,
            shape,
            unit: GeoUnit::Meters,
            order: GeoOrder::Nearest,
            count: u64::MAX,
            any: false,
        }
    }

    /// Searches around a point, nearest first: `FROMLONLAT`.
    pub fn around(center: GeoPoint) -> Self {
        Self::new(Center::Point(center))
    }

    /// Searches around a member's position, nearest first: `FROMMEMBER`. The search fails if the
    /// sorted set exists and does not have that member.
    pub fn around_member(member: impl AsRef<[u8]>) -> Self {
        Self::new(Center::Member(member.as_ref().into()))
    }

    /// Limits the search to a circle: `BYRADIUS`. The results' distances are then in `unit`.
    pub fn radius(self, radius: f64, unit: GeoUnit) -> Self {
        Self { shape: GeoShape::Circle { radius }, unit, ..self }
    }

    /// Limits the search to a box: `BYBOX`. The results' distances are then in `unit`.
    pub fn within_box(self, width: f64, height: f64, unit: GeoUnit) -> Self {
        Self { shape: GeoShape::Box { width, height }, unit, ..self }
    }

    /// Returns the farthest members first: `DESC`.
    pub fn rev(self) -> Self {
        Self { order: GeoOrder::Farthest, ..self }
    }

    /// Returns only the first `count` matches: `COUNT`.
    pub fn count(self, count: u64) -> Self {
        Self { count, any: false, ..self }
    }

    /// Stops at the first `count` matches found, which need not be the nearest: `COUNT ... ANY`.
    /// This saves finding every match.
    pub fn any(self, count: u64) -> Self {
        Self { count, any: true, ..self }
    }
}

/// A member that [`geosearch`](crate::Reader::geosearch) found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GeoMatch {
    /// The member's name.
    pub member: Bytes,
    /// The member's distance from the centre, in the unit of the search.
    pub distance: f64,
    /// The member's position.
    pub point: GeoPoint,
    /// The member's score in the sorted set, which is a 52-bit geohash.
    pub score: f64,
}
