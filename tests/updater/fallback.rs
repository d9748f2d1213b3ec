//! The stock programs after we have taken over their names.

use crate::sandbox::Sandbox;

/// As the stock programs do, these call one another through `PATH`.
const TAKE_OVER: &str = r#"
set -e
cp "$(command -v qubesctl)" /usr/bin/qubesctl-rs
umount /usr/bin/qubesctl
for name in qubesctl qubes-vm-update; do ln -sf /usr/bin/qubesctl-rs /usr/local/bin/$name; rm -f /usr/bin/$name; done
install /dev/stdin /usr/bin/qubesctl <<'END'
#!/usr/bin/python3 -s
import subprocess, sys
if sys.argv[1] == "--dom0-only":
    sys.exit(print("stock", *sys.argv[1:], sys.stdin.read().strip()))
subprocess.check_call(["qubesctl", "--dom0-only", *sys.argv[1:]])
END
printf '#!/bin/sh\necho stock updater "$@"\n' | install /dev/stdin /usr/bin/qubes-vm-update
printf '#!/bin/bash\nqubes-vm-update --download-only; qubesctl --dom0-only --out=txt test.echo ours; true\n' |
    install /dev/stdin /usr/bin/qubes-dom0-update
export PATH=/usr/local/bin:/usr/bin"#;

#[test]
fn a_stock_program_that_calls_one_of_our_names_gets_the_stock_one() {
    let output = Sandbox::new().run(&format!(
        "{TAKE_OVER}
         echo fed | /usr/bin/qubesctl test.echo hello
         qubes-dom0-update
         qubesctl --dom0-only --out=txt test.echo directly"
    ));
    assert_eq!(
        output.ok(),
        "stock --dom0-only test.echo hello fed\nstock updater --download-only\nlocal: ours\nlocal: directly\n"
    );
}
