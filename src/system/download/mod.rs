//! Fetching a file over HTTP or HTTPS, with the system's trust store and proxies.

mod forwarding;

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use ureq::http::{Request, Response, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body, Proxy};

use super::environment;

/// Long enough for a new Tor circuit.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);

/// How long a server may stay silent. A slow download that moves has no deadline.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);

const REDIRECT_LIMIT: usize = 10;

pub fn is_web_url(text: &str) -> bool {
    text.starts_with("https://") || text.starts_with("http://")
}

/// A URL without its user name and password, for messages.
pub fn redact(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else {
        return url.to_owned();
    };
    let authority = rest.split('/').next().unwrap_or_default();
    // What follows the colon is no port, so it is a password with a slash that was not escaped.
    let is_cut_short = !authority.contains(['@', '['])
        && authority
            .split_once(':')
            .is_some_and(|(_, port)| port.parse::<u16>().is_err());
    match if is_cut_short { rest } else { authority }.rfind('@') {
        Some(at) => format!("{scheme}://<redacted>{}", &rest[at..]),
        None => url.to_owned(),
    }
}

pub struct Client {
    /// Salt's `verify_ssl`.
    pub verifies_certificates: bool,
    /// From the configuration. It wins over the environment's.
    pub proxy: Option<String>,
}

impl Client {
    /// A transfer that is cut short is an error.
    pub fn fetch(&self, url: &str, sink: &mut dyn Write) -> Result<()> {
        let mut fetch = || -> Result<()> {
            let mut body: Box<dyn Read> = Box::new(self.follow(url)?.into_body().into_reader());
            io::copy(&mut body, sink).context("the transfer did not finish")?;
            Ok(())
        };
        fetch().with_context(|| format!("Failed to download {}", redact(url)))
    }

    /// Starts a download and drops it. Some servers refuse HEAD for what they would send.
    pub fn probe(&self, url: &str) -> Result<()> {
        self.follow(url).map(drop).with_context(|| redact(url))
    }

    /// Redirects are followed here, since each may need another proxy.
    fn follow(&self, url: &str) -> Result<Response<Body>> {
        let mut uri = parse(url)?;
        for _ in 0..=REDIRECT_LIMIT {
            let request = Request::get(&uri).body(())?;
            let response = self.agent_for(&uri)?.run(request).map_err(explain)?;
            let status = response.status();
            match response.headers().get("location") {
                Some(location) if status.is_redirection() => {
                    uri = redirected(&uri, &String::from_utf8_lossy(location.as_bytes()))?;
                }
                _ if status.is_success() => return Ok(response),
                _ => bail!("the server answered {status}"),
            }
        }
        bail!("more than {REDIRECT_LIMIT} redirects")
    }

    fn agent_for(&self, uri: &Uri) -> Result<Agent> {
        let proxy = self.proxy_for(uri)?;
        let uses_tls = is_https(uri) || proxy.as_ref().is_some_and(|proxy| is_https(proxy.uri()));
        let roots = if uses_tls && self.verifies_certificates {
            trust_store()?
        } else {
            Vec::new()
        };
        #[expect(
            deprecated,
            reason = "it lacks post-quantum key exchange; the other provider is far larger"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(provider))
            .root_certs(RootCerts::Specific(Arc::new(roots)))
            .disable_verification(!self.verifies_certificates)
            .build();
        let config = Agent::config_builder()
            .tls_config(tls)
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent("qubesctl")
            .timeout_resolve(Some(CONNECT_TIMEOUT))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(SILENCE_TIMEOUT))
            .timeout_per_write(Some(SILENCE_TIMEOUT));
        Ok(match proxy {
            Some(proxy) if !uses_tls => forwarding::agent(config.proxy(None).build(), proxy),
            proxy => config.proxy(proxy).build().new_agent(),
        })
    }

    /// A proxy that cannot be used is an error: going around it could reveal the user's address.
    fn proxy_for(&self, uri: &Uri) -> Result<Option<Proxy>> {
        let variable = |name: &str| {
            let spellings = [name.to_owned(), name.to_uppercase()];
            spellings
                .iter()
                .filter_map(|name| environment::get(name))
                .find(|value| !value.is_empty())
        };
        let host = uri.host().unwrap_or_default();
        if variable("no_proxy").is_some_and(|exempt| is_exempt(host, &exempt)) {
            return Ok(None);
        }
        let for_scheme = if is_https(uri) {
            "https_proxy"
        } else {
            "http_proxy"
        };
        let Some(address) = self
            .proxy
            .clone()
            .or_else(|| variable(for_scheme))
            .or_else(|| variable("all_proxy"))
        else {
            return Ok(None);
        };
        if address.to_lowercase().starts_with("socks") {
            bail!(
                "{} is a SOCKS proxy, and only HTTP proxies are supported",
                redact(&address)
            );
        }
        let proxy = Proxy::new(&address)
            .map_err(|_| anyhow!("the proxy {} is not a valid URL", redact(&address)))?;
        Ok(Some(proxy))
    }
}

fn is_https(uri: &Uri) -> bool {
    uri.scheme_str() == Some("https")
}

fn parse(url: &str) -> Result<Uri> {
    let sent = url.split('#').next().unwrap_or_default();
    escape(sent, u8::is_ascii_graphic)
        .parse()
        .context("not a valid URL")
}

/// Percent-encodes all but the bytes that are kept.
pub fn escape(text: &str, is_kept: fn(&u8) -> bool) -> String {
    let mut escaped = String::new();
    for byte in text.bytes() {
        if is_kept(&byte) {
            escaped.push(byte.into());
        } else {
            escaped.push_str(&format!("%{byte:02X}"));
        }
    }
    escaped
}

fn redirected(from: &Uri, location: &str) -> Result<Uri> {
    let scheme = from.scheme_str().unwrap_or_default();
    let authority = from.authority().map_or("", |authority| authority.as_str());
    let has_scheme = location
        .split(['/', '?'])
        .next()
        .is_some_and(|start| start.ends_with(':'));
    let url = if has_scheme {
        location.to_owned()
    } else if location.starts_with("//") {
        format!("{scheme}:{location}")
    } else if location.starts_with('/') {
        format!("{scheme}://{authority}{location}")
    } else if location.starts_with('?') {
        format!("{scheme}://{authority}{}{location}", from.path())
    } else {
        let directory = from
            .path()
            .rsplit_once('/')
            .map_or("", |(directory, _)| directory);
        format!("{scheme}://{authority}{directory}/{location}")
    };
    let to = parse(&url)?;
    if is_https(from) && !is_https(&to) {
        bail!(
            "refusing the redirect to {}, which is not HTTPS",
            redact(&url)
        );
    }
    Ok(to)
}

fn is_exempt(host: &str, no_proxy: &str) -> bool {
    let host = host.trim_matches(['[', ']']);
    no_proxy.split(',').map(str::trim).any(|entry| {
        let domain = entry
            .trim_start_matches(['*', '.'])
            .trim_matches(['[', ']']);
        let below = host.strip_suffix(domain).filter(|_| !domain.is_empty());
        entry == "*" || below.is_some_and(|below| below.is_empty() || below.ends_with('.'))
    })
}

/// `SSL_CERT_FILE` and `SSL_CERT_DIR` replace the system's, as with OpenSSL.
fn trust_store() -> Result<Vec<Certificate<'static>>> {
    let [file, directory] =
        ["SSL_CERT_FILE", "SSL_CERT_DIR"].map(|name| environment::get(name).map(PathBuf::from));
    let found = match (&file, &directory) {
        (None, None) => rustls_native_certs::load_native_certs(),
        _ => rustls_native_certs::load_certs_from_paths(file.as_deref(), directory.as_deref()),
    }
    .certs;
    if found.is_empty() {
        bail!("this system trusts no certificate authority; install ca-certificates");
    }
    Ok(found
        .iter()
        .map(|der| Certificate::from_der(der).to_owned())
        .collect())
}

fn explain(error: ureq::Error) -> anyhow::Error {
    let tls = match &error {
        ureq::Error::Rustls(tls) => Some(tls),
        ureq::Error::Io(io) => io.get_ref().and_then(|cause| cause.downcast_ref()),
        _ => None,
    };
    match (tls, &error) {
        (Some(rustls::Error::InvalidCertificate(cause)), _) => {
            let fault = match cause.to_string() {
                _ if *cause == rustls::CertificateError::UnknownIssuer => {
                    "not signed by an authority that this system trusts".to_owned()
                }
                text if text.contains("CaUsedAsEndEntity") => {
                    "an authority's own, as a self-signed one often is".to_owned()
                }
                text => format!("wrong: {text}"),
            };
            // With Salt's words, which people search for.
            anyhow!("the server's certificate is {fault} (SSL: CERTIFICATE_VERIFY_FAILED)")
        }
        (_, ureq::Error::Io(cause)) => anyhow!("{cause}"),
        _ => anyhow!("{error}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_never_reaches_a_message() {
        assert_eq!(
            redact("https://me:p@ss@host/a@b"),
            "https://<redacted>@host/a@b"
        );
        assert_eq!(redact("https://host/a@b"), "https://host/a@b");
    }

    #[test]
    fn a_location_is_read_relative_to_the_request() {
        let from = parse("https://host:8/a/b?x").unwrap();
        for (location, expected) in [
            ("c d", "https://host:8/a/c%20d"),
            ("/c?to=http://x", "https://host:8/c?to=http://x"),
            ("//other/c", "https://other/c"),
            ("?y", "https://host:8/a/b?y"),
        ] {
            assert_eq!(redirected(&from, location).unwrap().to_string(), expected);
        }
        assert!(redirected(&from, "http://host/c").is_err());
    }

    #[test]
    fn no_proxy_exempts_whole_labels_only() {
        assert!(is_exempt("www.example.org", "localhost, .example.org"));
        assert!(is_exempt("[::1]", "::1"));
        assert!(!is_exempt("badexample.org", "example.org,"));
    }
}
