//! The geo commands. A geospatial index is a sorted set whose scores are geohashes.

use super::sorted_set;
use crate::algo::geo::{self, Area};
use crate::algo::sorted_set::SortedSet;
use crate::db::{Reader, Writer};
use crate::error::{Error, Result};
use crate::storage::View;
use crate::types::{
    Bytes, Center, GeoMatch, GeoOrder, GeoPoint, GeoSearch, GeoShape, GeoUnit, ZAddMode, ZAdded,
};

impl GeoPoint {
    /// Returns the point, or an error if it is out of range.
    pub(crate) fn checked(self) -> Result<Self> {
        let Self { longitude, latitude } = self;
        let error = || {
            Error::invalid(format!("invalid longitude,latitude pair {longitude:.6},{latitude:.6}"))
        };
        geo::is_valid(self).then_some(self).ok_or_else(error)
    }
}

impl GeoShape {
    /// Converts the shape from `unit` to metres. A negative size is an error.
    pub(crate) fn checked(self, unit: GeoUnit) -> Result<Self> {
        let scale = unit.meters();
        match self {
            Self::Circle { radius } if radius >= 0.0 => Ok(Self::Circle { radius: radius * scale }),
            Self::Circle { .. } => Err(Error::invalid("radius cannot be negative")),
            Self::Box { width, height } if width >= 0.0 && height >= 0.0 => {
                Ok(Self::Box { width: width * scale, height: height * scale })
            }
            Self::Box { .. } => Err(Error::invalid("height or width cannot be negative")),
        }
    }
}

impl Center {
    pub(crate) fn unknown_member() -> Error {
        Error::invalid("could not decode requested zset member")
    }
}

/// Runs a search on a sorted set. `shape` is the search's shape in metres.
fn search_set(set: &SortedSet, shape: GeoShape, search: &GeoSearch) -> Result<Vec<GeoMatch>> {
    let center = match &search.center {
        Center::Point(point) => *point,
        Center::Member(name) => geo::point(set.score(name).ok_or_else(Center::unknown_member)?),
    };
    let area = Area(center, shape);
    let mut found = Vec::new();
    let count = usize::try_from(search.count).unwrap_or(usize::MAX);
    let enough = if search.any { count } else { usize::MAX };
    for scores in area.cover() {
        let [start, end] =
            [scores.start, scores.end].map(|bound| set.count_by_score(|score| score < bound));
        for start in (start..end).step_by(256) {
            if found.len() >= enough {
                break;
            }
            set.visit(start..end.min(start + 256), false, |name, score| {
                let point = geo::point(score);
                if let Some(distance) = area.distance_if_inside(point) {
                    found.push(GeoMatch { member: name.into(), distance, point, score });
                }
            });
        }
    }
    found.truncate(enough);
    match search.order {
        GeoOrder::Nearest => found.sort_by(|a, b| a.distance.total_cmp(&b.distance)),
        GeoOrder::Farthest => found.sort_by(|a, b| b.distance.total_cmp(&a.distance)),
        GeoOrder::Found => {}
    }
    found.truncate(count);
    found.iter_mut().for_each(|found| found.distance /= search.unit.meters());
    Ok(found)
}

fn search(view: View, key: &[u8], search: &GeoSearch) -> Result<Vec<GeoMatch>> {
    let shape = search.shape.checked(search.unit)?;
    if let Center::Point(point) = search.center {
        point.checked()?;
    }
    let found = sorted_set::read_sorted_set(view, key, |set| Some(search_set(set, shape, search)))?;
    found.unwrap_or(Ok(Vec::new())).map_err(|error| error.at_key(key))
}

/// # Geospatial indexes
///
/// A geospatial index is a sorted set whose scores encode its members' positions, to within 0.6 m.
/// A missing key reads as an empty set, and a key of another type is an error.
impl Reader<'_> {
    /// Returns the position of each of `members`, or `None` for one that is not in the set.
    pub fn geopos(
        &self,
        key: impl AsRef<[u8]>,
        members: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<Option<GeoPoint>>> {
        Ok(self.zmscore(key, members)?.into_iter().map(|score| score.map(geo::point)).collect())
    }

    /// Returns the standard 11-character geohash of each of `members`, or `None` for one that is
    /// not in the set.
    pub fn geohash(
        &self,
        key: impl AsRef<[u8]>,
        members: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<Option<Bytes>>> {
        Ok(self
            .geopos(key, members)?
            .into_iter()
            .map(|point| Some(geo::geohash_string(point?).into()))
            .collect())
    }

    /// Returns the distance between two members, treating the Earth as a sphere, or `None` if
    /// either is missing.
    pub fn geodist(
        &self,
        key: impl AsRef<[u8]>,
        from: impl AsRef<[u8]>,
        to: impl AsRef<[u8]>,
        unit: GeoUnit,
    ) -> Result<Option<f64>> {
        let points = self.geopos(key, [from.as_ref(), to.as_ref()])?;
        Ok(points[0].zip(points[1]).map(|(from, to)| geo::distance(from, to) / unit.meters()))
    }

    /// Returns the members that are inside `area`, with their positions and distances from its
    /// centre.
    ///
    /// ```
    /// use rungdb::{GeoPoint, GeoSearch, GeoUnit};
    /// # let db = rungdb::Db::in_memory()?;
    /// db.geoadd("shops", "bakery", GeoPoint::new(13.405, 52.52))?;
    /// let nearby = GeoSearch::around(GeoPoint::new(13.4, 52.5)).radius(5.0, GeoUnit::Kilometers);
    /// assert_eq!(db.geosearch("shops", &nearby)?[0].member, "bakery");
    /// # Ok::<(), rungdb::Error>(())
    /// ```
    pub fn geosearch(&self, key: impl AsRef<[u8]>, area: &GeoSearch) -> Result<Vec<GeoMatch>> {
        let key = key.as_ref();
        self.with_sets(|view| search(view, key, area))
    }
}

/// # Geospatial indexes
///
/// Use [`zrem`](Self::zrem) to remove a member. A point that is out of range is an error. A missing
/// key counts as an empty set, and a key of another type is an error, unless it is a `destination`.
impl Writer<'_> {
    /// Sets the position of `member`, and returns whether the member is new.
    pub fn geoadd(
        &self,
        key: impl AsRef<[u8]>,
        member: impl AsRef<[u8]>,
        point: GeoPoint,
    ) -> Result<bool> {
        Ok(self.geoadd_with(key, [(member, point)], ZAddMode::Always)?.added == 1)
    }

    /// Sets the positions of those `members` that `mode` allows, and returns how many were added
    /// and updated.
    pub fn geoadd_with(
        &self,
        key: impl AsRef<[u8]>,
        members: impl IntoIterator<Item = (impl AsRef<[u8]>, GeoPoint)>,
        mode: ZAddMode,
    ) -> Result<ZAdded> {
        let scored =
            members.into_iter().map(|(member, point)| Ok((member, geo::score(point.checked()?))));
        self.zadd_with(key, scored.collect::<Result<Vec<_>>>()?, mode)
    }

    /// Replaces `destination` with the members of `source` that are inside `area`, and returns
    /// their number.
    pub fn geosearchstore(
        &self,
        destination: impl AsRef<[u8]>,
        source: impl AsRef<[u8]>,
        area: &GeoSearch,
    ) -> Result<u64> {
        self.store_found(destination.as_ref(), source.as_ref(), area, |found| found.score)
    }

    /// Like [`geosearchstore`](Self::geosearchstore), but stores each member's distance from the
    /// centre as its score: `STOREDIST`.
    pub fn geosearchstore_distances(
        &self,
        destination: impl AsRef<[u8]>,
        source: impl AsRef<[u8]>,
        area: &GeoSearch,
    ) -> Result<u64> {
        self.store_found(destination.as_ref(), source.as_ref(), area, |found| found.distance)
    }

    fn store_found(
        &self,
        key: &[u8],
        source: &[u8],
        area: &GeoSearch,
        score: fn(&GeoMatch) -> f64,
    ) -> Result<u64> {
        self.with_txn(|txn| {
            let members = txn
                .read_sets(|view| search(view, source, area))?
                .into_iter()
                .map(|found| (found.member.clone(), score(&found)));
            sorted_set::store(txn, key, members.collect())
        })
    }
}
