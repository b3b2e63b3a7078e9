//! Progress bars. They show on stderr if that is a terminal, and disappear when dropped.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle, WeakProgressBar};
use parking_lot::Mutex;
use rungdb::Progress;

/// The bar that was started last.
static LATEST: Mutex<Option<WeakProgressBar>> = Mutex::new(None);

fn start(bar: &ProgressBar, step: &'static str, total: Option<u64>) {
    let layout = total.map_or("{msg} {spinner}", |_| "{msg} {wide_bar} {percent}%");
    bar.set_style(ProgressStyle::with_template(layout).expect("a valid template"));
    bar.set_length(total.unwrap_or(0));
    bar.set_message(step);
}

pub fn bar(step: &'static str, total: Option<u64>) -> ProgressBar {
    let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    start(&bar, step, total);
    bar.enable_steady_tick(Duration::from_millis(100));
    *LATEST.lock() = Some(bar.downgrade());
    bar
}

/// Runs `prompt` with the current bar hidden, which would otherwise draw over it.
pub fn hidden_during<T>(prompt: impl FnOnce() -> T) -> T {
    let bar = LATEST.lock().as_ref().and_then(WeakProgressBar::upgrade);
    match bar {
        Some(bar) => bar.suspend(prompt),
        None => prompt(),
    }
}

pub fn spinner(step: &'static str) -> ProgressBar {
    bar(step, None)
}

/// A progress callback for one of the library's long operations. The bar restarts at each step.
pub fn of_steps() -> impl FnMut(Progress) {
    let bar = spinner("");
    let mut step = "";
    move |progress| {
        if progress.step != step {
            step = progress.step;
            start(&bar, step, progress.total);
        }
        bar.set_position(progress.done);
    }
}
