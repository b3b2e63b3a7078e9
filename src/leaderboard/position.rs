//! What orders the members of a ranking, and the names that store it.
//!
//! A *sort key* is a score, negated if the highest wins, so the lowest sort key is always first. With
//! the sort keys of any tie-breakers it makes a *level*: members of one level are tied. Each change of
//! a member's level takes the ranking's next *sequence number*, so ties go to whoever came first. The
//! level and that number are the member's *position*. Their *index* is their offset in the order,
//! counted from 0.

use std::ops::Range;

use smallvec::SmallVec;

use super::settings::{MAX_TIE_BREAKERS, Settings};
use super::tie_breakers::TieBreakers;
use crate::error::{Error, ErrorKind, Result};

/// Sequence numbers are stored as scores of a sorted set, which are exact below this limit.
pub(super) const SEQUENCE_LIMIT: u64 = 1 << 53;

pub(super) type OrderName = SmallVec<[u8; 64]>;

/// What a member is ordered by, in the order of the fields.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Position {
    pub sort_key: f64,
    pub tie_breakers: TieBreakers,
    pub sequence: u64,
}

/// A place between two members of the `order` key: just before any that has this sort key and name.
#[derive(Clone)]
pub(super) struct OrderBound {
    pub sort_key: f64,
    pub name: OrderName,
}

impl OrderBound {
    /// From here to the end of the ranking.
    pub fn onwards(self) -> Range<Self> {
        self..Self::before_all_with(f64::INFINITY)
    }

    pub fn before_all_with(sort_key: f64) -> Self {
        Self { sort_key, name: OrderName::new() }
    }

    pub fn after_all_with(sort_key: f64) -> Self {
        Position { sort_key, ..Position::default() }.level_end()
    }
}

impl Position {
    /// What decides the rank. The lower of two is the better.
    #[inline]
    pub fn level(self) -> (f64, TieBreakers) {
        (self.sort_key, self.tie_breakers)
    }

    /// The place before all members of this level. It serves in the `levels` key too.
    pub fn level_start(self) -> OrderBound {
        OrderBound {
            sort_key: self.sort_key,
            name: self.tie_breakers.name().chain(*b"a").collect(),
        }
    }

    /// The place after all members of this level.
    pub fn level_end(self) -> OrderBound {
        OrderBound {
            sort_key: self.sort_key,
            name: self.tie_breakers.name().chain(*b"z").collect(),
        }
    }

    /// The level's name in the `levels` key: the 64 bits of the sort key in hexadecimal. On a board
    /// with tie-breakers, their name and a `z` come first.
    pub fn level_name(self, settings: &Settings) -> OrderName {
        let mut name = OrderName::new();
        if !settings.tie_breakers.is_empty() {
            name = self.level_end().name;
        }
        name.extend(format!("{:016x}", (self.sort_key + 0.0).to_bits()).bytes());
        name
    }

    /// The member's name in the `order` key, such as `b12:ada`: the name of any tie-breakers, a letter
    /// that counts the digits of the sequence number, those digits, a colon and the member. The sort
    /// key is its score, which so keeps all of its digits.
    #[inline]
    pub fn order_name(self, member: &[u8]) -> OrderName {
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(self.sequence).as_bytes();
        let start = self.tie_breakers.name_len();
        let colon = start + 1 + digits.len();
        // Filling a buffer of the right length is quicker than appending each part.
        let mut buffer = OrderName::from_buf([0; _]);
        buffer.resize(colon + 1 + member.len(), 0);
        let name = &mut buffer[..];
        name[..start].iter_mut().zip(self.tie_breakers.name()).for_each(|(to, byte)| *to = byte);
        name[start] = b'a' - 1 + digits.len() as u8;
        name[start + 1..colon].copy_from_slice(digits);
        name[colon] = b':';
        name[colon + 1..].copy_from_slice(member);
        buffer
    }

    /// The position and the member of an element of the `order` key. `None` if it is malformed.
    pub fn parse(order_name: &[u8], sort_key: f64) -> Option<(Self, &[u8])> {
        let (tie_breakers, rest) = TieBreakers::split_name(order_name)?;
        let (letter, rest) = rest.split_first()?;
        let (digits, rest) = rest.split_at_checked(usize::from(letter - b'a') + 1)?;
        // Reading the digits directly spares a check for UTF-8.
        let sequence = digits.iter().try_fold(0u64, |number, &digit| {
            number.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?.into())
        });
        let sequence = sequence.filter(|&sequence| sequence < SEQUENCE_LIMIT)?;
        Some((Self { sort_key, tie_breakers, sequence }, rest.strip_prefix(b":")?))
    }

    /// Like [`Self::parse`], for only the names that a board writes.
    pub fn parse_strictly(order_name: &[u8], sort_key: f64) -> Option<(Self, &[u8])> {
        let parsed = Self::parse(order_name, sort_key);
        parsed.filter(|(position, member)| *position.order_name(member) == *order_name)
    }
}

/// Refuses a member whose name in the `order` key could outgrow a file's limit, on a board with this
/// many tie-breakers. Boards on Redis have the same limit.
#[inline]
pub(super) fn check_member_with(member: &[u8], tie_breakers: usize) -> Result<()> {
    let max_len = (1 << 20) - 18 - 16 * tie_breakers.min(MAX_TIE_BREAKERS);
    if member.len() > max_len {
        let cause = format!("a member of {} bytes is over the limit of {max_len}", member.len());
        return Err(Error::new(ErrorKind::TooLarge, cause));
    }
    Ok(())
}

/// The limit of a member's length that all boards have.
#[inline]
pub(super) fn check_member(member: &[u8]) -> Result<()> {
    check_member_with(member, 0)
}
