//! Log messages on standard error, in Salt's layout.

use std::fmt;

use clap::ValueEnum;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use super::console;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Level {
    Quiet,
    Critical,
    Error,
    Warning,
    #[value(alias = "profile")]
    Info,
    Debug,
    #[value(alias = "all", alias = "garbage")]
    Trace,
}

pub fn start(level: Level) {
    let most = match level {
        Level::Quiet | Level::Critical => LevelFilter::OFF,
        Level::Error => LevelFilter::ERROR,
        Level::Warning => LevelFilter::WARN,
        Level::Info => LevelFilter::INFO,
        Level::Debug => LevelFilter::DEBUG,
        Level::Trace => LevelFilter::TRACE,
    };
    let _ = tracing::subscriber::set_global_default(SaltLog(most));
}

/// We use events only, never spans.
struct SaltLog(LevelFilter);

impl Subscriber for SaltLog {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_event() && *metadata.level() <= self.0
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.0)
    }

    fn event(&self, event: &Event) {
        let level = match *event.metadata().level() {
            tracing::Level::WARN => "WARNING",
            other => other.as_str(),
        };
        event.record(&mut |_: &Field, message: &dyn fmt::Debug| {
            console::print_error(&format!("[{level:8}] {message:?}"))
        });
    }

    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
