//! `dbtool diff`.

mod merge;
mod values;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use rungdb::{Bytes, Db};
use serde_json::json;

use crate::arguments::Flags;
use crate::{key, look, open, show};
use merge::merge_join;
use values::{DiffValue, Difference};

/// List the keys and members that differ between two files
#[derive(clap::Args)]
#[command(after_help = "It exits with 1 if any do.\n\nExample:\n  dbtool diff monday.db game.db")]
pub struct Diff {
    /// The first database, whose own things are marked -
    a: PathBuf,
    /// The second, whose own things are marked +
    b: PathBuf,
    /// Only the keys that match this glob
    #[arg(default_value = "*")]
    pattern: OsString,
    /// How many differences to show for one key [default: 10, or all with --json]
    #[arg(short)]
    n: Option<u64>,
}

fn mark(values_by_file: &[Option<DiffValue>; 2]) -> String {
    match values_by_file {
        [_, None] => console::style("-").red(),
        [None, _] => console::style("+").green(),
        _ => console::style("~").yellow(),
    }
    .to_string()
}

fn line(name: &str, values_by_file: &[Option<DiffValue>; 2]) -> String {
    let short = |text: &str| String::from(console::truncate_str(text, 30, "…"));
    let values = Vec::from_iter(values_by_file.iter().flatten().map(|value| short(&value.text)))
        .join(" -> ");
    format!("{} {name}{}{values}", mark(values_by_file), if values.is_empty() { "" } else { ": " })
}

impl Diff {
    /// Returns whether the two files are the same.
    pub fn run(self, flags: Flags) -> Result<bool> {
        let a = open::snapshot_even_if_plain(&self.a)?;
        // A key that neither file has is refused, or a script could take both for encrypted.
        let b = match key::of(&self.a).is_some() && open::is_encrypted(&self.a)? {
            true => open::snapshot_even_if_plain(&self.b)?,
            false => open::snapshot(&self.b)?,
        };
        let dbs = [a, b];
        let keys = dbs.each_ref().map(|db| db.scan_iter(self.pattern.as_encoded_bytes()));
        let mut compared = 0;
        let mut differing = 0;
        for pair in merge_join(keys, Bytes::clone) {
            let [a, b] = pair?;
            differing += match self.compare(&dbs, &a.or(b).unwrap_or_default(), flags) {
                // `compare` prints only differences, so a closed pipe means that there was one.
                Err(error) if show::is_closed_pipe(&error) => return Ok(false),
                differs => u64::from(differs?),
            };
            compared += 1;
        }
        let compared = show::count(compared, "key");
        let printed = match differing {
            _ if flags.json => Ok(()),
            0 => show::print(format_args!("no difference in {compared}")),
            _ => show::print(format_args!(
                "differences in {} of {compared}",
                indicatif::HumanCount(differing)
            )),
        };
        show::verdict(printed, differing == 0)
    }

    /// Prints how a key differs, and returns whether it does.
    fn compare(&self, dbs: &[Db; 2], key: &[u8], flags: Flags) -> Result<bool> {
        let found = [look::measure(&dbs[0], key)?, look::measure(&dbs[1], key)?];
        let to_json = |Difference { part, name, values_by_file: [a, b] }: &Difference| {
            let [name, a, b] = [name, a, b].map(|it| it.as_ref().map(|it| &it.json));
            show::json(
                &json!({ "key": show::exact(key), "part": part, "name": name, "a": a, "b": b }),
            )
        };
        let key_type = match found {
            [Some((a, _)), Some((b, _))] if a == b => a,
            _ => {
                let values_by_file = found.map(|it| {
                    it.map(|(kind, len)| {
                        let text = format!("{kind}, {}", show::count(len, show::unit(kind)));
                        DiffValue::new(text, json!({ "type": kind.to_string(), "length": len }))
                    })
                });
                let whole = Difference { part: "key", name: None, values_by_file };
                show::print(if flags.json {
                    to_json(&whole)
                } else {
                    line(&show::word(key), &whole.values_by_file)
                })?;
                return Ok(true);
            }
        };
        let max_shown = self.n.unwrap_or(if flags.json { u64::MAX } else { 10 });
        let mut count = 0;
        values::compare(dbs, key, key_type, &mut |difference| {
            count += 1;
            if count == 1 && !flags.json {
                show::print(format_args!(
                    "{} {} ({key_type})",
                    console::style("~").yellow(),
                    show::word(key)
                ))?;
            }
            let name = match &difference.name {
                Some(name) => format!("{} {}", difference.part, name.text),
                None => difference.part.to_owned(),
            };
            match flags.json {
                _ if count > max_shown => Ok(()),
                true => show::print(to_json(&difference)),
                false => {
                    show::print(format_args!("    {}", line(&name, &difference.values_by_file)))
                }
            }
        })?;
        if count > max_shown && !flags.json {
            show::print(format_args!(
                "    … and {} more",
                indicatif::HumanCount(count - max_shown)
            ))?;
        }
        Ok(count > 0)
    }
}
