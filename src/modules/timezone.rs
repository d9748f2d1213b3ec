//! `timezone.*`.

use crate::engine::Function;
use crate::function;
use crate::system::timezone;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "timezone.get_zone", "The system's time zone.", (), |_| Ok(timezone::current()?.into())),
    function!(Changing, "timezone.set_zone", "Sets the system's time zone.", (timezone: String), |_, permit| {
        timezone::set(permit, &timezone).map(|()| true.into())
    }),
    function!(Host, "timezone.zone_compare", "Whether the system is in a time zone.", (timezone: String), |_| {
        Ok(timezone::is_current(&timezone)?.into())
    }),
    function!(Host, "timezone.get_hwclock", "What the hardware clock counts in: `UTC` or `localtime`.", (), |_| {
        Ok(if timezone::clock_is_local()? { "localtime" } else { "UTC" }.into())
    }),
];
