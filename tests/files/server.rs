//! A web server and a proxy on the loopback interface, with a certificate authority of their own.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::Acceptor;
use rustls::{ServerConfig, StreamOwned};
use tempfile::TempDir;

const MAKE_CERTIFICATES: &str = "
    new() { openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc \
        -subj /CN=$1 -keyout $1.key -out $1.pem \"${@:2}\"; }
    for authority in authority stranger; do new $authority -addext basicConstraints=critical,CA:TRUE; done
    issue() { new $1 -CA authority.pem -CAkey authority.key -addext subjectAltName=$2; }
    issue name DNS:localhost
    issue address IP:127.0.0.1,IP:::1
    issue elsewhere DNS:elsewhere.test";

/// It has one port on both 127.0.0.1 and [::1], for HTTP and HTTPS alike.
pub struct Server {
    pub port: u16,
    site: Arc<Site>,
}

struct Site {
    certificates: TempDir,
    /// Shown to every client, in place of the one that fits.
    forced_certificate: Option<&'static str>,
    replies: Mutex<HashMap<String, Vec<u8>>>,
    requests: Mutex<Vec<Request>>,
}

#[derive(Clone, Debug)]
pub struct Request {
    /// As in `GET /path`.
    pub line: String,
    pub head: String,
    /// What the client asked for by SNI.
    pub server_name: Option<String>,
    pub is_ipv6: bool,
}

impl Server {
    /// It shows the certificate for `localhost` only to a client that names it.
    pub fn start() -> Self {
        Self::with(None)
    }

    pub fn with_certificate(name: &'static str) -> Self {
        Self::with(Some(name))
    }

    fn with(forced_certificate: Option<&'static str>) -> Self {
        let certificates = tempfile::tempdir().unwrap();
        let made = Command::new("bash")
            .args(["-ec", MAKE_CERTIFICATES])
            .current_dir(&certificates)
            .output()
            .unwrap();
        assert!(made.status.success(), "{made:?}");
        let site = Arc::new(Site {
            certificates,
            forced_certificate,
            replies: Mutex::default(),
            requests: Mutex::default(),
        });
        let listen_on_both = |_| {
            let first = TcpListener::bind("127.0.0.1:0").ok()?;
            let port = first.local_addr().ok()?.port();
            Some((port, [first, TcpListener::bind(("::1", port)).ok()?]))
        };
        let (port, listeners) = (0..10)
            .find_map(listen_on_both)
            .expect("no port is free on 127.0.0.1 and [::1]");
        for listener in listeners {
            let site = Arc::downgrade(&site);
            accept(listener, move |stream| {
                site.upgrade().map_or(Ok(()), |site| site.serve(stream))
            });
        }
        Self { port, site }
    }

    /// The file of the authority that signed its certificates.
    pub fn authority(&self) -> PathBuf {
        self.site.file("authority.pem")
    }

    /// The file of an authority that did not.
    pub fn stranger(&self) -> PathBuf {
        self.site.file("stranger.pem")
    }

    pub fn url(&self, path: &str) -> String {
        format!("https://localhost:{}{path}", self.port)
    }

    /// Returns the URL.
    pub fn offer(&self, path: &str, body: impl AsRef<[u8]>) -> String {
        let body = body.as_ref();
        self.reply(
            path,
            &format!("200 OK\r\nContent-Length: {}", body.len()),
            body,
        )
    }

    pub fn redirect(&self, path: &str, location: &str) -> String {
        self.reply(
            path,
            &format!("302 Found\r\nLocation: {location}\r\nContent-Length: 0"),
            b"",
        )
    }

    /// `head` is the status and the headers.
    pub fn reply(&self, path: &str, head: &str, body: &[u8]) -> String {
        let reply = [
            format!("HTTP/1.1 {head}\r\nConnection: close\r\n\r\n").as_bytes(),
            body,
        ]
        .concat();
        self.site
            .replies
            .lock()
            .unwrap()
            .insert(path.to_owned(), reply);
        self.url(path)
    }

    /// Those since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.site.requests.lock().unwrap())
    }

    pub fn request_lines(&self) -> Vec<String> {
        self.requests()
            .into_iter()
            .map(|request| request.line)
            .collect()
    }
}

impl Site {
    fn file(&self, name: &str) -> PathBuf {
        self.certificates.path().join(name)
    }

    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        const TLS_HANDSHAKE: u8 = 22;
        let (mut first, is_ipv6) = ([0], stream.local_addr()?.is_ipv6());
        stream.peek(&mut first)?;
        if first != [TLS_HANDSHAKE] {
            return self.answer(&mut stream, None, is_ipv6);
        }
        let mut acceptor = Acceptor::default();
        let hello = loop {
            if acceptor.read_tls(&mut stream)? == 0 {
                return Ok(());
            }
            if let Some(hello) = acceptor
                .accept()
                .map_err(|(error, _)| io::Error::other(error))?
            {
                break hello;
            }
        };
        let server_name = hello.client_hello().server_name().map(str::to_owned);
        let fitting = if server_name.is_some() {
            "name"
        } else {
            "address"
        };
        let connection = hello
            .into_connection(self.tls(self.forced_certificate.unwrap_or(fitting)))
            .map_err(|(error, _)| io::Error::other(error))?;
        let mut stream = StreamOwned::new(connection, stream);
        self.answer(&mut stream, server_name, is_ipv6)?;
        stream.conn.send_close_notify();
        stream.flush()
    }

    fn tls(&self, name: &str) -> Arc<ServerConfig> {
        let certificate = CertificateDer::from_pem_file(self.file(&format!("{name}.pem"))).unwrap();
        let key = PrivateKeyDer::from_pem_file(self.file(&format!("{name}.key"))).unwrap();
        #[expect(deprecated, reason = "only the ring provider is built")]
        let config = ServerConfig::builder().with_no_client_auth();
        Arc::new(config.with_single_cert(vec![certificate], key).unwrap())
    }

    fn answer(
        &self,
        stream: &mut (impl Read + Write),
        server_name: Option<String>,
        is_ipv6: bool,
    ) -> io::Result<()> {
        let (line, head) = read_head(stream)?;
        let path = line.split_once(' ').unwrap_or_default().1;
        let reply = self.replies.lock().unwrap().get(path).cloned();
        self.requests.lock().unwrap().push(Request {
            line,
            head,
            server_name,
            is_ipv6,
        });
        stream.write_all(
            &reply.unwrap_or_else(|| {
                b"HTTP/1.1 404 Not Found\r\nContent-Length: 4\r\n\r\nnone".to_vec()
            }),
        )
    }
}

/// An HTTP proxy that leads to one server, or refuses everybody.
pub struct Proxy {
    pub address: SocketAddr,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    pub fn start(server: Option<&Server>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            address: listener.local_addr().unwrap(),
            heads: Arc::default(),
        };
        let (heads, port) = (Arc::clone(&proxy.heads), server.map(|server| server.port));
        accept(listener, move |mut client| {
            let (_, head) = read_head(&mut client)?;
            heads.lock().unwrap().push(head.clone());
            let Some(port) = port else {
                return client.write_all(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n");
            };
            let mut server = TcpStream::connect(("127.0.0.1", port))?;
            if head.starts_with("CONNECT ") {
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            } else {
                server.write_all(
                    head.replacen(&format!("http://localhost:{port}"), "", 1)
                        .as_bytes(),
                )?;
            }
            let relay = |mut from: &TcpStream, mut to: &TcpStream| {
                io::copy(&mut from, &mut to)?;
                to.shutdown(Shutdown::Write)
            };
            thread::scope(|scope| {
                scope.spawn(|| relay(&client, &server));
                relay(&server, &client)
            })
        });
        proxy
    }

    /// Of the requests since the last call.
    pub fn heads(&self) -> Vec<String> {
        std::mem::take(&mut self.heads.lock().unwrap())
    }
}

/// One client at a time. A client that gives up, as at a wrong certificate, is no error of ours.
fn accept(listener: TcpListener, serve: impl Fn(TcpStream) -> io::Result<()> + Send + 'static) {
    thread::spawn(move || {
        listener
            .incoming()
            .for_each(|stream| drop(stream.and_then(&serve)))
    });
}

/// The method with its target, and the whole head.
fn read_head(stream: &mut impl Read) -> io::Result<(String, String)> {
    let (mut head, mut byte) = (String::new(), [0]);
    while !head.ends_with("\r\n\r\n") {
        stream.read_exact(&mut byte)?;
        head.push(byte[0].into());
    }
    Ok((
        head.split(" HTTP/").next().unwrap_or_default().to_owned(),
        head,
    ))
}
