//! The history of runs: what `history` and `status` show, and `--retry-failed` goes by.

mod by_machine;
mod command_line;
mod last_run;
mod listing;
mod record;
mod recorder;
pub mod retry;
mod standing;
mod store;
mod tree_stamp;

use std::sync::LazyLock;

pub use by_machine::{History, LastRun};
pub use listing::{COMMAND, exact_time};
pub use recorder::Recorder;

/// Short enough to type. It is made without a look at the history, since dry runs have one too.
pub fn run_id() -> &'static str {
    static ID: LazyLock<String> = LazyLock::new(|| format!("{:08x}", fastrand::u32(1..)));
    &ID
}
