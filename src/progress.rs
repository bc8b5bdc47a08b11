//! The progress of long phases: a bar on a terminal, and now and then a line in a batch log.

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

const FIRST_BAR: Duration = Duration::from_secs(1);
const BETWEEN_BARS: Duration = Duration::from_millis(100);
const FIRST_LINE: Duration = Duration::from_secs(5);
const MOST_BETWEEN_LINES: Duration = Duration::from_secs(60);

/// Every bar on show. It is hidden unless standard error is a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Lifts the bars off the terminal while `write` prints.
pub fn without_bars(write: impl FnOnce()) {
    BARS.suspend(write);
}

/// One phase, which ends when this is dropped. It shows nothing if it is short, or if logging at
/// the info level is off.
pub struct Progress {
    label: String,
    total: Option<u64>,
    started: Instant,
    shown: Mutex<Shown>,
}

struct Shown {
    /// The time from the start before which nothing more is shown.
    next: Duration,
    bar: Option<ProgressBar>,
}

impl Progress {
    /// Begins a phase of `total` steps, if their number is known.
    pub fn start(label: &str, total: Option<u64>) -> Self {
        let next = if BARS.is_hidden() { FIRST_LINE } else { FIRST_BAR };
        let shown = Mutex::new(Shown { next, bar: None });
        Self { label: label.to_owned(), total, started: Instant::now(), shown }
    }

    /// Says that `done` steps are over. Without a total, `detail` alone is shown.
    pub fn set(&self, done: u64, detail: &str) {
        if !log::log_enabled!(log::Level::Info) {
            return;
        }
        // Another thread that holds the lock is showing much the same, so none need wait.
        let Ok(mut shown) = self.shown.try_lock() else { return };
        let elapsed = self.started.elapsed();
        if elapsed < shown.next {
            return;
        }
        if BARS.is_hidden() {
            shown.next = next_line(elapsed);
            log::info!("{}", self.line(done, detail, elapsed));
        } else {
            shown.next = elapsed + BETWEEN_BARS;
            let bar = shown.bar.get_or_insert_with(|| self.bar(elapsed));
            bar.set_position(done);
            bar.set_message(detail.to_owned());
        }
    }

    fn line(&self, done: u64, detail: &str, elapsed: Duration) -> String {
        let share = self.total.map(|total| format!("{}%", 100 * done / total.max(1)));
        let detail = (!detail.is_empty()).then(|| detail.to_owned());
        let seconds = Some(format!("{} s", elapsed.as_secs()));
        let parts: Vec<String> = [share, detail, seconds].into_iter().flatten().collect();
        format!("{}: {}", self.label, parts.join(", "))
    }

    fn bar(&self, elapsed: Duration) -> ProgressBar {
        let (bar, template) = match self.total {
            Some(total) => (ProgressBar::new(total), "{prefix} [{bar:30}] {percent}% {elapsed} {wide_msg}"),
            None => (ProgressBar::no_length(), "{prefix} {spinner} {elapsed} {wide_msg}"),
        };
        let style = ProgressStyle::with_template(template).expect("the template is well formed");
        let bar = bar.with_style(style.progress_chars("=> ")).with_prefix(self.label.clone());
        BARS.add(bar.with_elapsed(elapsed))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Ok(Shown { bar: Some(bar), .. }) = self.shown.get_mut() {
            bar.finish_and_clear();
            BARS.remove(bar);
        }
    }
}

/// The gaps between lines double, so that a phase of hours does not flood its log.
fn next_line(elapsed: Duration) -> Duration {
    elapsed + elapsed.min(MOST_BETWEEN_LINES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_holds_what_is_known() {
        let elapsed = Duration::from_secs(12);
        assert_eq!(Progress::start("tables", Some(8)).line(2, "", elapsed), "tables: 25%, 12 s");
        assert_eq!(Progress::start("tree", None).line(2, "level 5", elapsed), "tree: level 5, 12 s");
    }

    #[test]
    fn lines_thin_out_to_one_a_minute() {
        let times = std::iter::successors(Some(FIRST_LINE), |&time| Some(next_line(time)));
        let seconds: Vec<u64> = times.take(7).map(|time| time.as_secs()).collect();
        assert_eq!(seconds, [5, 10, 20, 40, 80, 140, 200]);
    }
}
