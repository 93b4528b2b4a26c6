//! `web_fetch`. Every server is the test's own, on loopback, and no name reaches the system's resolver.

mod clients;
mod hosts;
mod pages;
mod verdicts;

use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use serde_json::json;
use zcoder_gui::agent;
use zcoder_gui::config::Settings;
use zcoder_gui::protocol::{ApprovalDecision, ApprovalRequest};
use zcoder_gui::tools::{ToolOutput, ToolSessionState};
use zcoder_gui::web::Resolver;

use crate::support::http::{Response, Server};
use crate::support::project::Project;

/// The one name that cannot be found. Every other leads to loopback.
const UNKNOWN_NAME: &str = "unknown.test";

/// A project whose tools have these settings, with a record of the names that they have looked up.
struct Fetcher {
    project: Project,
    lookups: Arc<Mutex<Vec<String>>>,
}

impl Fetcher {
    fn new(allowed: &[&str], flags: &[&str]) -> Self {
        Self::with(allowed, flags, |_| {})
    }

    fn with(allowed: &[&str], flags: &[&str], change: impl FnOnce(&mut Settings)) -> Self {
        let mut project = Project::new(&[("../home/config.toml", &format!("[web]\nallow = {allowed:?}"))]);
        let mut settings = project.settings("127.0.0.1:1", flags);
        change(&mut settings);
        let lookups = Arc::new(Mutex::new(Vec::new()));
        let record = lookups.clone();
        let mut exec_policy = agent::exec_policy(&settings).unwrap();
        exec_policy.web.resolver = Resolver::new(move |name| {
            record.lock().unwrap().push(name.to_owned());
            if name == UNKNOWN_NAME {
                Err(io::Error::other("no such name"))
            } else {
                Ok(vec![Ipv4Addr::LOCALHOST.into()])
            }
        });
        project.context.exec_policy = Arc::new(exec_policy);
        project.context.tool_state = Arc::new(ToolSessionState::new(&settings));
        Self { project, lookups }
    }

    /// Says yes to the first `yeses` questions and no to the rest. Returns the result and the questions.
    fn fetch(&self, url: &str, yeses: usize) -> (ToolOutput, Vec<ApprovalRequest>) {
        let mut asked = Vec::new();
        let output = self.project.call_reviewed("web_fetch", json!({"url": url}), |subject| {
            asked.push(subject);
            if asked.len() <= yeses { ApprovalDecision::Once } else { ApprovalDecision::Refuse(String::new()) }
        });
        (output, asked)
    }

    fn lookups(&self) -> Vec<String> {
        self.lookups.lock().unwrap().clone()
    }
}

/// Serves one page at every path.
fn site(content_type: &'static str, body: &str) -> Server {
    let response = Response { piece: 1 << 16, ..Response::new(200, content_type, body.to_owned()) };
    Server::new(move |_| response.clone())
}

fn redirect(location: &str) -> Response {
    Response::new(302, "text/html", String::new()).with("location", location)
}

fn url_of(server: &Server) -> String {
    format!("http://{}/docs/page", server.host)
}

fn port_of(server: &Server) -> &str {
    server.host.rsplit_once(':').unwrap().1
}

/// Returns what is inside a result's fence.
#[track_caller]
fn fenced(output: &ToolOutput) -> &str {
    assert!(output.succeeded, "{output:?}");
    let (notice, rest) = output.text.split_once("\n<").unwrap();
    assert!(notice.contains("untrusted"), "{notice}");
    let (fence, rest) = rest.split_once(">\n").unwrap();
    rest.split_once(&format!("\n</{fence}>")).unwrap().0
}
