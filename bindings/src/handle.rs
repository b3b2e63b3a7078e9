//! What a `Db` and its boards share. When the last of them goes, the database closes.

use std::panic::{self, AssertUnwindSafe};

use crate::changes::Subscriptions;

pub struct Handle {
    pub db: rungdb::Db,
    pub subscriptions: Subscriptions,
}

impl Handle {
    pub fn close(&self) -> rungdb::Result<()> {
        // First, since it wakes a listener that is in a blocking command.
        let closed = self.db.close();
        self.subscriptions.close();
        closed
    }
}

impl Drop for Handle {
    /// It runs in a finaliser, which has nobody to throw to.
    fn drop(&mut self) {
        _ = panic::catch_unwind(AssertUnwindSafe(|| self.close()));
    }
}
