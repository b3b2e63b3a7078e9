//! Members and scores from CSV, as people and spreadsheets save it.

mod header;
mod number;

use anyhow::{Result, bail, ensure};
use csv::{ReaderBuilder, StringRecord};
use encoding_rs::Encoding;
use rungdb::Bytes;

use header::Header;
use number::{Decimal, Scores};

/// Follows the text as a row of its own, unless an open quote swallows it.
const END: &str = "\0end";

/// What the user says about the file.
#[derive(clap::Args)]
pub struct Layout {
    /// The header of the column of members
    #[arg(long, value_name = "COLUMN")]
    member: String,
    /// The header of the column of scores. Rows that have none are skipped
    #[arg(long, value_name = "COLUMN")]
    score: String,
    /// The decimal mark, where the scores leave it open
    #[arg(long, value_enum, value_name = "MARK")]
    decimal: Option<Decimal>,
    /// The encoding, such as windows-1252 or gbk, unless the file starts with a byte-order mark
    #[arg(long, default_value = "utf-8", value_parser = encoding)]
    encoding: &'static Encoding,
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or("no such encoding is known")
}

pub struct Row {
    pub line: u64,
    pub member: Bytes,
    pub score: f64,
}

/// The rows of `text` that are not blank, with the lines that they start on and their cells trimmed.
fn records(text: &str, separator: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    let mut reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes());
    let all = std::iter::from_fn(move || {
        let mut record = StringRecord::new();
        reader.read_record(&mut record).expect("text in memory is read").then_some(())?;
        let lines = record.as_slice().matches('\n').count() as u64 + 1;
        record.trim();
        Some((reader.position().line().saturating_sub(lines), record))
    });
    all.filter(|(_, record)| !record.as_slice().is_empty())
}

/// The rows that have a score, and the number of the others.
pub fn read(bytes: Vec<u8>, layout: &Layout) -> Result<(Vec<Row>, u64)> {
    let (text, used, is_malformed) = layout.encoding.decode(&bytes);
    let mut text = text.replace("\r\n", "\n").replace('\r', "\n");
    drop(bytes);
    if is_malformed {
        let line = text.split('\u{fffd}').next().unwrap_or_default().split('\n').count();
        bail!(
            "line {line} is not {}; name the encoding, as in --encoding windows-1252",
            used.name()
        );
    }
    text.push('\n');
    let header = Header::find(&text, layout)?;
    text.extend([END, "\n"]);

    let (mut scores, mut members, mut skipped) = (Scores::new(layout.decimal), Vec::new(), 0);
    for (line, record) in records(&text, header.separator).filter(|row| row.0 > header.line) {
        if record.as_slice() == END {
            break;
        }
        ensure!(!record.as_slice().ends_with(END), "line {}: a quote is not closed", line + 1);
        let width = record.len() - record.iter().rev().take_while(|cell| cell.is_empty()).count();
        ensure!(
            width <= header.width,
            "line {line} has {width} cells and the header {}; a cell with {:?} in it needs quotes",
            header.width,
            char::from(header.separator),
        );
        match [header.member, header.score].map(|column| record.get(column).unwrap_or_default()) {
            [_, ""] => skipped += 1,
            ["", _] => bail!("line {line} has a score and no member"),
            [member, score] => {
                scores.add(line, score)?;
                members.push((line, Bytes::from(member)));
            }
        }
    }
    let rows = members.into_iter().zip(scores.finish(header.separator)?);
    let rows: Vec<_> = rows.map(|((line, member), score)| Row { line, member, score }).collect();
    refuse_total(&rows).map(|()| (rows, skipped))
}

fn refuse_total(rows: &[Row]) -> Result<()> {
    let [others @ .., Row { line, member, score }] = rows else { return Ok(()) };
    let name = member.to_string().to_lowercase();
    let is_called_so =
        name.split([' ', ':']).any(|word| ["total", "totals", "sum"].contains(&word));
    let sum: f64 = others.iter().map(|row| row.score).sum();
    let is_total = is_called_so && others.len() > 1 && (sum - score).abs() <= score.abs() * 1e-6;
    ensure!(!is_total, "line {line}: {member:?} is the sum of the rows above it; remove that row");
    Ok(())
}
