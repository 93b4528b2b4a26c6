//! `mcp login` and `mcp logout`, against the OAuth server of Python's `mcp` package.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::driver::Driver;
use crate::support::http::{Response, Server};
use crate::support::mcp::*;
use crate::support::model::*;
use crate::support::process::Running;
use crate::support::project::{Finished, Project, finish, json_lines};
use crate::support::{assert_has, assert_lacks, wait_for};

const REMEDY: &str = "Run `zcoder-gui mcp login s`";

struct Guarded {
    server: WebServer,
    project: Project,
}

impl Guarded {
    /// Its browser is a program that follows the link's redirects, as a real one does once the user has agreed.
    fn new() -> Self {
        let server = WebServer::start(&python("oauth.py", ""));
        let project = with_servers(json!({"s": {"url": server.url}}));
        let python = installed("python/bin/python");
        let visit = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1]).read()";
        for opener in ["../bin/xdg-open", "../bin/open"] {
            project.write_program(opener, &format!("#!/bin/sh\nexec '{}' -c '{visit}' \"$1\"\n", python.display()));
        }
        Self { server, project }
    }

    fn logged_in() -> Self {
        let guarded = Self::new();
        assert_eq!(guarded.mcp(&["login", "s"]).succeeded().stdout, "Logged in to s.\n");
        guarded
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.project.zcoder("127.0.0.1:1");
        command.env("PATH", self.project.outside.join("bin")).envs([LONG_STARTUP_TIMEOUT]).arg("mcp").args(arguments);
        command
    }

    fn mcp(&self, arguments: &[&str]) -> Finished {
        finish(&mut self.command(arguments))
    }

    fn grants(&self) -> Vec<Value> {
        json_lines(&self.server.place.read("grants.log"))
    }

    fn count(&self, grant: &str) -> usize {
        self.grants().iter().filter(|line| line["grant"] == grant).count()
    }

    /// Returns the newest token of this kind, `access` or `refresh`.
    fn token(&self, kind: &str) -> String {
        self.grants().iter().rev().find_map(|grant| grant[kind].as_str()).unwrap().to_owned()
    }

    fn end_token(&self, kind: &str) {
        self.server.place.write(&self.token(kind), "");
    }

    fn file(&self) -> PathBuf {
        let folder = self.project.outside.join("home/mcp-logins").read_dir().unwrap().next().unwrap().unwrap();
        folder.path().join("credentials.json")
    }
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_login_is_asked_for_kept_privately_and_revoked_by_a_logout() {
    let guarded = Guarded::new();
    guarded.mcp(&["test", "s"]).failed_with(&format!("it wants authorization. {REMEDY}"));
    let login = guarded.mcp(&["login", "s"]).succeeded();
    assert_has(&login.stderr, "/authorize?response_type=code");
    assert_eq!(guarded.grants()[0]["resource"], guarded.server.url);
    assert_has(&guarded.mcp(&["test", "s"]).succeeded().stdout, "mcp__s__get_token");

    let file = guarded.file();
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(&file), mode(file.parent().unwrap())], [0o600, 0o700]);
    let copy = fs::read(&file).unwrap();
    assert_eq!(guarded.mcp(&["logout", "s"]).succeeded().stderr, "");
    assert!(!file.exists());
    assert_has(&guarded.mcp(&["logout", "s"]).succeeded().stdout, "not logged in");

    fs::write(&file, copy).unwrap();
    guarded.mcp(&["test", "s"]).failed_with(&format!("its login has expired or been revoked. {REMEDY}"));
    fs::write(&file, "{").unwrap();
    guarded.mcp(&["test", "s"]).failed_with("is damaged. To log in again, run `zcoder-gui mcp login s`");
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn no_token_reaches_the_model_the_screen_a_trace_or_another_url() {
    let guarded = Guarded::logged_in();
    let Guarded { project, .. } = &guarded;
    let path = guarded.file().strip_prefix(&project.outside).unwrap().to_str().unwrap().to_owned();
    let batch = [
        ("mcp__s__get_token", json!({})),
        ("read_file", json!({"path": path})),
        ("search", json!({"query": "access_token", "path": "home"})),
        ("run_command", json!({"command": format!("cat {path}")})),
    ];
    let model = Model::new([calls_all(&batch), says("Done")]);
    // The workspace holds our home, and every guard that can be turned off is.
    let mut command = project.zcoder(&model.host);
    command.current_dir(&project.outside).envs([
        LONG_STARTUP_TIMEOUT,
        ("ZCODER_SECRET_POLICY", "allow"),
        ("ZCODER_DEBUG_LOG", "home/steps.log"),
    ]);
    let run = finish(command.args(["--yes", "--json", "-p", "go"])).succeeded();
    let results = model.last_history().split_off(2);
    assert_has(&results[0], "You sent ********");
    assert_has(&results[1], "holds logins to MCP servers, which tools do not open");
    assert_lacks(&results[2], "credentials.json");
    assert_has(&results[3], r#""refresh_token":"********"#);
    assert_has(&project.read("../home/steps.log"), "You sent");
    let shown = [json!(model.chats()).to_string(), run.stdout, run.stderr, guarded.mcp(&["get", "s"]).stdout].concat();
    for token in ["access", "refresh"].map(|kind| guarded.token(kind)) {
        assert_lacks(&shown, &token);
        assert_eq!(project.shell(&format!("cd .. && grep -rl {token} home")), format!("{path}\n"));
    }

    let other = Server::new(|_| Response::new(401, "text/plain", String::new()));
    project.write(".mcp.json", json!({"mcpServers": {"s": {"url": format!("http://{}/mcp", other.host)}}}).to_string());
    guarded.mcp(&["trust", "--yes"]).succeeded();
    guarded.mcp(&["test", "s"]).failed_with("it wants authorization");
    assert!(other.requests().iter().all(|request| !request.headers.contains_key("authorization")));
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_token_is_renewed_when_its_time_is_up_and_only_once_by_two_processes() {
    let guarded = Guarded::new();
    let place = &guarded.server.place;
    place.write("brief", "");
    guarded.mcp(&["login", "s"]).succeeded();
    fs::remove_file(place.root.join("brief")).unwrap();
    guarded.mcp(&["test", "s"]).succeeded();
    assert_eq!([guarded.count("refresh"), guarded.count("expired")], [1, 0]);

    guarded.end_token("access");
    place.write("hold", "");
    let mut both = [0, 1].map(|_| Running::start(guarded.command(&["test", "s"]).stdout(Stdio::null())));
    wait_for("both to be refused", || (place.has("holding") && guarded.count("expired") >= 2).then_some(()));
    fs::remove_file(place.root.join("hold")).unwrap();
    assert_eq!(both.each_mut().map(|process| process.0.wait().unwrap().code()), [Some(0); 2]);
    assert_eq!([guarded.count("refresh"), guarded.count("refused")], [2, 0]);
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_running_agent_takes_up_a_login_and_tells_of_its_end() {
    let guarded = Guarded::new();
    let model = Model::answering(|chat| match history(chat).last().unwrap().as_str() {
        "user: call" => calls("mcp__s__get_token", json!({})),
        _ => says("Done"),
    });
    let project = with_servers(json!({"s": {"url": guarded.server.url}}));
    let mut driver = Driver::open(project.into(), model.into(), &["--yes"], None);
    let home = driver.project.outside.join("home");
    let log_in = || finish(guarded.command(&["login", "s"]).env("ZCODER_HOME", &home)).succeeded();
    assert_has(&driver.ask_agent("hello"), "wants authorization");
    let mut call = || {
        driver.ask_agent("call");
        driver.model.last_history().pop().unwrap()
    };
    log_in();
    assert_has(&call(), "You sent");
    guarded.end_token("access");
    assert_has(&call(), "You sent ********");
    guarded.end_token("access");
    guarded.end_token("refresh");
    assert_has(&call(), &format!("s did not take the request: its login has expired or been revoked. {REMEDY}"));
    log_in();
    assert_has(&call(), "You sent");
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn over_ssh_the_last_address_can_be_pasted_and_a_stray_visit_is_turned_away() {
    let guarded = Guarded::new();
    let mut command = guarded.command(&["login", "--no-browser", "--client-id", "registered", "s"]);
    command.env("MCP_CLIENT_SECRET", "secret-of-the-client");
    let mut login = Running::start(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()));
    let mut stderr = BufReader::new(login.0.stderr.take().unwrap());
    let link = stderr.by_ref().lines().map(Result::unwrap).find(|line| line.starts_with("http://")).unwrap();
    let visit = |url: &str| {
        let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap();
        tokio::runtime::Runtime::new().unwrap().block_on(async { client.get(url).send().await.unwrap() })
    };
    let address = visit(&link).headers()["location"].to_str().unwrap().to_owned();
    let stray = address.replace("state=", "state=other");
    assert_eq!(visit(&stray).status(), 404);
    writeln!(login.0.stdin.as_mut().unwrap(), "{stray}\n {address} ").unwrap();
    let mut rest = String::new();
    stderr.read_to_string(&mut rest).unwrap();
    assert_eq!(login.0.wait().unwrap().code(), Some(0), "{rest}");
    assert_has(&rest, "That is not the address");

    guarded.end_token("access");
    guarded.mcp(&["test", "s"]).succeeded();
    assert_eq!(guarded.grants().last().unwrap()["client_id"], "registered");
    assert_eq!(guarded.mcp(&["logout", "s"]).succeeded().stderr, "");
}

#[test]
#[ignore = "needs the peers: use tests/run"]
fn a_login_that_cannot_work_says_why() {
    let guarded = Guarded::new();
    guarded.server.place.write("narrow", "");
    guarded.mcp(&["login", "s"]).succeeded();
    guarded.mcp(&["test", "s"]).failed_with("does not allow this. Run `zcoder-gui mcp login s --oauth-scope=read`");
    guarded.server.place.write("deny", "");
    guarded.mcp(&["login", "s"]).failed_with("it was refused: the user said no");
    let taken = &guarded.server.port;
    guarded.mcp(&["login", "--callback-port", taken, "s"]).failed_with(&format!("cannot listen on 127.0.0.1:{taken}"));

    let open = Server::new(|_| Response::new(404, "text/plain", String::new()));
    let url = format!("http://{}/mcp", open.host);
    let servers = json!({
        "open": {"url": url},
        "keyed": {"url": url, "headers": {"authorization": "Bearer mine"}},
        "program": {"command": "true"},
    });
    guarded.project.write("../home/mcp.json", json!({"mcpServers": servers}).to_string());
    for (name, cause) in [
        ("open", "it offers no OAuth login"),
        ("keyed", "it has an Authorization header"),
        ("program", "no HTTP server"),
    ] {
        guarded.mcp(&["login", name]).failed_with(cause);
    }
}
