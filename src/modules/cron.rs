//! `cron.*`: reading a user's crontab.

use crate::engine::Function;
use crate::function;
use crate::system::cron;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "cron.raw_cron", "A user's crontab as text.", (user: String), |_| Ok(cron::raw(&user)?.into())),
    function!(Host, "cron.list_tab", "A user's crontab, with the managed entries taken apart.", (user: String), |_| cron::describe(&user)),
    function!(Host, "cron.ls", "The same as `cron.list_tab`.", (user: String), |_| cron::describe(&user)),
];
