//! A ranking as CSV.

use std::io::{self, Write};

use anyhow::Result;
use indicatif::ProgressBar;

use super::Decimal;
use super::guard::guarded;
use crate::ranking::{Line, Ranking};
use crate::show;

const PAGE: u64 = 100_000;

/// Returns the number of members.
pub fn write(
    ranking: &Ranking,
    decimal: Decimal,
    to: &mut dyn Write,
    shows_progress: bool,
) -> Result<u64> {
    // Without this mark, Excel does not take the file for UTF-8.
    to.write_all("\u{feff}".as_bytes())?;
    let (separator, mark) = if decimal == Decimal::Point { (b',', ".") } else { (b';', ",") };
    let mut csv = csv::WriterBuilder::new()
        .delimiter(separator)
        .terminator(csv::Terminator::CRLF)
        .from_writer(to);
    let (count, columns) =
        (ranking.count()?, 3 + usize::from(matches!(ranking, Ranking::Board(..))));
    let mut row = |cells: [String; 4]| {
        csv.write_record(&cells[..columns]).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    };
    row(["rank", "member", "score", "metadata"].map(Into::into))?;
    let bar = if shows_progress {
        show::progress::bar("exporting", Some(count))
    } else {
        ProgressBar::hidden()
    };
    for offset in (0..count).step_by(PAGE as usize) {
        for Line { rank, member, score, metadata } in
            bar.wrap_iter(ranking.page(offset, PAGE)?.into_iter())
        {
            let [member, metadata] =
                [member, metadata.unwrap_or_default()].map(|text| guarded(show::exact(&text)));
            let number = show::score(score).replace('.', mark);
            row([
                rank.to_string(),
                member,
                if score.is_finite() { number } else { guarded(number) },
                metadata,
            ])?;
        }
    }
    Ok(csv.flush().map(|()| count)?)
}
