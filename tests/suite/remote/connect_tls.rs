//! The encrypted link: when it is used, what the wire shows, and what becomes of a server that is not the right one.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::thread::JoinHandle;

use rustls::crypto::aws_lc_rs::{default_provider, sign};
use rustls::pki_types::CertificateDer;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::support::driver::Driver;
use crate::support::mcp::{installed, source};
use crate::support::model::*;
use crate::support::project::{Finished, Project, finish};
use crate::support::remote::*;
use crate::support::wiretap::Wiretap;
use crate::support::{assert_has, assert_lacks};

/// The Ed25519 key of `TOKEN`, as Python's `hashlib` and OpenSSL derive it by the protocol's description.
const PUBLIC_KEY: &str = "722acb35a2d5e2114eae4d22be74cbc6ab06659d406c5001bbbcc2d888fb8e0e";
/// It is reserved for documentation, and exists only in the network of an `IsolatedServer`.
const OUTER_ADDRESS: &str = "192.0.2.1";

fn prompt_over_tls(project: &Project, host: &str) -> Finished {
    finish(client(project, &format!("https://{host}")).args(["-p", "A private request"]))
}

fn python_client(project: &Project, server: &Server, newest_version: &str, token: &str) -> Finished {
    let request = format!("GET /v1/hello HTTP/1.1\r\nAuthorization: Bearer {token}\r\n\r\n");
    let mut command = project.program(installed("python/bin/python").to_str().unwrap());
    finish(command.arg(source("tests/peers/tls_client.py")).args([&server.host, newest_version, &request]))
}

fn certificate_of(project: &Project, server: &Server) -> Vec<u8> {
    let output = python_client(project, server, "TLSv1_3", "").succeeded().stdout;
    let mut seen: Value = serde_json::from_str(&output).unwrap();
    serde_json::from_value(seen["certificate"].take()).unwrap()
}

/// Serves one connection with this certificate and key, which need not match. The thread returns what it was sent.
fn impostor(certificate: CertificateDer<'static>, key: rcgen::KeyPair) -> (String, JoinHandle<Vec<u8>>) {
    let key = sign::any_supported_type(&key.into()).unwrap();
    let identity = SingleCertAndKey::from(CertifiedKey::new(vec![certificate], key));
    let builder = ServerConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions();
    let config = builder.unwrap().with_no_client_auth().with_cert_resolver(Arc::new(identity));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap().to_string();
    let serve = move || {
        let connection = ServerConnection::new(config.into()).unwrap();
        let mut stream = StreamOwned::new(connection, listener.accept().unwrap().0);
        let mut received = [0; 4096];
        let length = stream.read(&mut received).unwrap_or(0);
        received[..length].to_vec()
    };
    (host, std::thread::spawn(serve))
}

/// A server that listens on every address of a network of its own, where nothing else can reach it.
struct IsolatedServer<'a> {
    project: &'a Project,
    server: Server,
}

impl<'a> IsolatedServer<'a> {
    fn new(project: &'a Project, flags: &[&str]) -> Self {
        let set_up = format!("ip link set lo up; ip address add {OUTER_ADDRESS}/32 dev lo; exec \"$@\"");
        let inner = server_command(project, &Model::new([]));
        let mut command = project.program("unshare");
        command.args(["-rn", "sh", "-ec", &set_up, "sh"]).arg(inner.get_program()).args(inner.get_args());
        command.args(["--bind", "0.0.0.0", "--port", "7337"]).args(flags);
        Self { project, server: Server::start(&mut command) }
    }

    /// Returns a client in the server's network, which asks for something that needs no model.
    fn client(&self, host: &str) -> Command {
        let inner = client(self.project, host);
        let mut command = self.project.program("nsenter");
        command.args([
            "--user",
            "--net",
            "--preserve-credentials",
            "--target",
            &self.server.process.0.id().to_string(),
        ]);
        command.arg(inner.get_program()).args(inner.get_args()).args(["-p", "/status"]);
        command
    }
}

#[test]
fn the_command_line_alone_decides_on_tls_and_the_resume_command_decides_the_same() {
    let project = Project::new(&[]);
    let resolve = |flags: &[&str]| project.settings("127.0.0.1:1", flags).remote;
    for (line, url) in [
        ("box", "https://box:7337/"),
        ("box:443", "https://box/"),
        ("192.0.2.1:9/", "https://192.0.2.1:9/"),
        ("[2001:db8::1]", "https://[2001:db8::1]:7337/"),
        ("localhost.example", "https://localhost.example:7337/"),
        ("127.0.0.1.example", "https://127.0.0.1.example:7337/"),
        ("https://localhost", "https://localhost:7337/"),
        ("https://box --plain-http", "https://box:7337/"),
        ("localhost", "http://localhost:7337/"),
        ("http://127.0.0.2:80/", "http://127.0.0.2/"),
        ("[::1]:9", "http://[::1]:9/"),
        ("0.0.0.0", "http://127.0.0.1:7337/"),
        ("box --plain-http", "http://box:7337/"),
        ("http://box:80 --plain-http", "http://box/"),
    ] {
        let flags: Vec<_> = ["--connect"].into_iter().chain(line.split(' ')).collect();
        let remote = resolve(&flags);
        assert_eq!(remote.server.as_ref().unwrap().endpoint("/").as_str(), url, "{line}");
        let again = remote.connect_arguments();
        let again: Vec<_> = again.iter().map(String::as_str).collect();
        assert_eq!(resolve(&again).server, remote.server, "{line}");
    }
    let alone = project.run(&Model::new([]), &["--plain-http", "-p", "Hi"]);
    assert_eq!(alone.status, 2);
    assert_has(&alone.stderr, "--connect");
}

#[test]
fn beyond_loopback_the_link_is_tls_unless_both_sides_have_the_flag() {
    let project = Project::new(&[]);
    let strict = IsolatedServer::new(&project, &[]);
    assert_lacks(&strict.server.said, "Warning");
    for host in [OUTER_ADDRESS, "localhost", "agent.localhost", "0.0.0.0", "https://localhost"] {
        assert_has(&finish(&mut strict.client(host)).succeeded().stdout, "qwen3-coder");
    }
    finish(strict.client(OUTER_ADDRESS).arg("--plain-http")).failed_with("start the server with --plain-http");
    drop(strict);

    let lenient = IsolatedServer::new(&project, &["--plain-http"]);
    assert_has(&lenient.server.said, "Warning: other machines can reach this server in plain HTTP");
    finish(lenient.client(OUTER_ADDRESS).arg("--plain-http")).succeeded();
    finish(&mut lenient.client(OUTER_ADDRESS)).succeeded();
    let unflagged = finish(&mut lenient.client(&format!("http://{OUTER_ADDRESS}")));
    assert_eq!(unflagged.status, 2);
    assert_has(&unflagged.stderr, "add --plain-http");
}

#[test]
fn the_wire_shows_neither_the_token_nor_any_text() {
    // It is longer than a TLS record, and than what rustls buffers.
    let answer: String = (0..4000).map(|number| format!("A private answer {number}.\n")).collect();
    let project = Project::new(&[]);
    let model = Model::new([says(&answer), says(&answer)]);
    let server = Server::new(&project, &model, &[]);
    let wiretap = Wiretap::new(&server.host);
    let secrets = [TOKEN, "private request", "private answer", "workshop", "/v1/"];

    assert_eq!(prompt_over_tls(&project, &wiretap.host).succeeded().stdout.trim(), answer.trim());
    assert_eq!(secrets.map(|secret| wiretap.has_seen(secret)), [false; 5]);
    // Without TLS the same recording shows them all.
    finish(client(&project, &wiretap.host).args(["-p", "A private request"])).succeeded();
    assert_eq!(secrets.map(|secret| wiretap.has_seen(secret)), [true; 5]);
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn another_implementation_sees_tls_1_3_with_the_documented_key_and_still_needs_the_token() {
    let project = Project::new(&[]);
    let server = Server::new(&project, &Model::new([]), &[]);
    let certificate: String = certificate_of(&project, &server).iter().map(|byte| format!("{byte:02x}")).collect();
    assert_has(&certificate, PUBLIC_KEY);
    for (token, status) in [(TOKEN, "HTTP/1.1 200"), ("other", "HTTP/1.1 401")] {
        let output = python_client(&project, &server, "TLSv1_3", token).succeeded().stdout;
        let seen: Value = serde_json::from_str(&output).unwrap();
        assert_eq!(seen["version"], "TLSv1.3");
        assert_has(seen["reply"].as_str().unwrap(), status);
    }
    python_client(&project, &server, "TLSv1_2", TOKEN).failed_with("PROTOCOL_VERSION");
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn an_impostor_receives_nothing_even_with_a_copy_of_the_certificate() {
    let project = Project::new(&[]);
    let server = Server::new(&project, &Model::new([]), &[]);
    let usual_key = rcgen::KeyPair::generate().unwrap();
    let its_own = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().self_signed(&usual_key).unwrap();
    let copied = certificate_of(&project, &server);
    let same_kind_of_key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap();
    for (certificate, key) in [(its_own.into(), usual_key), (copied.into(), same_kind_of_key)] {
        let (host, received) = impostor(certificate, key);
        prompt_over_tls(&project, &host).failed_with("has not proved that it has your token");
        assert_eq!(received.join().unwrap(), b"");
    }
}

#[test]
fn a_server_without_tls_and_a_cut_handshake_are_reported_and_never_tried_in_plain_http() {
    let project = Project::new(&[]);
    let server = Server::new(&project, &Model::new([]), &[]);
    let wiretap = Wiretap::new(&server.host);
    for bytes in [0, 3, 200] {
        wiretap.cut_replies_after(bytes);
        prompt_over_tls(&project, &wiretap.host).failed_with("was cut off");
    }

    let plain = TcpListener::bind("127.0.0.1:0").unwrap();
    wiretap.lead_to(&plain.local_addr().unwrap().to_string());
    std::thread::spawn(move || {
        for mut stream in plain.incoming().flatten() {
            stream.write_all(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n").unwrap();
            let _ = stream.read_to_end(&mut Vec::new());
        }
    });
    prompt_over_tls(&project, &wiretap.host).failed_with("does not speak TLS");
    finish(client(&project, &format!("https://{}", wiretap.host)).arg("--acp")).failed_with("does not speak TLS");
    assert!(!wiretap.has_seen(TOKEN) && !wiretap.has_seen("/v1/"));
}

#[test]
fn a_window_says_that_its_server_has_a_new_token_and_goes_on_with_the_right_one() {
    let project = Arc::new(Project::new(&[]));
    let model = Arc::new(Model::new([says("First answer."), says("Second answer.")]));
    let server = Server::new(&project, &model, &[]);
    let wiretap = Wiretap::new(&server.host);
    let mut window = Driver::connect(project.clone(), model.clone(), &format!("https://{}", wiretap.host));
    window.until("● Ready");
    window.send("One");
    window.until("First answer.");
    window.until_idle();

    project.run(&model, &["token", "../new-token"]).succeeded();
    let replaced = Server::new(&project, &model, &["--server", "other", "--token-file", "../new-token"]);
    wiretap.lead_to(&replaced.host);
    server.kill();
    window.until("has not proved that it has");

    let restored = Server::new(&project, &model, &[]);
    wiretap.lead_to(&restored.host);
    window.until("Connected again");
    window.send("Two");
    window.until("Second answer.");
}

#[test]
fn a_stalled_handshake_does_not_hold_the_window_and_times_out() {
    let project = Arc::new(Project::new(&[]));
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = format!("https://{}", silent.local_addr().unwrap());
    let mut window = Driver::connect(project, Model::new([]).into(), &host);
    let _held = silent.accept().unwrap();
    window.types("Still typing");
    assert_has(&window.screen(), "Still typing");
    window.until("timed out");
}

#[test]
fn stalled_handshakes_make_room_for_a_client_and_are_closed() {
    let project = Project::new(&[]);
    let model = Model::new([says("Served.")]);
    let server = Server::new(&project, &model, &[]);
    let builder = ClientConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions();
    let config = Arc::new(builder.unwrap().with_root_certificates(RootCertStore::empty()).with_no_client_auth());
    let mut stalled: Vec<TcpStream> = Vec::new();
    for _ in 0..20 {
        let mut stream = server.dial();
        let mut connection = ClientConnection::new(config.clone(), "localhost".try_into().unwrap()).unwrap();
        connection.write_tls(&mut stream).unwrap();
        // The server has answered, and waits for the rest of the handshake.
        stream.read_exact(&mut [0]).unwrap();
        stalled.push(stream);
    }
    assert_eq!(server.ok("/v1/session/new", json!({}))["id"], server.list("/v1/sessions?")[0]["id"]);
    assert_eq!(prompt_over_tls(&project, &server.host).succeeded().stdout, "Served.\n");
    for mut stream in stalled {
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
}
