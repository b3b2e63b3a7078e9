//! Geo commands.

use super::answer::Answer;
use super::args::{Args, Words, float, is_keyword, require, syntax_error};
use super::spec::Command;
use super::{flags, keys};
use crate::db::{Reader, Writer};
use crate::error::{Error, Result};
use crate::types::{Center, GeoMatch, GeoOrder, GeoPoint, GeoSearch, GeoShape, GeoUnit, ZAddMode};

const SEARCH: &str = "O(log n + members near the area)";
const RADIUS: &str = "key longitude latitude radius unit [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC|DESC] [STORE key|STOREDIST key]";

pub(super) const COMMANDS: &[Command] = &[
    Command::write("geoadd", -5, geoadd)
        .about("key [NX|XX] [CH] (longitude latitude member)...", "Place members")
        .typed("geoadd geoadd_with", "O(log n) a member")
        .event("zadd"),
    Command::read("geodist", -4, geodist).about("key member member [M|KM|FT|MI]", "The distance between two members").typed("geodist", "O(1)"),
    Command::read("geohash", -2, |db, args| Ok(db.geohash(args.word()?, args.remaining())?.into()))
        .about("key [member...]", "Members' geohashes")
        .typed("geohash", "O(1) a member"),
    Command::read("geopos", -2, |db, args| Ok(Answer::array(db.geopos(args.word()?, args.remaining())?.into_iter().map(Answer::or_nil_array))))
        .about("key [member...]", "Where members are")
        .typed("geopos", "O(1) a member"),
    Command::write("georadius", -6, write).about(RADIUS, "The members in a circle").typed("geosearch geosearchstore", SEARCH)
        .movable_keys(keys::FIRST, |words| Some(store_keys(&words[6..])))
        .flags(flags::STORE_OPTION)
        .store_event("georadiusstore"),
    Command::read("georadius_ro", -6, read).about("key longitude latitude radius unit ...", "GEORADIUS without STORE").typed("geosearch", SEARCH),
    Command::write("georadiusbymember", -5, write).about("key member radius unit ...", "GEORADIUS around a member").typed("geosearch geosearchstore", SEARCH)
        .movable_keys(keys::FIRST, |words| Some(store_keys(&words[5..])))
        .flags(flags::STORE_OPTION)
        .store_event("georadiusstore"),
    Command::read("georadiusbymember_ro", -5, read).about("key member radius unit ...", "GEORADIUSBYMEMBER without STORE").typed("geosearch", SEARCH),
    Command::read("geosearch", -7, read)
        .about(
            "key FROMMEMBER member|FROMLONLAT longitude latitude BYRADIUS radius unit|BYBOX width height unit \
             [ASC|DESC] [COUNT count [ANY]] [WITHCOORD] [WITHDIST] [WITHHASH]",
            "The members in a circle or box",
        )
        .typed("geosearch", SEARCH),
    Command::write("geosearchstore", -8, write)
        .about("destination source ... [STOREDIST]", "Store what GEOSEARCH finds")
        .typed("geosearchstore geosearchstore_distances", SEARCH)
        .keys(keys::FIRST_TWO)
        .store_event("geosearchstore"),
];

impl From<GeoPoint> for Answer {
    fn from(point: GeoPoint) -> Self {
        (point.longitude, point.latitude).into()
    }
}

fn point(args: &mut Args) -> Result<GeoPoint> {
    GeoPoint::new(float(args.word()?)?, float(args.word()?)?).checked()
}

fn unit(args: &mut Args) -> Result<GeoUnit> {
    let units = [
        ("m", GeoUnit::Meters),
        ("km", GeoUnit::Kilometers),
        ("ft", GeoUnit::Feet),
        ("mi", GeoUnit::Miles),
    ];
    args.choice(&units)
        .ok_or_else(|| Error::invalid("unsupported unit provided. please use M, KM, FT, MI"))
}

fn shape(args: &mut Args, is_box: bool) -> Result<(GeoShape, GeoUnit)> {
    let mut size =
        |name| float(args.word()?).map_err(|_| Error::invalid(format!("need numeric {name}")));
    let shape = match is_box {
        true => GeoShape::Box { width: size("width")?, height: size("height")? },
        false => GeoShape::Circle { radius: size("radius")? },
    };
    Ok((shape.checked(GeoUnit::Meters)?, unit(args)?))
}

fn geoadd(db: &Writer, args: &mut Args) -> Result<Answer> {
    let key = args.word()?;
    let mut flags = [false; 3];
    let mut members = Vec::new();
    while let Some(flag) = args.choice(&[("nx", 0), ("xx", 1), ("ch", 2)]) {
        flags[flag] = true;
    }
    let [nx, xx, count_changed] = flags;
    require(!(nx && xx), "syntax error")?;
    require(!args.is_empty() && args.len().is_multiple_of(3), "syntax error")?;
    while !args.is_empty() {
        let point = point(args)?;
        members.push((args.word()?, point));
    }
    let mode = if nx {
        ZAddMode::New
    } else if xx {
        ZAddMode::Existing
    } else {
        ZAddMode::Always
    };
    let done = db.geoadd_with(key, members, mode)?;
    Ok((done.added + if count_changed { done.updated } else { 0 }).into())
}

fn geodist(db: &Reader, args: &mut Args) -> Result<Answer> {
    require(args.len() <= 4, "syntax error")?;
    let key = args.word()?;
    let from = args.word()?;
    let to = args.word()?;
    let unit = if args.is_empty() { GeoUnit::Meters } else { unit(args)? };
    Ok(db.geodist(key, from, to, unit)?.map(|distance| format!("{distance:.4}")).into())
}

/// The parsed arguments of GEOSEARCH, GEOSEARCHSTORE or a GEORADIUS command.
#[derive(Default)]
struct GeoSearchArgs<'a> {
    source: &'a [u8],
    center: Option<Center>,
    shape: Option<(GeoShape, GeoUnit)>,
    /// Whether WITHDIST, WITHHASH and WITHCOORD were given, in that order.
    extras: [bool; 3],
    order: Option<GeoOrder>,
    count: Option<u64>,
    any: bool,
    destination: Option<&'a [u8]>,
    stores_distances: bool,
}

impl<'a> GeoSearchArgs<'a> {
    fn parse(db: &Reader, args: &mut Args<'a>) -> Result<(Self, GeoSearch)> {
        let name = args.command;
        let mut parsed = Self::default();
        if name == "geosearchstore" {
            parsed.destination = Some(args.word()?);
        }
        parsed.source = args.word()?;
        let exists = db.zcard(parsed.source)? > 0;
        if name.starts_with("georadiusbymember") {
            parsed.center = Some(parsed.member(db, args, exists)?);
            // Redis does not parse the radius if the source is missing.
            parsed.shape = Some(if exists {
                shape(args, false)?
            } else {
                args.words(2)?;
                (GeoShape::Circle { radius: 0.0 }, GeoUnit::Meters)
            });
        } else if name.starts_with("georadius") {
            parsed.center = Some(Center::Point(point(args)?));
            parsed.shape = Some(shape(args, false)?);
        }
        while !args.is_empty() {
            parsed.option(db, args, exists)?;
        }
        if parsed.destination.is_some() && parsed.extras.contains(&true) {
            let what = if name == "geosearchstore" {
                "GEOSEARCHSTORE"
            } else {
                "STORE option in GEORADIUS"
            };
            return Err(Error::invalid(format!(
                "{what} is not compatible with WITHDIST, WITHHASH and WITHCOORD options"
            )));
        }
        let lacks = |options| {
            Error::invalid(format!(
                "exactly one of {options} can be specified for {}",
                args.quoted_name()
            ))
        };
        let center = parsed.center.take().ok_or_else(|| lacks("FROMMEMBER or FROMLONLAT"))?;
        let (shape, unit) = parsed.shape.ok_or_else(|| lacks("BYRADIUS and BYBOX"))?;
        require(parsed.count.is_some() || !parsed.any, "the ANY argument requires COUNT argument")?;
        // A count without ANY asks for the nearest.
        let is_top = parsed.count.is_some() && !parsed.any;
        let order =
            parsed.order.unwrap_or(if is_top { GeoOrder::Nearest } else { GeoOrder::Found });
        let count = parsed.count.unwrap_or(u64::MAX);
        let any = parsed.any;
        Ok((parsed, GeoSearch { center, shape, unit, order, count, any }))
    }

    /// Takes the member at the center, which must be in the source if that `exists`.
    fn member(&self, db: &Reader, args: &mut Args, exists: bool) -> Result<Center> {
        let member = args.word()?;
        if exists && db.zscore(self.source, member)?.is_none() {
            return Err(Center::unknown_member());
        }
        Ok(Center::Member(member.into()))
    }

    /// Takes the next option.
    fn option(&mut self, db: &Reader, args: &mut Args<'a>, exists: bool) -> Result<()> {
        let is_search = args.command.starts_with("geosearch");
        let can_store = !args.command.ends_with("_ro");
        let is_at_point = self.center.as_ref().map(|center| matches!(center, Center::Point(_)));
        let is_box = self.shape.map(|(shape, _)| matches!(shape, GeoShape::Box { .. }));
        if let Some(extra) = args.choice(&[("withdist", 0), ("withhash", 1), ("withcoord", 2)]) {
            self.extras[extra] = true;
        } else if let Some(order) =
            args.choice(&[("asc", GeoOrder::Nearest), ("desc", GeoOrder::Farthest)])
        {
            self.order = Some(order);
        } else if args.flag("any") {
            self.any = true;
        } else if args.option("count", 1) {
            let count = args.int()?;
            require(count > 0, "COUNT must be > 0")?;
            self.count = Some(count as u64);
        } else if !is_search && can_store && args.len() > 1 {
            self.stores_distances =
                args.choice(&[("store", false), ("storedist", true)]).ok_or_else(syntax_error)?;
            self.destination = Some(args.word()?);
        } else if args.command == "geosearchstore" && args.flag("storedist") {
            self.stores_distances = true;
        } else if is_search && is_at_point != Some(true) && args.option("frommember", 1) {
            self.center = Some(self.member(db, args, exists)?);
        } else if is_search && is_at_point != Some(false) && args.option("fromlonlat", 2) {
            self.center = Some(Center::Point(point(args)?));
        } else if is_search && is_box != Some(true) && args.option("byradius", 2) {
            self.shape = Some(shape(args, false)?);
        } else {
            require(is_search && is_box != Some(false) && args.option("bybox", 3), "syntax error")?;
            self.shape = Some(shape(args, true)?);
        }
        Ok(())
    }

    fn reply(&self, found: Vec<GeoMatch>) -> Answer {
        Answer::array(found.into_iter().map(|GeoMatch { member, distance, point, score }| {
            if !self.extras.contains(&true) {
                return member.into();
            }
            let extras: [Answer; 3] =
                [format!("{distance:.4}").into(), (score as i64).into(), point.into()];
            let wanted = extras
                .into_iter()
                .zip(self.extras)
                .filter_map(|(extra, is_wanted)| is_wanted.then_some(extra));
            Answer::array([member.into()].into_iter().chain(wanted))
        }))
    }
}

fn read(db: &Reader, args: &mut Args) -> Result<Answer> {
    let (parsed, search) = GeoSearchArgs::parse(db, args)?;
    Ok(parsed.reply(db.geosearch(parsed.source, &search)?))
}

fn write(db: &Writer, args: &mut Args) -> Result<Answer> {
    let (parsed, search) = GeoSearchArgs::parse(db, args)?;
    Ok(match parsed.destination {
        Some(key) if parsed.stores_distances => {
            db.geosearchstore_distances(key, parsed.source, &search)?.into()
        }
        Some(key) => db.geosearchstore(key, parsed.source, &search)?.into(),
        None => parsed.reply(db.geosearch(parsed.source, &search)?),
    })
}

/// Finds the keys that Redis reports as GEORADIUS's destinations: the words after the first STORE
/// and after the first STOREDIST.
fn store_keys(options: Words<'_>) -> Vec<&[u8]> {
    let find = |keyword| options.windows(2).find(|pair| is_keyword(pair[0], keyword));
    ["store", "storedist"].into_iter().filter_map(find).map(|pair| pair[1]).collect()
}
