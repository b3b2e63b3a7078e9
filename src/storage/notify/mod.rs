//! Telling subscribers and the server which keys a commit has changed.

mod change_feed;
#[cfg(feature = "server")]
mod commit_hook;
mod listeners;

pub(crate) use change_feed::{ChangeFeed, FeedListener};
#[cfg(feature = "server")]
pub(crate) use commit_hook::{CommitHook, TakenEvents};
