//! Keys, members and values as strings, with nothing lost.
//!
//! A byte that is not part of valid UTF-8 is shown as a private-use character: 0x80 as U+10FF80, up
//! to 0xFF as U+10FFFF. Lone surrogates, which Python uses for this, do not fit in a Swift string.
//! No two strings stand for the same bytes, so nobody can pass for another member.

use crate::error::{DbError, Result};

const BASE: u32 = 0x10_FF00;

fn stand_in(byte: u8) -> char {
    char::from_u32(BASE + u32::from(byte)).expect("the last plane has no gaps")
}

fn stands_for(character: char) -> Option<u8> {
    let byte = u8::try_from(u32::from(character).checked_sub(BASE)?).ok()?;
    (!byte.is_ascii()).then_some(byte)
}

pub fn show(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match stands_for(character) {
                // Stored as itself, it must not be taken for one byte.
                Some(_) => text.extend(character.encode_utf8(&mut [0; 4]).bytes().map(stand_in)),
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().copied().map(stand_in));
    }
    text
}

/// The string that stores as exactly these bytes, whether or not they are UTF-8.
#[uniffi::export]
pub fn bytes_to_text(bytes: Vec<u8>) -> Result<String> {
    Ok(show(&bytes))
}

/// The bytes that a string from the database stands for.
#[uniffi::export]
pub fn text_to_bytes(text: String) -> Result<Vec<u8>> {
    if text.chars().all(|character| stands_for(character).is_none()) {
        return Ok(text.into_bytes());
    }
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match stands_for(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    if show(&bytes) != text {
        let cause = "U+10FF80 to U+10FFFF stand for bytes that are not UTF-8, and these are UTF-8";
        return Err(DbError::InvalidInput(cause.into()));
    }
    Ok(bytes)
}

pub fn each_to_bytes(texts: Vec<String>) -> Result<Vec<Vec<u8>>> {
    texts.into_iter().map(text_to_bytes).collect()
}
