//! Telling the process that opened a file from a child that has inherited it through `fork`.
//!
//! The file and its locks stay the parent's, and the child has none of its threads. So it must
//! neither write nor unlock, and any mutex that it waits for may never be released.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::{Error, ErrorKind, Result};

/// Goes up in each forked child. Reading it takes no system call, as the process id would.
static FORK_DEPTH: AtomicUsize = AtomicUsize::new(0);

/// The process in which this value was made.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Process {
    fork_depth: usize,
}

impl Process {
    pub fn current() -> Self {
        #[cfg(unix)]
        count_forks();
        Self { fork_depth: FORK_DEPTH.load(Relaxed) }
    }

    /// False in a forked child.
    #[inline]
    pub fn is_current(self) -> bool {
        self.fork_depth == FORK_DEPTH.load(Relaxed)
    }

    /// Fails in a forked child.
    #[inline]
    pub fn check(self) -> Result<()> {
        if self.is_current() {
            return Ok(());
        }
        let cause = "the handle was inherited through fork, and is closed in this process; open \
                     the file again";
        Err(Error::new(ErrorKind::Closed, cause))
    }
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn count_forks() {
    extern "C" fn in_child() {
        FORK_DEPTH.fetch_add(1, Relaxed);
    }
    static REGISTERED: std::sync::Once = std::sync::Once::new();
    // SAFETY: the handler only changes an atomic, which is async-signal-safe. The call fails only
    // if memory runs out.
    REGISTERED.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
}
