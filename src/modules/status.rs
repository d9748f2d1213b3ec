//! `status.time`.

use jiff::Timestamp;

use crate::engine::Function;
use crate::function;
use crate::system::clock;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "status.time", "The machine's local time, in a format of Python's `strftime`.", (format: String = "%A, %d. %B %Y %I:%M%p"), |_| {
        Ok(clock::strftime(&format, Timestamp::now())?.into())
    }),
];
