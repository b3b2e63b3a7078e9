//! Prints the public items in a file of rustdoc's JSON, one to a line.

/// Auto traits that no stable program can name.
const UNSTABLE: [&str; 2] = ["core::marker::Freeze for", "core::marker::UnsafeUnpin for"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let json = std::env::args().nth(1).ok_or("usage: list-api JSON")?;
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    let lines = api.items().map(ToString::to_string);
    for line in lines.filter(|line| !UNSTABLE.iter().any(|name| line.contains(name))) {
        println!("{line}");
    }
    Ok(())
}
