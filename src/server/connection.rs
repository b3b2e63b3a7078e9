//! A non-blocking socket, with its input and output buffers.

use std::io::ErrorKind::{Interrupted, WouldBlock};

use super::limits::Limits;
use super::output::Output;
use super::request::{RequestError, RequestParser};
use super::socket::ClientStream;
use crate::types::Bytes;

/// A buffer that has grown beyond this many bytes shrinks again as it empties.
const KEPT_CAPACITY: usize = 64 << 10;

/// Bytes that are added at the back and used from the front.
#[derive(Default)]
struct InputBuffer {
    bytes: Vec<u8>,
    used: usize,
}

impl InputBuffer {
    fn remaining(&self) -> &[u8] {
        &self.bytes[self.used..]
    }

    fn extend(&mut self, more: &[u8]) {
        // A buffer can grow to a gigabyte, where doubling would waste too much.
        if self.bytes.capacity() - self.bytes.len() < more.len() {
            self.bytes.reserve_exact(more.len().max(self.bytes.len() / 4));
        }
        self.bytes.extend_from_slice(more);
    }

    fn advance(&mut self, len: usize) {
        self.used += len;
        if self.remaining().is_empty() || self.used > self.remaining().len().max(KEPT_CAPACITY) {
            self.bytes.drain(..std::mem::take(&mut self.used));
            self.bytes.shrink_to(KEPT_CAPACITY.max(2 * self.bytes.len()));
        }
    }
}

pub(super) struct Connection {
    stream: Box<dyn ClientStream>,
    input: InputBuffer,
    parser: RequestParser,
    pub output: Output,
    /// Whether the system has reported that the peer closed. Reading then goes on to the end of the
    /// input.
    pub is_ending: bool,
    /// Whether the end of the input has been read, or reading has failed.
    pub has_ended: bool,
}

impl Connection {
    pub fn new(stream: Box<dyn ClientStream>, output: Output) -> Self {
        Self {
            stream,
            input: InputBuffer::default(),
            parser: RequestParser::default(),
            output,
            is_ending: false,
            has_ended: false,
        }
    }

    /// Reads up to `limit` bytes by way of `scratch`, and tells whether there may be more.
    pub fn receive(&mut self, scratch: &mut [u8], mut limit: usize) -> bool {
        while limit > 0 && !self.has_ended {
            let room = limit.min(scratch.len());
            match self.stream.read(&mut scratch[..room]) {
                Ok(len @ 1..) => {
                    self.input.extend(&scratch[..len]);
                    // With epoll and kqueue, a short read is as good as one that would block.
                    if cfg!(unix) && len < room && !self.is_ending {
                        return false;
                    }
                    limit -= len;
                }
                Err(error) if error.kind() == WouldBlock => return false,
                Err(error) if error.kind() == Interrupted => {}
                _ => self.has_ended = true,
            }
        }
        !self.has_ended
    }

    /// The memory taken by input that has not yet been returned as a request.
    pub fn pending(&self) -> usize {
        self.input.remaining().len() + self.parser.parsed_bytes
    }

    /// The memory that the input takes, beyond what an idle connection may keep.
    pub fn input_memory(&self) -> usize {
        self.input.bytes.capacity().saturating_sub(KEPT_CAPACITY) + self.parser.parsed_bytes
    }

    pub fn discard_input(&mut self) {
        self.input = InputBuffer::default();
        self.parser = RequestParser::default();
    }

    /// Takes the next request, if all of it has arrived.
    pub fn request(&mut self, limits: &Limits) -> Result<Option<Vec<Bytes>>, RequestError> {
        let mut unparsed = self.input.remaining();
        let len = unparsed.len();
        let request = self.parser.next(&mut unparsed, limits);
        self.input.advance(len - unparsed.len());
        request
    }

    /// Sends as much output as the socket accepts. Returns false if the connection is broken.
    pub fn send(&mut self) -> bool {
        while self.output.len() > 0 {
            match self.output.send_to(&mut self.stream) {
                Ok(1..) => {}
                Err(error) if error.kind() == WouldBlock => break,
                Err(error) if error.kind() == Interrupted => {}
                _ => return false,
            }
        }
        true
    }
}
