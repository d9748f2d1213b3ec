//! Where `tracing`'s messages go. We use events only, never spans.

use std::fmt;

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber};

/// `most` is asked for each message, since a role in a qube learns its level only from dom0.
pub fn start(most: impl Fn() -> LevelFilter + Send + Sync + 'static, write: fn(Level, &str)) {
    let most = Box::new(most);
    let _ = tracing::subscriber::set_global_default(LogSink { most, write });
}

/// What begins a line in Salt's layout: `[WARNING ] `.
pub fn label(level: Level) -> String {
    let name = match level {
        Level::WARN => "WARNING",
        other => other.as_str(),
    };
    format!("[{name:8}] ")
}

struct LogSink {
    most: Box<dyn Fn() -> LevelFilter + Send + Sync>,
    write: fn(Level, &str),
}

impl Subscriber for LogSink {
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_event() && *metadata.level() <= (self.most)()
    }

    fn event(&self, event: &Event) {
        event.record(&mut |_: &Field, message: &dyn fmt::Debug| {
            (self.write)(*event.metadata().level(), &format!("{message:?}"))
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
