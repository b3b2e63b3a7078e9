//! Ids, options and results of the stream commands.

mod groups;
mod id;
mod info;
mod writing;

pub(crate) use groups::ClaimTime;
pub use groups::{
    AutoClaimed, Delivery, GroupRead, GroupStart, Nack, XClaimOptions, XNackOptions,
    XPendingOptions, XReadGroupOptions,
};
pub use id::StreamId;
pub use info::{
    ConsumerInfo, GroupInfo, PendingEntry, PendingSummary, StreamEntry, StreamInfo, StreamRead,
};
pub use writing::{EntryDeleted, References, Trim, XAddOptions, XSetIdOptions};
pub(crate) use writing::{NewId, Threshold};
