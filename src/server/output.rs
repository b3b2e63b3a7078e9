//! The bytes that wait to be sent to a client, and the count of all clients' memory.
//!
//! A long value is not copied. The outputs that have it share it, and it is counted once.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io::{self, IoSlice, Write};
use std::rc::Rc;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use crate::types::Bytes;

/// A value of at least this many bytes is shared.
const SHARED_LEN: usize = 16 << 10;
/// Copied bytes are kept in chunks of about this size, so that no buffer is ever moved or doubled.
const CHUNK_LEN: usize = 32 << 10;
/// The most chunks that are given to one system call.
const CHUNKS_PER_WRITE: usize = 64;

/// The bytes that all clients together hold.
#[derive(Default)]
pub(super) struct MemoryMeter {
    total: Cell<usize>,
    /// How many chunks hold each shared value, by its address.
    holders: RefCell<HashMap<usize, usize>>,
}

impl MemoryMeter {
    pub fn total(&self) -> usize {
        self.total.get()
    }

    /// Counts `new` bytes in place of `old` ones.
    pub fn replace(&self, old: usize, new: usize) {
        self.total.set(self.total.get() - old + new);
    }

    fn hold(&self, chunk: &Chunk) {
        if let Chunk::Shared(value) = chunk {
            let mut holders = self.holders.borrow_mut();
            let count = holders.entry(value.as_ptr().addr()).or_default();
            *count += 1;
            if *count > 1 {
                return;
            }
        }
        self.replace(0, chunk.bytes().len());
    }

    fn release(&self, chunk: &Chunk) {
        if let Chunk::Shared(value) = chunk
            && let Entry::Occupied(mut count) =
                self.holders.borrow_mut().entry(value.as_ptr().addr())
        {
            *count.get_mut() -= 1;
            if *count.get() > 0 {
                return;
            }
            count.remove();
        }
        self.replace(chunk.bytes().len(), 0);
    }
}

enum Chunk {
    Copied(Box<[u8]>),
    Shared(Bytes),
}

impl Chunk {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Copied(bytes) => bytes,
            Self::Shared(value) => value,
        }
    }
}

pub(super) struct Output {
    /// The older bytes. The meter counts these.
    chunks: VecDeque<Chunk>,
    /// The length of all `chunks`.
    chunks_len: usize,
    /// The newest bytes, which follow the chunks. They are fewer than [`CHUNK_LEN`].
    tail: Vec<u8>,
    /// How many bytes at the very start have been sent.
    sent: usize,
    meter: Rc<MemoryMeter>,
}

impl Output {
    pub fn new(meter: Rc<MemoryMeter>) -> Self {
        Self { chunks: VecDeque::new(), chunks_len: 0, tail: Vec::new(), sent: 0, meter }
    }

    /// The number of unsent bytes.
    pub fn len(&self) -> usize {
        self.chunks_len + self.tail.len() - self.sent
    }

    /// Has `write` append bytes.
    #[inline]
    pub fn append(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.tail);
        if self.tail.len() >= CHUNK_LEN {
            self.end_chunk();
        }
    }

    pub fn append_value(&mut self, value: Bytes) {
        if value.len() < SHARED_LEN {
            return self.append(|tail| tail.extend_from_slice(&value));
        }
        self.end_chunk();
        self.push(Chunk::Shared(value));
    }

    fn end_chunk(&mut self) {
        if !self.tail.is_empty() {
            self.push(Chunk::Copied(self.tail[..].into()));
            self.tail.clear();
            self.tail.shrink_to(2 * CHUNK_LEN);
        }
    }

    fn push(&mut self, chunk: Chunk) {
        self.meter.hold(&chunk);
        self.chunks_len += chunk.bytes().len();
        self.chunks.push_back(chunk);
    }

    fn release(&mut self, chunk: &Chunk) {
        self.meter.release(chunk);
        self.chunks_len -= chunk.bytes().len();
    }

    /// Keeps only the first `len` unsent bytes.
    pub fn truncate(&mut self, len: usize) {
        let end = self.sent + len;
        while self.chunks_len > end
            && let Some(chunk) = self.chunks.pop_back()
        {
            self.release(&chunk);
            self.tail.clear();
            self.tail.extend_from_slice(&chunk.bytes()[..end.saturating_sub(self.chunks_len)]);
        }
        self.tail.truncate(end - self.chunks_len);
    }

    /// Drops all bytes.
    pub fn clear(&mut self) {
        for chunk in std::mem::take(&mut self.chunks) {
            self.release(&chunk);
        }
        self.tail = Vec::new();
        self.sent = 0;
    }

    /// Writes some of the unsent bytes to `stream`, and returns how many.
    pub fn send_to(&mut self, stream: &mut dyn Write) -> io::Result<usize> {
        let len = if self.chunks.is_empty() {
            stream.write(&self.tail[self.sent..])?
        } else {
            let parts = self.chunks.iter().map(Chunk::bytes).chain([&self.tail[..]]);
            let mut slices = Vec::from_iter(parts.take(CHUNKS_PER_WRITE).map(IoSlice::new));
            slices[0].advance(self.sent);
            stream.write_vectored(&slices)?
        };
        self.sent += len;
        while let Some(chunk) = self.chunks.pop_front_if(|it| it.bytes().len() <= self.sent) {
            self.sent -= chunk.bytes().len();
            self.release(&chunk);
        }
        if self.len() == 0 {
            self.chunks.shrink_to(CHUNKS_PER_WRITE);
            self.tail.clear();
            self.sent = 0;
        }
        Ok(len)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        self.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_come_out_in_order_and_shared_ones_count_once() {
        let meter = Rc::<MemoryMeter>::default();
        let long = Bytes::from(Vec::from_iter((0..2 * SHARED_LEN).map(|at| (at % 251) as u8)));
        let mut other = Output::new(meter.clone());
        other.append_value(long.clone());
        other.append_value(long.clone());
        assert_eq!(meter.total(), long.len());

        let mut rng = fastrand::Rng::with_seed(1);
        let mut output = Output::new(meter.clone());
        let mut expected = Vec::new();
        for _ in 0..2000 {
            let value = Bytes::from(&long[..rng.usize(..long.len())]);
            match rng.u8(..8) {
                0 => {
                    expected.truncate(rng.usize(..=expected.len()));
                    output.truncate(expected.len());
                }
                1..4 => {
                    let mut socket = vec![0; 2 * value.len()];
                    let len = output.send_to(&mut &mut socket[..]).unwrap();
                    assert!(socket[..len] == expected[..len]);
                    expected.drain(..len);
                }
                _ => {
                    expected.extend_from_slice(&value);
                    output.append_value(value);
                }
            }
            assert_eq!(output.len(), expected.len());
        }
        drop((output, other));
        assert_eq!(meter.total(), 0);
    }
}
