//! Shops within a radius, nearest first.

use rungdb::{Db, GeoPoint, GeoSearch, GeoUnit, Result};

fn main() -> Result<()> {
    let db = Db::in_memory()?;
    for (shop, longitude, latitude) in [
        ("bakery", 13.4115, 52.5230),
        ("florist", 13.3777, 52.5163),
        ("bookshop", 13.4050, 52.5195),
        ("boatyard", 13.1790, 52.4210),
    ] {
        db.geoadd("shops", shop, GeoPoint::new(longitude, latitude))?;
    }

    let here = GeoPoint::new(13.4040, 52.5200);
    let found =
        db.geosearch("shops", &GeoSearch::around(here).radius(2.0, GeoUnit::Kilometers).count(10))?;
    println!("Within 2 km:");
    for shop in &found {
        println!("  {:<9}{:.2} km", shop.member, shop.distance);
    }
    assert!(found.iter().map(|shop| &shop.member).eq(["bookshop", "bakery", "florist"]));
    Ok(())
}
