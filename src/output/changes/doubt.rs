//! The states of a dry run that have nothing to do now, and may have once earlier ones have run.

use super::others::wrapped;
use super::{ChangeKind, Draft};
use crate::engine::{RunReport, StateReport, Status};
use crate::system::Mode;
use crate::system::files::planned::is_foreseen;

/// One line for all of them, since most will indeed have nothing to do.
pub(super) fn about_later_states(report: &RunReport) -> Option<Draft> {
    if report.mode == Mode::Real {
        return None;
    }
    // A guard is asked about the machine as it is. Any other state sees the work of the earlier
    // ones, as far as that can be foreseen.
    let (mut first_change, mut first_unforeseen) = (None::<&StateReport>, None);
    let (mut cause, mut doubted) = (None, Vec::new());
    for state in report.states.iter().filter(|state| state.module != "test") {
        if state.has_work() && state.outcome.status != Status::Failed {
            first_change.get_or_insert(state);
            if state.outcome.is_unknown || !is_foreseen(&state.module) {
                first_unforeseen.get_or_insert(state);
            }
        } else if state.is_clean() && state.ran && !state.outcome.is_unknown {
            let earlier = match state.is_guarded_out {
                true => first_change,
                false => first_unforeseen,
            };
            cause = cause.or(earlier);
            doubted.extend(earlier.map(|_| state.id.as_str()));
        }
    }
    doubted.dedup();
    let summary = format!(
        "nothing to do now, but an earlier state such as '{}' may change that:",
        cause?.id
    );
    Some(Draft::new(ChangeKind::Unknown, summary).with_details(wrapped(&doubted)))
}
