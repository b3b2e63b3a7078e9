//! redb's pages, read without trusting them ("File format" in redb's design document).
//!
//! A link to a page holds that page's checksum, so whatever is reached from an intact commit slot
//! through [`Link::open`] is as it was written.

use xxhash_rust::xxh3::xxh3_128;

use crate::format::header::PAGE;

pub(crate) const HEADER_LEN: usize = 320;
const SLOT_LEN: usize = 128;
const REGION_PAGES: u64 = 1 << 20;

/// What a tree holds: the widths of its keys and values if they are fixed, and whether its values
/// describe other trees.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Shape {
    key: Option<u16>,
    value: Option<u16>,
    is_directory: bool,
}

const DIRECTORY: Shape = Shape { key: None, value: None, is_directory: true };

#[derive(Clone, Copy)]
pub(super) struct Link {
    number: u64,
    /// The low half, which is plenty.
    checksum: u64,
    shape: Shape,
}

pub(super) enum Page<'a> {
    /// A key is at or above all in the child before it, and below all in the child after it.
    Branch {
        children: Vec<Link>,
        keys: Vec<&'a [u8]>,
    },
    Leaf {
        keys: Vec<&'a [u8]>,
        values: Vec<&'a [u8]>,
    },
}

fn number<const N: usize>(bytes: &[u8], at: usize) -> Option<u64> {
    let digits = bytes.get(at..)?.first_chunk::<N>()?;
    Some(digits.iter().rev().fold(0, |number, &digit| number << 8 | u64::from(digit)))
}

/// Cuts `count` items off `page` at `start`, which moves on. Unless they have a fixed `width`,
/// their ends are listed at `ends`.
fn items<'a>(
    page: &'a [u8],
    start: &mut usize,
    count: usize,
    (width, ends): (Option<u16>, usize),
) -> Option<Vec<&'a [u8]>> {
    let item = |index| {
        let end = match width {
            Some(width) => *start + usize::from(width),
            None => number::<4>(page, ends + 4 * index)? as usize,
        };
        page.get(std::mem::replace(start, end)..end)
    };
    (0..count).map(item).collect()
}

impl Link {
    fn at(bytes: &[u8], number_at: usize, checksum_at: usize, shape: Shape) -> Option<Self> {
        let (number, checksum) = (number::<8>(bytes, number_at)?, number::<8>(bytes, checksum_at)?);
        Some(Self { number, checksum, shape })
    }

    pub fn len(self) -> u64 {
        PAGE << (self.number >> 59)
    }

    /// In the store.
    pub fn offset(self) -> u64 {
        let (region, order) = (self.number >> 20 & (REGION_PAGES - 1), self.number >> 59);
        PAGE * (1 + region * REGION_PAGES)
            + (self.number & (REGION_PAGES - 1) >> order) * self.len()
    }

    /// `None` if `bytes` are not the page that was linked to.
    pub fn open(self, bytes: &[u8]) -> Option<Page<'_>> {
        self.parse(bytes).filter(|(_, checksum)| *checksum == self.checksum).map(|(page, _)| page)
    }

    /// A link that takes the smallest page at `offset`, whose contents are `bytes`, on trust.
    pub fn guess(offset: u64, bytes: &[u8]) -> Option<Self> {
        let link = Self { number: offset / PAGE - 1, checksum: 0, shape: Shape::default() };
        link.parse(bytes).map(|(_, checksum)| Self { checksum, ..link })
    }

    fn parse(self, bytes: &[u8]) -> Option<(Page<'_>, u64)> {
        let count = number::<2>(bytes, 2)? as usize;
        let listed = |width: Option<u16>| if width.is_some() { 0 } else { 4 * count };
        let Shape { key, value, .. } = self.shape;
        let mut end;
        let page = match bytes[0] {
            1 => {
                end = 4 + listed(key) + listed(value);
                let keys = items(bytes, &mut end, count, (key, 4))?;
                Page::Leaf {
                    keys,
                    values: items(bytes, &mut end, count, (value, 4 + listed(key)))?,
                }
            }
            2 => {
                let (numbers, ends) = (8 + 16 * (count + 1), 8 + 24 * (count + 1));
                let child = |at| Self::at(bytes, numbers + 8 * at, 8 + 16 * at, self.shape);
                end = ends + listed(key);
                let keys = items(bytes, &mut end, count, (key, ends))?;
                Page::Branch { children: (0..=count).map(child).collect::<Option<_>>()?, keys }
            }
            _ => return None,
        };
        Some((page, xxh3_128(bytes.get(..end)?) as u64))
    }

    /// The pages that `page`, which this opened, links to.
    pub fn onward(self, page: Page) -> Vec<Self> {
        match page {
            Page::Branch { children, .. } => children,
            Page::Leaf { values, .. } if self.shape.is_directory => {
                values.into_iter().filter_map(Self::to_table).collect()
            }
            Page::Leaf { .. } => Vec::new(),
        }
    }

    pub fn is_to_directory(self) -> bool {
        self.shape.is_directory
    }

    /// The root of the table that a value in a directory describes, unless it is empty.
    fn to_table(value: &[u8]) -> Option<Self> {
        let is_given = |at| value.get(at).is_some_and(|&flag| flag != 0);
        let width = |at| number::<2>(value, at + 1).filter(|_| is_given(at)).map(|n| n as u16);
        let shape = Shape { key: width(42), value: width(47), is_directory: false };
        Self::at(value, 10, 18, shape).filter(|_| is_given(9))
    }
}

/// The directories of one commit.
#[derive(Clone, Copy)]
pub(super) struct Commit {
    pub user: Option<Link>,
    pub system: Option<Link>,
}

/// The store's first bytes.
pub(super) struct Header<'a>(pub &'a [u8; HEADER_LEN]);

impl Header<'_> {
    /// Whether pages lie where [`Link::offset`] says.
    pub fn has_our_layout(&self) -> bool {
        [12, 16, 20].map(|at| number::<4>(self.0, at)) == [PAGE, 0, REGION_PAGES].map(Some)
    }

    /// Whether the current commit was whole on the disk before the header named it.
    pub fn is_settled(&self) -> bool {
        self.0[9] & 4 != 0
    }

    pub fn current_commit(&self) -> Option<Commit> {
        self.commits()[0]
    }

    /// The current commit and the other one, if their slots are intact.
    pub fn commits(&self) -> [Option<Commit>; 2] {
        let primary = usize::from(self.0[9] & 1);
        [primary, 1 - primary].map(|index| {
            let slot = &self.0[64 + index * SLOT_LEN..][..SLOT_LEN];
            let (fields, checksum) = slot.split_at(SLOT_LEN - 16);
            let root =
                |flag: usize, at| Link::at(slot, at, at + 8, DIRECTORY).filter(|_| slot[flag] != 0);
            (xxh3_128(fields).to_le_bytes() == checksum)
                .then(|| Commit { user: root(1, 8), system: root(2, 40) })
        })
    }
}
