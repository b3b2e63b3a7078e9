//! The further numbers that order members with equal scores. `remote/tie_breakers.lua` does the same
//! on Redis.

use super::settings::{MAX_TIE_BREAKERS, Wins};
use crate::algo::decimal_sum;

/// The sort key of a tie-breaker that a member lacks, which ranks behind any that they could have.
const MISSING: f64 = f64::INFINITY;
const SIGN_BIT: u64 = 1 << 63;
const NAME_DIGITS: usize = 16;

/// The sort keys of a member's tie-breakers. Only the last ones can be missing.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct TieBreakers([f64; MAX_TIE_BREAKERS]);

impl Default for TieBreakers {
    #[inline]
    fn default() -> Self {
        Self([MISSING; MAX_TIE_BREAKERS])
    }
}

impl TieBreakers {
    /// The sort keys of those `values` that have a direction.
    #[inline]
    pub fn of_values(values: &[f64], directions: &[Wins]) -> Self {
        let mut all = Self::default();
        for ((key, value), wins) in all.0.iter_mut().zip(values).zip(directions) {
            *key = wins.orient(*value);
        }
        all
    }

    #[inline]
    pub fn values(&self, directions: &[Wins]) -> Vec<f64> {
        if self.is_empty() {
            return Vec::new();
        }
        self.sort_keys().zip(directions).map(|(key, wins)| wins.orient(key)).collect()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0[0] == MISSING
    }

    #[inline]
    pub fn sort_keys(&self) -> impl Iterator<Item = f64> {
        self.0.into_iter().take_while(|&key| key != MISSING)
    }

    /// Appends a sort key. `None` if it is not finite, or there is no room.
    pub fn push(&mut self, sort_key: f64) -> Option<()> {
        let free = self.0.iter_mut().find(|key| **key == MISSING)?;
        sort_key.is_finite().then(|| *free = sort_key + 0.0)
    }

    /// Adds each to its counterpart with `add`, which is given their index. A missing one adds nothing.
    #[inline]
    pub fn plus_with(mut self, other: Self, mut add: impl FnMut(usize, f64, f64) -> f64) -> Self {
        for (index, term) in other.sort_keys().enumerate() {
            let sum = &mut self.0[index];
            *sum = add(index, if *sum == MISSING { 0.0 } else { *sum }, term) + 0.0;
        }
        self
    }

    #[inline]
    pub fn plus(self, other: Self) -> Self {
        self.plus_with(other, |_, sum, term| decimal_sum::add(sum, term))
    }

    /// 16 hexadecimal digits for each, which sort as the numbers do. They are in upper case, so a
    /// lower-case letter after them sorts as a missing one does.
    #[inline]
    pub fn name(&self) -> impl Iterator<Item = u8> {
        self.sort_keys().flat_map(|key| {
            let bits = key.to_bits();
            let ordered = if key < 0.0 { !bits } else { bits | SIGN_BIT };
            let digit = move |place| b"0123456789ABCDEF"[(ordered >> (4 * place)) as usize & 15];
            (0..NAME_DIGITS).rev().map(digit)
        })
    }

    /// The length of the [name](Self::name).
    #[inline]
    pub fn name_len(&self) -> usize {
        NAME_DIGITS * self.sort_keys().count()
    }

    /// Splits a [name](Self::name) off the front of `text`. `None` if it is malformed.
    #[inline]
    pub fn split_name(mut text: &[u8]) -> Option<(Self, &[u8])> {
        let mut all = Self::default();
        while text.first().is_some_and(|byte| !byte.is_ascii_lowercase()) {
            let digits = str::from_utf8(text.split_off(..NAME_DIGITS)?).ok()?;
            let ordered = u64::from_str_radix(digits, 16).ok()?;
            all.push(f64::from_bits(if ordered < SIGN_BIT {
                !ordered
            } else {
                ordered - SIGN_BIT
            }))?;
        }
        Some((all, text))
    }
}
