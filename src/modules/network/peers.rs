//! `network.*` and `dig.*`: a machine's sockets and neighbours, and whether it reaches another.

use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::data::{Map, Value};
use crate::engine::{Function, Machine};
use crate::system::Purpose;
use crate::system::network::{self, KernelSocket};
use crate::system::process::Program;
use crate::{function, map};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "network.arp", "The IPv4 neighbours, by their MAC addresses.", (), |_| neighbours("-4")),
    function!(Host, "network.ip_neighs", "The same as `network.arp`.", (), |_| neighbours("-4")),
    function!(Host, "network.ip_neighs6", "The IPv6 neighbours, by their MAC addresses.", (), |_| neighbours("-6")),
    function!(Host, "network.active_tcp", "The established TCP connections.", (), |_| {
        let established = network::sockets().into_iter().filter(|socket| socket.state == Some("ESTABLISHED"));
        Ok(Map::from_iter(established.map(|KernelSocket { local, remote, .. }| map! {
            "local_addr" => local.ip().to_string(), "local_port" => u32::from(local.port()),
            "remote_addr" => remote.ip().to_string(), "remote_port" => u32::from(remote.port()),
        }).enumerate()).into())
    }),
    function!(Host, "network.netstat", "Every TCP and UDP socket, with its program.", (), |_| Ok(netstat())),
    function!(Host, "network.connect", "Whether a port of a host answers.", (host: String, port: u32, proto: String = "tcp", timeout: u32 = 5u32, family: Option<String>), |_| {
        connect(&host, port, &proto, Duration::from_secs(timeout.max(1).into()), family.as_deref())
    }),
    function!(Host, "network.ping", "What `ping` prints, or whether it was answered.", (host: String, timeout: Option<Value>, return_boolean: bool = false), |machine| {
        let wait = timeout.filter(Value::is_true).into_iter().flat_map(|seconds| ["-W".to_owned(), seconds.to_string()]);
        let finished = about(Program::new("ping").args(wait).args(["-c", "4"]), &host)?.merge_stderr(true).run(Purpose::Look)?;
        machine.set_retcode(finished.retcode);
        Ok(if return_boolean { (finished.retcode == 0).into() } else { finished.stdout.trim_end().into() })
    }),
    function!(Host, "network.dig", "What `dig` prints.", (host: String), |_| {
        Ok(about(Program::new("dig"), &host)?.output(Purpose::Look)?.trim_end().into())
    }),
    function!(Host, "network.traceroute", "The hops that `traceroute` finds.", (host: String), |_| {
        Ok(about(Program::new("traceroute"), &host)?.output(Purpose::Look)?.lines().filter_map(hop).collect())
    }),
    function!(Host, "network.get_bufsize", "The ring sizes of an interface, from `ethtool`.", (iface: String), |_| {
        Ok(ring_sizes(&about(Program::new("ethtool").arg("-g"), &iface)?.output(Purpose::Look)?).into())
    }),
    function!(Host, "dig.A", "The IPv4 addresses of a name, from `dig`.", (host: String, nameserver: Option<String>), |machine| addresses_of(machine, &host, "A", nameserver)),
    function!(Host, "dig.AAAA", "The IPv6 addresses of a name, from `dig`.", (host: String, nameserver: Option<String>), |machine| addresses_of(machine, &host, "AAAA", nameserver)),
];

/// As in Salt, a failure gives none: a template qube has no network to ask.
fn addresses_of(
    machine: &Machine,
    host: &str,
    kind: &str,
    server: Option<String>,
) -> Result<Value> {
    let dig = about(Program::new("dig").arg("+short"), host)?.arg(kind);
    let finished = dig
        .args(server.map(|server| format!("@{server}")))
        .run(Purpose::Look)?;
    if finished.retcode != 0 {
        machine.warn(format!(
            "dig exited with {}, so '{host}' has no address here",
            finished.retcode
        ));
    }
    Ok(finished
        .stdout
        .lines()
        .filter(|line| line.parse::<IpAddr>().is_ok())
        .collect())
}

/// Salt drops the other characters, and so asks about another host.
fn about(program: Program, name: &str) -> Result<Program> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || ".-_:%".contains(letter);
    ensure!(
        !name.is_empty() && !name.starts_with('-') && name.chars().all(is_plain),
        "'{name}' is not a name or an address"
    );
    Ok(program.arg(name))
}

fn neighbours(family: &str) -> Result<Value> {
    let table = Program::new("ip")
        .args([family, "neigh", "show"])
        .output(Purpose::Look)?;
    let known = table.lines().filter_map(|line| {
        let mut words = line.split_whitespace();
        let address = words.next()?;
        Some((words.skip_while(|word| *word != "lladdr").nth(1)?, address))
    });
    Ok(Map::from_iter(known).into())
}

fn netstat() -> Value {
    let programs = network::programs_by_socket();
    let end = |end: SocketAddr| match end.port() {
        0 => format!("{}:*", end.ip()),
        port => format!("{}:{port}", end.ip()),
    };
    let describe = |socket: KernelSocket| {
        let mut described = map! {
            "proto" => socket.protocol, "recv-q" => socket.queues.1.to_string(), "send-q" => socket.queues.0.to_string(),
            "local-address" => end(socket.local), "remote-address" => end(socket.remote), "user" => socket.user,
            "program" => programs.get(&socket.inode).map_or("-", String::as_str), "inode" => socket.inode,
        };
        described.extend(socket.state.map(|state| ("state", state)));
        described
    };
    network::sockets().into_iter().map(describe).collect()
}

fn connect(
    host: &str,
    port: u32,
    proto: &str,
    timeout: Duration,
    family: Option<&str>,
) -> Result<Value> {
    ensure!((1..=65535).contains(&port), "{port} is not a port");
    ensure!(
        matches!(proto, "tcp" | "udp"),
        "'proto' is tcp or udp, not '{proto}'"
    );
    let is_of_family = |it: &SocketAddr| family != Some(if it.is_ipv4() { "ipv6" } else { "ipv4" });
    let found = (host, port as u16)
        .to_socket_addrs()
        .ok()
        .and_then(|mut all| all.find(is_of_family));
    let reach = |address: SocketAddr| match proto {
        "tcp" => TcpStream::connect_timeout(&address, timeout).map(drop),
        _ => {
            let socket = UdpSocket::bind(if address.is_ipv4() {
                "0.0.0.0:0"
            } else {
                "[::]:0"
            })?;
            socket.set_read_timeout(Some(timeout))?;
            socket.connect(address)?;
            socket.send(b"\n")?;
            socket.recv(&mut [0]).map(drop)
        }
    };
    let (is_reached, start) = match found.map(|address| (reach(address), address.ip())) {
        None => (false, format!("Unable to resolve host {host}")),
        Some((Ok(()), ip)) => (true, format!("Successfully connected to {host} ({ip})")),
        Some((Err(_), ip)) => (false, format!("Unable to connect to {host} ({ip})")),
    };
    Ok(
        map! { "result" => is_reached, "comment" => format!("{start} on {proto} port {port}") }
            .into(),
    )
}

/// A line such as ` 1  gateway (10.0.0.1)  0.2 ms  0.1 ms *`.
fn hop(line: &str) -> Option<Map> {
    let words = Vec::from_iter(line.split_whitespace());
    let mut hop = map! { "count" => words.first()?.parse::<u32>().ok()?, "hostname" => "*" };
    if let Some(pair) = words.windows(2).find(|pair| pair[1].starts_with('(')) {
        hop.extend([
            ("hostname", pair[0]),
            ("ip", pair[1].trim_matches(['(', ')'])),
        ]);
    }
    let times = words.windows(2).filter(|pair| pair[1] == "ms");
    let times = times.filter_map(|pair| pair[0].parse::<f64>().ok());
    hop.extend((1..).map(|number| format!("ms{number}")).zip(times));
    Some(hop)
}

fn ring_sizes(printed: &str) -> Map {
    let (mut sizes, mut suffix) = (map! { "result" => true }, "");
    for (name, size) in printed.lines().filter_map(|line| line.split_once(':')) {
        match size.trim().parse::<u32>() {
            Ok(size) => drop(sizes.insert(name.to_lowercase().replace(' ', "-") + suffix, size)),
            Err(_) if name.ends_with("maximums") => suffix = "-max",
            Err(_) if name.ends_with("settings") => suffix = "",
            Err(_) => {}
        }
    }
    sizes
}
