//! Typed methods and options that no textual command calls, and so no transcript covers.

use std::time::Duration;

use rungdb::{Db, GeoPoint, GeoSearch, GeoUnit, IncrOptions, Result, StreamId, Trim, XAddOptions};

#[test]
fn single_pops_and_searches_take_from_the_right_place() -> Result<()> {
    let db = Db::in_memory()?;
    db.rpush_many("list", ["a", "b", "b", "c"])?;
    assert_eq!((db.lpos("list", "b")?, db.lpos("list", "d")?), (Some(1), None));
    assert_eq!(db.rpop("list")?, Some("c".into()));
    db.zadd_many("board", [("ada", 2.0), ("bo", 1.0)])?;
    let lowest = db.bzpopmin(["missing", "board"], Duration::ZERO)?;
    assert_eq!(lowest, Some(("board".into(), "bo".into(), 1.0)));
    Ok(())
}

#[test]
fn floats_add_as_decimals_do() -> Result<()> {
    let db = Db::in_memory()?;
    assert_eq!((db.incrbyfloat("k", 0.1)?, db.incrbyfloat("k", 0.2)?), (0.1, 0.3));
    assert_eq!((db.hincrbyfloat("h", "f", 0.1)?, db.hincrbyfloat("h", "f", 0.2)?), (0.1, 0.3));
    let done = db.increx_float("k", 5.0, &IncrOptions::new().max(1.0).saturate())?;
    assert_eq!((done.value, done.applied), (1.0, 0.7));
    Ok(())
}

#[test]
fn a_plain_intersection_sums_the_scores() -> Result<()> {
    let db = Db::in_memory()?;
    db.zadd_many("a", [("ada", 2.0), ("bo", 1.0)])?;
    db.zadd_many("b", [("ada", 3.0), ("cy", 1.0)])?;
    assert_eq!(db.zinter(["a", "b"])?, [("ada".into(), 5.0)]);
    assert_eq!(db.zinterstore("both", ["a", "b"])?, 1);
    assert_eq!(db.zscore("both", "ada")?, Some(5.0));
    Ok(())
}

#[test]
fn a_box_around_a_member_has_its_width_along_the_equator() -> Result<()> {
    let db = Db::in_memory()?;
    for (name, longitude, latitude) in [("here", 0.0, 0.0), ("east", 1.0, 0.0), ("north", 0.0, 1.0)]
    {
        db.geoadd("places", name, GeoPoint::new(longitude, latitude))?;
    }
    let area = GeoSearch::around_member("here").within_box(300.0, 100.0, GeoUnit::Kilometers);
    let found = db.geosearch("places", &area)?.into_iter().map(|place| place.member);
    assert_eq!(Vec::from_iter(found), ["here", "east"]);
    Ok(())
}

#[test]
fn entries_get_the_ids_asked_for_and_are_trimmed_by_them() -> Result<()> {
    let db = Db::in_memory()?;
    let add = |value, options: XAddOptions| db.xadd_with("log", [("f", value)], &options);
    assert_eq!(add("a", XAddOptions::new().id_in(5))?, Some(StreamId::new(5, 0)));
    assert_eq!(add("b", XAddOptions::new().id_in(5))?, Some(StreamId::new(5, 1)));
    let once = |value| add(value, XAddOptions::new().once_by_content("producer"));
    let first = once("c")?;
    assert!(once("c")? == first && once("d")? > first);
    assert_eq!(db.xtrim("log", Trim::min_id(StreamId::new(5, 1)))?, 1);
    Ok(())
}
