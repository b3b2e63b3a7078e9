//! JSON Lines. An export lies between a first line that gives the version and a last that counts
//! the keys, so that one which was cut short is noticed. Lines without either are read too.

mod line;

use std::io::{BufRead, BufReader, Read, Write};

use super::sink::{Sink, read_failed, write_failed};
use crate::api::portable::{Heading, Piece};
use crate::error::{Error, ErrorKind, Result};
use line::Line;

const VERSION: u32 = 1;
/// Room for the longest value with every byte escaped.
const LONGEST_LINE: u64 = 3100 << 20;

pub(super) struct Output<'a> {
    to: &'a mut dyn Write,
    current: Option<Heading>,
    keys: u64,
}

impl<'a> Output<'a> {
    pub fn new(to: &'a mut dyn Write) -> Result<Self> {
        writeln!(to, "{{\"rungdb\":{VERSION}}}").map_err(write_failed)?;
        Ok(Self { to, current: None, keys: 0 })
    }
}

impl Sink for Output<'_> {
    fn begin(&mut self, heading: Heading) -> Result<()> {
        self.current = Some(heading);
        Ok(())
    }

    fn piece(&mut self, piece: Piece) -> Result<()> {
        let line = Line::of(self.current.as_ref().expect("a key has begun"), piece);
        let mut text = serde_json::to_vec(&line).expect("a line can be written");
        text.push(b'\n');
        self.to.write_all(&text).map_err(write_failed)
    }

    fn end(&mut self) -> Result<()> {
        self.keys += 1;
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        writeln!(self.to, "{{\"end\":{}}}", self.keys)
            .and_then(|()| self.to.flush())
            .map_err(write_failed)
    }
}

struct Input<'a> {
    sink: &'a mut dyn Sink,
    current: Option<Heading>,
    /// An export has begun, and not yet ended.
    is_open: bool,
}

impl Input<'_> {
    fn switch(&mut self, next: Option<Heading>) -> Result<()> {
        if next != self.current {
            if let Some((old, new)) = self.current.as_ref().zip(next.as_ref())
                && old.key == new.key
            {
                return Err(Error::invalid("its type or deadline is not that of the line before"));
            }
            self.current.take().map(|_| self.sink.end()).transpose()?;
            next.clone().map(|heading| self.sink.begin(heading)).transpose()?;
            self.current = next;
        }
        Ok(())
    }

    fn take(&mut self, text: &[u8]) -> Result<()> {
        let line: Line = serde_json::from_slice(text).map_err(|why| {
            Error::invalid(why.to_string().replace(" at line 1 column ", " at column "))
        })?;
        match (line.rungdb, line.end) {
            (Some(VERSION), _) if self.is_open => return Err(cut_short()),
            (Some(VERSION), _) | (None, Some(_)) => self.is_open = line.end.is_none(),
            (Some(version), _) => {
                let cause = format!("it is in version {version}, and only {VERSION} can be read");
                return Err(Error::new(ErrorKind::NewerFormat, cause));
            }
            (None, None) => {
                let (heading, pieces) = line.into_pieces()?;
                self.switch(Some(heading))?;
                return pieces.into_iter().try_for_each(|piece| self.sink.piece(piece));
            }
        }
        self.switch(None)
    }
}

fn cut_short() -> Error {
    Error::invalid("the export is cut short: its last line, {\"end\": ...}, is missing")
}

pub(super) fn read(source: impl Read, sink: &mut dyn Sink) -> Result<()> {
    let (mut source, mut line) = (BufReader::with_capacity(64 << 10, source), Vec::new());
    let mut input = Input { sink, current: None, is_open: false };
    for number in 1u64.. {
        line.clear();
        let len =
            source.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).map_err(read_failed)?;
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        let taken = match len as u64 {
            0 => break,
            LONGEST_LINE => Err(Error::new(ErrorKind::TooLarge, "it is over 3 GiB long")),
            _ if text.is_empty() => Ok(()),
            _ => input.take(text),
        };
        taken.map_err(|error| error.within(format!("line {number}")))?;
    }
    if input.is_open {
        Err(cut_short())
    } else {
        input.switch(None).and_then(|()| input.sink.finish())
    }
}
