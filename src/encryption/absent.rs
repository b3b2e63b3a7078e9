//! What stands in for the real types in a build without the `encryption` feature. They have no
//! values, so the compiler drops all code that would use one.

use std::convert::Infallible;

use super::{HeaderMac, KeyParams, Place};
use crate::error::Result;

#[derive(Clone)]
pub(crate) struct Key(Infallible);

pub(crate) struct Cipher(Infallible);

impl Key {
    pub fn check(&self) -> Result<()> {
        match self.0 {}
    }
}

impl Cipher {
    pub fn new(key: &Key) -> Self {
        match key.0 {}
    }

    pub fn unlock(&self, _: &KeyParams) -> Result<()> {
        match self.0 {}
    }

    pub fn is_unlocked(&self) -> bool {
        match self.0 {}
    }

    pub fn random_id(&self) -> Result<[u8; 12]> {
        match self.0 {}
    }

    pub fn key_params(&self) -> Result<KeyParams> {
        match self.0 {}
    }

    pub fn header_mac(&self, _: &[u8]) -> Result<HeaderMac> {
        match self.0 {}
    }

    pub fn is_header_authentic(&self, _: &[u8], _: &HeaderMac) -> bool {
        match self.0 {}
    }

    pub fn encrypt(&self, _: Place, _: &mut [u8]) -> Result<()> {
        match self.0 {}
    }

    pub fn decrypt<'a>(&self, _: Place, _: &'a mut [u8]) -> Option<&'a [u8]> {
        match self.0 {}
    }
}
