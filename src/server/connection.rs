//! A socket that never blocks, with what has come from it and what is to go to it.

use std::io::ErrorKind::{Interrupted, WouldBlock};

use super::limits::Limits;
use super::request::{Fault, Parser};
use super::socket::Stream;
use crate::types::Bytes;

/// Buffers that have grown beyond this are given back once they are empty.
const KEPT: usize = 64 << 10;

/// Bytes that are added at the back and used from the front.
#[derive(Default)]
pub(super) struct Buffer {
    pub bytes: Vec<u8>,
    used: usize,
}

impl Buffer {
    pub fn rest(&self) -> &[u8] {
        &self.bytes[self.used..]
    }

    fn advance(&mut self, len: usize) {
        self.used += len;
        if self.rest().is_empty() || self.used > self.rest().len().max(KEPT) {
            self.bytes.drain(..std::mem::take(&mut self.used));
            self.bytes.shrink_to(KEPT.max(2 * self.bytes.len()));
        }
    }
}

pub(super) struct Connection {
    stream: Box<dyn Stream>,
    input: Buffer,
    parser: Parser,
    pub output: Buffer,
    /// The system has said that the other end is closed, so reading goes on until that shows.
    pub is_ending: bool,
    /// Nothing more will come.
    pub has_ended: bool,
}

impl Connection {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        let (input, parser, output) = Default::default();
        Self { stream, input, parser, output, is_ending: false, has_ended: false }
    }

    /// Reads up to `most` bytes by way of `scratch`, and tells whether there may be more.
    pub fn receive(&mut self, scratch: &mut [u8], mut most: usize) -> bool {
        while most > 0 && !self.has_ended {
            let room = most.min(scratch.len());
            match self.stream.read(&mut scratch[..room]) {
                Ok(len @ 1..) => {
                    self.input.bytes.extend_from_slice(&scratch[..len]);
                    // With epoll and kqueue, a short read is as good as one that would block.
                    if cfg!(unix) && len < room && !self.is_ending {
                        return false;
                    }
                    most -= len;
                }
                Err(error) if error.kind() == WouldBlock => return false,
                Err(error) if error.kind() == Interrupted => {}
                _ => self.has_ended = true,
            }
        }
        !self.has_ended
    }

    /// The memory taken by what is received and not yet handed out.
    pub fn pending(&self) -> usize {
        self.input.rest().len() + self.parser.held
    }

    pub fn discard_input(&mut self) {
        (self.input, self.parser) = Default::default();
    }

    pub fn request(&mut self, limits: &Limits) -> Result<Option<Vec<Bytes>>, Fault> {
        let mut rest = self.input.rest();
        let (len, request) = (rest.len(), self.parser.next(&mut rest, limits));
        self.input.advance(len - rest.len());
        request
    }

    /// Sends what the socket takes, and tells whether it is still good.
    pub fn send(&mut self) -> bool {
        while !self.output.rest().is_empty() {
            match self.stream.write(self.output.rest()) {
                Ok(len @ 1..) => self.output.advance(len),
                Err(error) if error.kind() == WouldBlock => break,
                Err(error) if error.kind() == Interrupted => {}
                _ => return false,
            }
        }
        true
    }
}
