//! Three tasks on a server with one slot, which charges for each token that is not in its cache.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use zcoder_gui::agent::{self, ClientMode, SessionManager};
use zcoder_gui::config::Settings;
use zcoder_gui::protocol::*;

use crate::figures::{heading, row};
use crate::model::accept;
use crate::project::{Project, code_line};

const TASKS: usize = 3;
/// Each task reads this many files, and runs a short command after every second one.
const FILES: usize = 6;
const BYTES_PER_TOKEN: usize = 4;
const READING_TIME_PER_TOKEN: Duration = Duration::from_micros(20);

/// The last request that the server has read, and how many tokens it has read in all.
#[derive(Default)]
struct Slot {
    cached: String,
    tokens: usize,
}

/// Returns the model's next message in a task that has had these results so far.
fn next_message(messages: &[Value]) -> Value {
    let results = messages.iter().filter(|message| message["role"] == "tool").count();
    let call =
        |name: &str, arguments: Value| json!({"tool_calls": [{"function": {"name": name, "arguments": arguments}}]});
    match (results / 3, results % 3) {
        (pair, _) if 2 * pair == FILES => json!({"content": "They add up the basket."}),
        (pair, 2) => call("run_command", json!({"command": format!("sleep 0.{}", pair + 1)})),
        (pair, file) => call("read_file", json!({"path": format!("part{}.rs", 2 * pair + file)})),
    }
}

fn respond(mut socket: TcpStream, slot: &Mutex<Slot>) -> Result<()> {
    let body = accept(&socket)?;
    let Some(messages) = body["messages"].as_array() else {
        return Ok(writeln!(socket, "{}", json!({"models": [], "capabilities": ["completion", "tools"]}))?);
    };
    let request = format!("{}{}", body["tools"], body["messages"]);
    let mut slot = slot.lock().ok().context("the server has crashed")?;
    let cached = slot.cached.bytes().zip(request.bytes()).take_while(|(old, new)| old == new).count();
    let tokens = (request.len() - cached) / BYTES_PER_TOKEN;
    std::thread::sleep(READING_TIME_PER_TOKEN * tokens as u32);
    *slot = Slot { cached: request, tokens: slot.tokens + tokens };
    Ok(writeln!(socket, "{}", json!({"message": next_message(messages), "done": true, "done_reason": "stop"}))?)
}

/// Runs the tasks with `slots` as that setting, and returns how many tokens the server has read.
async fn tokens_read(are_together: bool, slots: Option<u32>) -> Result<f64> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let host = listener.local_addr()?.to_string();
    let slot = Arc::new(Mutex::new(Slot::default()));
    let shared = slot.clone();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let slot = shared.clone();
            std::thread::spawn(move || respond(socket, &slot));
        }
    });
    let project = Project::new()?;
    let root = &project.settings.workspace;
    for file in 0..FILES as u64 {
        std::fs::write(
            root.join(format!("part{file}.rs")),
            (40 * file..40 * (file + 1)).map(code_line).collect::<String>(),
        )?;
    }
    let line = ["zcoder-gui", "--yes", "--no-warmup", "--host", &host, "--workspace", &root.to_string_lossy()];
    let flags = zcoder_gui::cli::command().get_matches_from(line);
    let settings = Settings {
        slots,
        ..Settings::resolve(&flags, &|name| (name == "ZCODER_HOME").then(|| project.home().into()))?
    };
    let (first, end) = channel();
    let exec_policy = agent::exec_policy(&settings)?;
    let agent = SessionManager::new(settings, exec_policy, ClientMode::Unattended, end.events.clone());
    tokio::spawn(agent.serve(end));

    let mut running = Vec::new();
    for task in 0..TASKS {
        let link = first.open_another().context("the agent has gone")?;
        link.send(Op::request(format!("What does step {task} of the checkout do?")))
            .ok()
            .context("the agent has gone")?;
        let finished = tokio::spawn(until_complete(link));
        if are_together { running.push(finished) } else { finished.await?? }
    }
    for finished in running {
        finished.await??;
    }
    Ok(slot.lock().ok().context("the server has crashed")?.tokens as f64)
}

async fn until_complete(link: ClientHandle) -> Result<()> {
    loop {
        for message in link.receive().await.context("the agent has gone")? {
            if let AgentMessage::Event(Event { kind: EventKind::WorkEnded { outcome, .. }, .. }) = message {
                ensure!(outcome == Outcome::Complete, "a task has ended as {outcome:?}");
                return Ok(());
            }
        }
    }
}

#[tokio::main]
pub async fn run() -> Result<()> {
    let in_turn = tokens_read(false, None).await?;
    heading(&["Three tasks", "Tokens read", "Ratio"]);
    row("One after another", &[in_turn, 1.0]);
    for (name, slots) in [("Together", None), ("Together, request by request", Some(TASKS as u32))] {
        let tokens = tokens_read(true, slots).await?;
        row(name, &[tokens, tokens / in_turn]);
    }
    Ok(())
}
