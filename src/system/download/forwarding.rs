//! Plain HTTP through a proxy. ureq would ask for a tunnel, which most proxies grant only to port
//! 443; they expect to be sent the request itself, with the whole URL in its first line.

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, NextTimeout, TcpConnector, Transport,
};
use ureq::{Agent, Error, Proxy};

/// Good for one request. `config` must name no proxy.
pub fn agent(config: Config, proxy: Proxy) -> Agent {
    let via = Via(proxy);
    Agent::with_parts(config, TcpConnector::default().chain(via.clone()), via)
}

#[derive(Clone, Debug)]
struct Via(Proxy);

/// Every host is at the proxy's address, and so no name is looked up here.
impl Resolver for Via {
    fn resolve(
        &self,
        _: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, Error> {
        DefaultResolver::default().resolve(self.0.uri(), config, timeout)
    }
}

impl<T: Transport> Connector<T> for Via {
    type Out = Forwarded<T>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        to_proxy: Option<T>,
    ) -> Result<Option<Self::Out>, Error> {
        let authority = details
            .uri
            .authority()
            .map_or("", |authority| authority.as_str());
        let origin = format!(
            " http://{}/",
            authority.rsplit('@').next().unwrap_or_default()
        );
        let line_end = self.0.username().map_or("\r\n".to_owned(), |user| {
            let login = format!("{user}:{}", self.0.password().unwrap_or_default());
            format!(
                "\r\nProxy-Authorization: Basic {}\r\n",
                BASE64_STANDARD.encode(login)
            )
        });
        Ok(to_proxy.map(|inner| Forwarded {
            inner,
            first_line: Some((origin, line_end)),
        }))
    }
}

#[derive(Debug)]
struct Forwarded<T> {
    inner: T,
    /// What replaces the start of its path and its end, until it has been sent.
    first_line: Option<(String, String)>,
}

impl<T: Transport> Transport for Forwarded<T> {
    fn transmit_output(&mut self, mut amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        if let Some((origin, line_end)) = self.first_line.take() {
            let output = self.inner.buffers().output();
            let head = String::from_utf8_lossy(&output[..amount])
                .replacen(" /", &origin, 1)
                .replacen("\r\n", &line_end, 1);
            amount = head.len();
            output
                .get_mut(..amount)
                .ok_or_else(|| Error::BadUri("it is too long".to_owned()))?
                .copy_from_slice(head.as_bytes());
        }
        self.inner.transmit_output(amount, timeout)
    }

    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.inner.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }
}
