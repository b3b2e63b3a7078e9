//! Finding the header, and with it the separator: the first row that has both columns wanted.

use anyhow::{Result, bail};
use csv::StringRecord;

use super::{Layout, records};

const SEPARATORS: &[u8] = b",;\t|";
/// The header is looked for in this many rows, which leaves room for a title and notes.
const ROWS_SEARCHED: usize = 100;

pub struct Header {
    pub line: u64,
    pub separator: u8,
    pub width: usize,
    pub member: usize,
    pub score: usize,
}

/// The columns called `name`: exactly so or, if there is none, in any letter case.
fn columns(row: &StringRecord, name: &str) -> Vec<usize> {
    let called = |is_it: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..row.len()).filter(|&column| is_it(&row[column])).collect()
    };
    let name = name.trim();
    let exact = called(&|cell| cell == name);
    if exact.is_empty() {
        called(&|cell| cell.to_lowercase() == name.to_lowercase())
    } else {
        exact
    }
}

impl Header {
    pub fn find(text: &str, layout: &Layout) -> Result<Self> {
        // Excel's way to state the separator.
        let stated =
            text.lines().next().and_then(|line| line.trim_matches('"').strip_prefix("sep="));
        let separators = stated.filter(|mark| mark.len() == 1).map_or(SEPARATORS, str::as_bytes);
        let mut likeliest = StringRecord::new();
        let has = |row: &StringRecord, name: &str| !columns(row, name).is_empty();
        let likeness = |row: &_| (has(row, &layout.member) || has(row, &layout.score), row.len());
        for &separator in separators {
            for (line, row) in records(text, separator).take(ROWS_SEARCHED) {
                match (&*columns(&row, &layout.member), &*columns(&row, &layout.score)) {
                    (&[member], &[score]) => {
                        return Ok(Self { line, separator, width: row.len(), member, score });
                    }
                    ([], _) | (_, []) if likeness(&row) > likeness(&likeliest) => likeliest = row,
                    ([], _) | (_, []) => {}
                    ([_], _) => bail!("line {line}: several columns are called {:?}", layout.score),
                    _ => bail!("line {line}: several columns are called {:?}", layout.member),
                }
            }
        }
        let missing = if has(&likeliest, &layout.member) { &layout.score } else { &layout.member };
        match Vec::from_iter(&likeliest).join(", ") {
            found if found.is_empty() => bail!("it is empty"),
            found if found.contains('\0') => {
                bail!("it is not CSV, or needs its encoding named, as in --encoding utf-16le")
            }
            found => bail!("no column is called {missing:?}; the header has {found:.400}"),
        }
    }
}
