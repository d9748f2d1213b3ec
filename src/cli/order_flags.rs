//! The flags that decide which qubes run after which, and what is restarted.

use clap::Args;

#[derive(Args, Debug)]
pub struct OrderFlags {
    /// Configure a qube even if its template or its netvm has failed
    #[arg(long)]
    pub keep_going: bool,
    /// Shut a changed template down, and restart the running qubes on it; none is killed
    #[arg(long)]
    pub restart: bool,
    /// Leave out a qube if nothing has changed for it since its last successful run
    #[arg(long)]
    pub changed: bool,
}
