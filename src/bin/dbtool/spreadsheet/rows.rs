//! The rows of a source, whatever its encoding and line ends, one at a time.

use std::cell::Cell;
use std::io::{self, Read};
use std::rc::Rc;

use anyhow::{Result, anyhow, bail, ensure};
use csv::{ByteRecord, ReaderBuilder, StringRecord};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// Follows the text as a row of its own, unless an open quote swallows it.
const END: &[u8] = b"\0end";
const LONGEST_ROW: usize = 16 << 20;

pub struct Row {
    /// That it starts on.
    pub line: u64,
    /// Trimmed.
    pub cells: StringRecord,
}

/// Turns CR and CRLF into LF, so that lines are counted right.
struct Newlines<R> {
    source: R,
    was_return: bool,
}

impl<R: Read> Read for Newlines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (len, mut kept) = (self.source.read(buffer)?, 0);
            for at in 0..len {
                let byte = buffer[at];
                if !(std::mem::replace(&mut self.was_return, byte == b'\r') && byte == b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
            }
            if kept > 0 || len == 0 {
                return Ok(kept);
            }
        }
    }
}

/// As UTF-8, if it is in `encoding` or starts with a byte-order mark.
pub fn decoded(source: impl Read, encoding: &'static Encoding) -> impl Read {
    let mut builder = DecodeReaderBytesBuilder::new();
    builder
        .encoding(Some(encoding).filter(|&it| it != UTF_8))
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(true);
    Newlines { source: builder.build(source), was_return: false }
}

/// Ends early once a row has used up its allowance.
struct Rationed<R>(R, Rc<Cell<usize>>);

impl<R: Read> Read for Rationed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.by_ref().take(self.1.get() as u64).read(buffer)?;
        self.1.set(self.1.get() - len);
        Ok(len)
    }
}

/// The rows that are not blank. With an `encoding` other than UTF-8, U+FFFD is a failure to decode.
pub fn rows(
    text: impl Read,
    separator: u8,
    encoding: &'static Encoding,
) -> impl Iterator<Item = Result<Row>> {
    let allowance = Rc::new(Cell::new(0));
    let source = Rationed(text.chain(&b"\n"[..]).chain(END).chain(&b"\n"[..]), allowance.clone());
    let mut reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(source);
    let mut next = move || -> Result<Option<Row>> {
        let mut record = ByteRecord::new();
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
