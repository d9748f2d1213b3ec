//! Sources on the web.

use md5::Md5;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::archives::tarball;
use crate::scratch::Scratch;
use crate::server::{Proxy, Server};

const TEXT: &str = "downloaded\n";

fn trusting(server: &Server) -> Scratch {
    let mut scratch = Scratch::new();
    scratch.environment = vec![("SSL_CERT_FILE", server.authority().display().to_string())];
    scratch
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn managed(url: &str, arguments: &str) -> String {
    format!("@WORK@/file: {{file.managed: [source: '{url}', {arguments}]}}")
}

/// With the hash of [`TEXT`].
fn hashed(url: &str) -> String {
    managed(url, &format!("source_hash: sha256={}", sha256(TEXT)))
}

/// Both kinds of state fail for this reason, over an old file too, and leave nothing.
#[track_caller]
fn refuses(scratch: &Scratch, url: &str, source_hash: &str, cause: &str) {
    scratch.write("old", "old\n");
    let arguments = format!("source: '{url}', source_hash: '{source_hash}'");
    for sls in [
        format!("@WORK@/old: {{file.managed: [{arguments}]}}"),
        format!("@WORK@/new/file: {{file.managed: [{arguments}, makedirs: True]}}"),
        format!("@WORK@/new: {{archive.extracted: [{arguments}, archive_format: tar]}}"),
    ] {
        scratch.preview(&sls).failed_with(cause);
        scratch.apply(&sls).failed_with(cause);
        assert_eq!(scratch.listing(), ["old"], "{sls}");
        assert_eq!(scratch.read("old"), "old\n");
    }
}

#[test]
fn a_file_is_fetched_by_name_and_by_either_address_and_only_once() {
    let server = Server::start();
    server.offer("/file", TEXT);
    for (host, server_name, is_ipv6) in [
        ("localhost", Some("localhost"), None),
        ("127.0.0.1", None, Some(false)),
        ("[::1]", None, Some(true)),
    ] {
        let scratch = trusting(&server);
        let sls = hashed(&format!("https://{host}:{}/file", server.port));
        scratch.preview(&sls).would_change();
        assert!(scratch.listing().is_empty());
        assert_eq!(scratch.apply(&sls).changed()["diff"], "New file");
        assert_eq!(scratch.read("file"), TEXT);
        let request = server.requests().pop().unwrap();
        assert_eq!(request.server_name.as_deref(), server_name);
        assert!(is_ipv6.is_none_or(|is_ipv6| is_ipv6 == request.is_ipv6));

        scratch.apply(&sls).unchanged();
        assert!(server.requests().is_empty(), "the hash alone can tell");
    }
}

/// In Salt this ended with "Unable to manage file: 'handle'".
#[test]
fn the_reported_tarball_with_a_checksum_file_is_extracted() {
    let server = Server::start();
    let (scratch, archive) = (trusting(&server), tarball());
    let source = server.offer("/dist/app-1.0.tar.gz", &archive);
    let sums = format!("{}  app-1.0.tar.gz\n", hex::encode(Md5::digest(&archive)));
    let source_hash = server.offer("/dist/app-1.0.tar.gz.md5", sums);
    let sls = format!(
        "
app:
  archive.extracted:
    - name: @WORK@/opt/
    - source: {source}
    - source_hash: {source_hash}
    - archive_format: tar
    - tar_options: zv
    - if_missing: @WORK@/opt/app/
    - require:
      - file: @WORK@/opt
@WORK@/opt:
  file.directory
"
    );
    assert_eq!(
        scratch.apply(&sls).changed(),
        json!({"extracted_files": ["app/run"]})
    );
    assert_eq!(scratch.listing(), ["opt", "opt/app", "opt/app/run"]);
    assert_eq!(scratch.read("opt/app/run"), "run\n");
    assert_eq!(
        server.request_lines(),
        ["GET /dist/app-1.0.tar.gz.md5", "GET /dist/app-1.0.tar.gz"]
    );
    scratch.apply(&sls).unchanged();
    assert!(server.requests().is_empty());
}

#[test]
fn an_archive_is_fetched_again_only_when_a_member_is_missing() {
    let server = Server::start();
    let (scratch, url) = (trusting(&server), server.offer("/app.tgz", tarball()));
    let sls = format!(
        "@WORK@: {{archive.extracted: [source: '{url}', source_hash: {}]}}",
        sha256(tarball())
    );
    scratch.apply(&sls).changed();
    scratch.apply(&sls).unchanged();
    assert_eq!(server.requests().len(), 1);
    std::fs::remove_file(scratch.path("app/run")).unwrap();
    scratch.apply(&sls).changed();
    assert_eq!(scratch.read("app/run"), "run\n");
}

#[test]
fn a_checksum_file_gives_the_line_of_the_source() {
    let server = Server::start();
    let sums = format!("{}  other\r\n{} *wanted\r\n", sha256(""), sha256(TEXT));
    let (url, sums) = (server.offer("/wanted", TEXT), server.offer("/SUMS", sums));
    let scratch = trusting(&server);
    scratch
        .apply(&managed(
            &url,
            &format!("source_hash: '{sums}', source_hash_name: other"),
        ))
        .failed_with("does not match actual checksum");
    scratch
        .apply(&managed(&url, &format!("source_hash: '{sums}'")))
        .changed();
    assert_eq!(scratch.read("file"), TEXT);
}

#[test]
fn without_a_hash_nothing_is_fetched_unless_verification_is_waived() {
    let server = Server::start();
    let (scratch, url) = (trusting(&server), server.offer("/file", TEXT));
    scratch
        .apply(&managed(&url, ""))
        .failed_with("please set source_hash or set skip_verify");
    assert!(server.requests().is_empty());

    let sls = managed(&url, "skip_verify: True");
    scratch.apply(&sls).changed();
    scratch.preview(&sls).unchanged();
    scratch.apply(&sls).unchanged();
    server.offer("/file", "newer\n");
    assert_eq!(
        scratch.apply(&sls).changed()["diff"],
        "--- \n+++ \n@@ -1 +1 @@\n-downloaded\n+newer\n"
    );
    assert_eq!(scratch.listing(), ["file"]);
}

#[test]
fn templates_scripts_and_lists_of_sources_come_from_the_web_too() {
    let server = Server::start();
    let scratch = trusting(&server);
    let template = server.offer("/template", "{{ grains.id }}\n");
    scratch
        .apply(&managed(&template, "skip_verify: True, template: jinja"))
        .changed();
    assert_eq!(scratch.read("file"), "minion\n");

    let script = server.offer("/script", "echo ran\n");
    assert_eq!(
        scratch.apply(&format!("{script}: cmd.script")).changed()["stdout"],
        "ran"
    );

    let (gone, there) = (server.url("/gone"), server.offer("/there", TEXT));
    let only_gone = format!("@WORK@/file: {{file.managed: [source: ['{gone}']]}}");
    scratch
        .apply(&only_gone)
        .failed_with(&format!("{gone}: the server answered 404"));
    let sources = json!([{gone: sha256("")}, {there: sha256(TEXT)}]);
    scratch
        .apply(&format!(
            "@WORK@/file: {{file.managed: [source: {sources}]}}"
        ))
        .changed();
    assert_eq!(scratch.read("file"), TEXT);
}

#[test]
fn redirects_are_followed_but_not_in_circles_or_out_of_https() {
    let server = Server::start();
    let (scratch, port) = (trusting(&server), server.port);
    server.offer("/a/file", TEXT);
    let circle = server.redirect("/circle", "/circle");
    refuses(&scratch, &circle, &sha256(TEXT), "more than 10 redirects");
    let down = server.redirect("/down", &format!("http://localhost:{port}/a/file"));
    refuses(&scratch, &down, &sha256(TEXT), "which is not HTTPS");

    server.redirect("/start", &format!("https://[::1]:{port}/a/next"));
    server.redirect("/a/next", "file");
    server.requests();
    scratch
        .apply(&hashed(&format!("http://127.0.0.1:{port}/start")))
        .changed();
    assert_eq!(
        server.request_lines(),
        ["GET /start", "GET /a/next", "GET /a/file"]
    );
    assert_eq!(scratch.read("file"), TEXT);
}

#[test]
fn a_password_goes_to_its_own_host_and_into_no_result() {
    let server = Server::start();
    let (scratch, port) = (trusting(&server), server.port);
    server.redirect("/start", &format!("https://127.0.0.1:{port}/gone"));
    let outcome = scratch.apply(&hashed(&format!(
        "https://me:secret@localhost:{port}/start"
    )));
    assert!(!outcome.0.to_string().contains("secret"), "{outcome:?}");
    outcome.failed_with("404");
    let has_password = |head: &str| head.contains("Basic bWU6c2VjcmV0");
    let sent: Vec<_> = server
        .requests()
        .iter()
        .map(|request| has_password(&request.head))
        .collect();
    assert_eq!(sent, [true, false]);
}

#[test]
fn a_certificate_for_another_host_or_an_authority_is_refused() {
    for (name, fault) in [
        (
            "elsewhere",
            "wrong: certificate not valid for name \"localhost\"",
        ),
        ("stranger", "an authority's own"),
    ] {
        let server = Server::with_certificate(name);
        let cause = format!("the server's certificate is {fault}");
        refuses(
            &trusting(&server),
            &server.offer("/file", TEXT),
            &sha256(TEXT),
            &cause,
        );
        assert!(server.requests().is_empty());
    }
}

#[test]
fn an_unknown_authority_is_refused_until_it_is_trusted_or_waived() {
    let server = Server::start();
    let (mut scratch, url) = (Scratch::new(), server.offer("/file", TEXT));
    scratch.environment = vec![("SSL_CERT_FILE", server.stranger().display().to_string())];
    refuses(
        &scratch,
        &url,
        &sha256(TEXT),
        "not signed by an authority that this system trusts",
    );
    assert!(server.requests().is_empty());

    let trust = format!(
        "SSL_CERT_FILE: {{environ.setenv: [value: {}]}}",
        server.authority().display()
    );
    scratch
        .apply(&format!("{trust}\n{}", hashed(&url)))
        .changed();
    scratch.write("file", "");
    scratch
        .apply(&managed(&url, "skip_verify: True, verify_ssl: null"))
        .failed_with("certificate");
    scratch
        .apply(&managed(&url, "skip_verify: True, verify_ssl: False"))
        .changed();
    assert_eq!(scratch.read("file"), TEXT);
}

#[test]
fn a_missing_file_or_checksum_file_is_named_with_the_status() {
    let server = Server::start();
    let (scratch, gone) = (trusting(&server), server.url("/gone"));
    let cause = format!("Failed to download {gone}: the server answered 404 Not Found");
    refuses(&scratch, &gone, &sha256(TEXT), &cause);
    refuses(&scratch, &server.offer("/file", TEXT), &gone, &cause);
}

#[test]
fn a_wrong_hash_is_shown_beside_the_actual_one() {
    let server = Server::start();
    let (url, wrong) = (server.offer("/file", tarball()), sha256(""));
    let cause = format!(
        "Specified sha256 checksum for {url} ({wrong}) does not match actual checksum ({})",
        sha256(tarball())
    );
    refuses(&trusting(&server), &url, &wrong, &cause);
}

#[test]
fn a_transfer_that_is_cut_short_is_no_file_even_without_a_hash() {
    let server = Server::start();
    let scratch = trusting(&server);
    for (head, body) in [
        ("200 OK\r\nContent-Length: 100", "down"),
        ("200 OK\r\nTransfer-Encoding: chunked", "4\r\ndown\r\n"),
    ] {
        let url = server.reply("/file", head, body.as_bytes());
        scratch
            .apply(&managed(&url, "skip_verify: True"))
            .failed_with("the transfer did not finish");
        assert!(scratch.listing().is_empty());
    }
}

#[test]
fn a_proxy_is_taken_from_the_environment_or_the_configuration() {
    let server = Server::start();
    let (proxy, sls) = (
        Proxy::start(Some(&server)),
        hashed(&server.offer("/file", TEXT)),
    );
    let address = format!("http://{}", proxy.address);
    let tunnels = |scratch: Scratch| {
        scratch.apply(&sls).changed();
        proxy.heads()
    };
    let with = |variables: &[(&'static str, &str)]| {
        let mut scratch = trusting(&server);
        scratch.environment.extend(
            variables
                .iter()
                .map(|&(name, value)| (name, value.to_owned())),
        );
        scratch
    };
    for name in ["https_proxy", "HTTPS_PROXY", "all_proxy"] {
        let heads = tunnels(with(&[(name, &address)]));
        assert!(
            heads[0].starts_with(&format!("CONNECT localhost:{} ", server.port)),
            "{heads:?}"
        );
    }
    assert!(tunnels(with(&[("http_proxy", &address)])).is_empty());
    assert!(
        tunnels(with(&[
            ("https_proxy", &address),
            ("no_proxy", "localhost")
        ]))
        .is_empty()
    );

    let mut scratch = with(&[]);
    scratch.config["proxy_host"] = "127.0.0.1".into();
    scratch.config["proxy_port"] = proxy.address.port().into();
    scratch.config["proxy_username"] = "me".into();
    scratch.config["proxy_password"] = "p@ss/word".into();
    let heads = tunnels(scratch);
    assert!(heads[0].contains("Basic bWU6cEBzcy93b3Jk"), "{heads:?}");
}

/// Proxies commonly grant tunnels only to port 443.
#[test]
fn plain_http_is_handed_to_the_proxy_without_a_tunnel() {
    let server = Server::start();
    let (proxy, mut scratch) = (Proxy::start(Some(&server)), Scratch::new());
    scratch.environment = vec![("http_proxy", format!("http://me:secret@{}", proxy.address))];
    let url = server.offer("/file?a=/b", TEXT).replace("https", "http");
    scratch
        .apply(&hashed(&url.replace("//", "//you:other@")))
        .changed();
    let start = format!("GET {url} HTTP/1.1\r\nProxy-Authorization: Basic bWU6c2VjcmV0\r\n");
    let heads = proxy.heads();
    assert!(
        matches!(&heads[..], [head] if head.starts_with(&start)),
        "{heads:?}"
    );
}

#[test]
fn a_proxy_that_cannot_be_used_is_never_gone_around() {
    let (server, proxy) = (Server::start(), Proxy::start(None));
    let url = server.offer("/file", TEXT);
    for (scheme, cause) in [
        ("http", "403"),
        ("socks5h", "only HTTP proxies are supported"),
    ] {
        let mut scratch = trusting(&server);
        scratch
            .environment
            .push(("https_proxy", format!("{scheme}://{}", proxy.address)));
        refuses(&scratch, &url, &sha256(TEXT), cause);
    }
    assert!(server.requests().is_empty());
}
