//! Log messages on standard error, in Salt's layout.

use clap::ValueEnum;
use tracing::level_filters::LevelFilter;

use super::console;
use crate::system::log;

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
    log::start(
        move || most,
        |level, message| console::print_error(&(log::label(level) + message)),
    );
}
