//! The rows of decoded text, one at a time.

use std::cell::Cell;
use std::io::{self, Read};
use std::rc::Rc;

use anyhow::{Result, anyhow, bail, ensure};
use csv::{ByteRecord, ReaderBuilder, StringRecord};
use encoding_rs::{Encoding, UTF_8};

/// Follows the text as a row of its own, unless an open quote swallows it.
const END: &[u8] = b"\0end";
const LONGEST_ROW: usize = 16 << 20;

pub struct Row {
    /// That it starts on.
    pub line: u64,
    /// Trimmed.
    pub cells: StringRecord,
}

#[derive(Clone, Copy)]
enum Place {
    CellStart,
    Unquoted,
    Quoted { has_break: bool },
    AfterQuote { has_break: bool },
}

/// What the source and its reader tell each other.
#[derive(Default)]
struct Shared {
    /// The bytes that the row may still take.
    allowance: Cell<usize>,
    /// The first offset at which text follows the quote that ends a cell of several lines. That quote
    /// was meant to open a cell, and the CSV reader would let the rows before it pass as one.
    stray: Cell<Option<u64>>,
}

/// Ends early once a row has used up its allowance, and follows the quotes.
struct Watched<R> {
    source: R,
    separator: u8,
    offset: u64,
    place: Place,
    shared: Rc<Shared>,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Shared { allowance, stray } = &*self.shared;
        let len = self.source.by_ref().take(allowance.get() as u64).read(buffer)?;
        allowance.set(allowance.get() - len);
        for &byte in &buffer[..len] {
            self.place = match (self.place, byte) {
                (Place::CellStart, b'"') => Place::Quoted { has_break: false },
                (Place::Quoted { has_break }, b'"') => Place::AfterQuote { has_break },
                (Place::Quoted { has_break }, _) | (Place::AfterQuote { has_break }, b'"') => {
                    Place::Quoted { has_break: has_break || byte == b'\n' }
                }
                _ if byte == self.separator || byte == b'\n' => Place::CellStart,
                (Place::AfterQuote { has_break: true }, _) => {
                    stray.set(stray.get().or(Some(self.offset)));
                    Place::Unquoted
                }
                _ => Place::Unquoted,
            };
            self.offset += 1;
        }
        Ok(len)
    }
}

/// The rows that are not blank. With an `encoding` other than UTF-8, U+FFFD is a failure to decode.
pub fn rows(
    text: impl Read,
    separator: u8,
    encoding: &'static Encoding,
) -> impl Iterator<Item = Result<Row>> {
    let shared = Rc::new(Shared::default());
    let source = text.chain(&b"\n"[..]).chain(END).chain(&b"\n"[..]);
    let source =
        Watched { source, separator, offset: 0, place: Place::CellStart, shared: shared.clone() };
    let mut reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(source);
    let mut next = move || -> Result<Option<Row>> {
        let mut record = ByteRecord::new();
        let Shared { allowance, stray } = &*shared;
        allowance.set(LONGEST_ROW);
        if !reader.read_byte_record(&mut record).map_err(|error| anyhow!("{error}"))?
            || record.as_slice() == END
        {
            return Ok(None);
        }
        let breaks = record.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
        let unended = reader.position().line().saturating_sub(breaks);
        ensure!(
            allowance.get() > 0,
            "line {unended}: the row is over 16 MiB, or a quote is not closed"
        );
        ensure!(
            !record.as_slice().trim_ascii_end().ends_with(END),
            "line {unended}: a quote is not closed"
        );
        if stray.get().is_some_and(|offset| offset < reader.position().byte()) {
            bail!("line {}: a quote is not closed", unended - 1);
        }
        let is_decoded =
            |cells: &StringRecord| encoding == UTF_8 || !cells.as_slice().contains('\u{fffd}');
        let Some(mut cells) = StringRecord::from_byte_record(record).ok().filter(is_decoded) else {
            bail!(
                "line {} is not {}; name the encoding, as in --encoding windows-1252",
                unended - 1,
                encoding.name()
            );
        };
        cells.trim();
        Ok(Some(Row { line: unended - 1, cells }))
    };
    std::iter::from_fn(move || next().transpose())
        .filter(|row| row.as_ref().map_or(true, |row| !row.cells.as_slice().is_empty()))
}
