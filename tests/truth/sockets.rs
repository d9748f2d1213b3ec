//! What `network.*` says of sockets, in a dom0 that has only its loopback interface.

use crate::host_with;

const SERVER: &str = r#"
import socket, subprocess, sys, threading
server = socket.create_server(("127.0.0.1", 8001))
client = socket.create_connection(("127.0.0.1", 8001), source_address=("127.0.0.1", 8002))
accepted = server.accept()
echo = socket.socket(type=socket.SOCK_DGRAM)
echo.bind(("127.0.0.1", 8003))
threading.Thread(target=lambda: echo.sendto(*echo.recvfrom(9)), daemon=True).start()
sys.exit(subprocess.call(sys.argv[1:]))
"#;

const QUESTIONS: &str = "
{% set network = salt.network -%}
{{ network.active_tcp().values() | map(attribute='remote_port') | sort }}
{% for it in network.netstat() if it.get('state') != 'ESTABLISHED' -%}
{{ it.proto }} {{ it['local-address'] }} {{ it['remote-address'] }} {{ it.get('state') }} {{ it.program.split('/')[1] }}
{% endfor -%}
{{ network.connect('127.0.0.1', 8001).comment }}
{{ network.connect('127.0.0.1', 8003).result }} {{ network.connect('127.0.0.1', 8003, proto='udp').result }}
{{ network.get_bufsize('eth0') | dictsort }}";

#[test]
fn sockets_are_listed_and_a_closed_port_is_no_success() {
    let host = host_with("dom0", QUESTIONS);
    let ethtool = "#!/bin/sh\nprintf 'Pre-set maximums:\\nRX:\\t4096\\nRX Mini:\\tn/a\\nCurrent hardware settings:\\nRX:\\t256\\n'";
    host.write("/root/server.py", SERVER)
        .write("/root/ethtool", ethtool);
    let run = host.run(
        "chmod +x /root/ethtool; PATH=/root:$PATH python3 /root/server.py \
         qubesctl --dom0-only --out txt slsutil.renderer salt://case.sls default_renderer=jinja",
    );
    assert_eq!(
        run.ok().replace("local: ", "").trim(),
        "[8001, 8002]
tcp 127.0.0.1:8001 0.0.0.0:* LISTEN python3
udp 127.0.0.1:8003 0.0.0.0:* None python3
Successfully connected to 127.0.0.1 (127.0.0.1) on tcp port 8001
False True
[('result', True), ('rx', 256), ('rx-max', 4096)]"
    );
}
