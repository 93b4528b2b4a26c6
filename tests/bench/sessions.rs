//! Measures the session store and the snapshots at size: `cargo bench --bench sessions`.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio_util::sync::CancellationToken;
use zcoder_gui::agent::{self, Agent, Attendance, Resume};
use zcoder_gui::config::Settings;
use zcoder_gui::protocol::*;
use zcoder_gui::store::{Change, Database, Header};
use zcoder_gui::ui::App;
use zcoder_gui::ui::effect::Effect;
use zcoder_gui::ui::frame::Viewport;
use zcoder_gui::workspace::Workspace;
use zcoder_gui::workspace::snapshots::{Reach, Snapshots};

const RUNS: usize = 9;
const SESSIONS: usize = 10_000;
const TURNS: u64 = 2000;
const LINES_PER_TURN: usize = 50;
const FILES: usize = 20_000;

fn median_milliseconds(mut work: impl FnMut() -> Result<Duration>) -> Result<f64> {
    let mut times = (0..RUNS).map(|_| work()).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[RUNS / 2].as_secs_f64() * 1000.0)
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let began = Instant::now();
    work().map(|()| began.elapsed())
}

fn turn(number: u64) -> Vec<Change> {
    let (id, request) = (TurnId(3 * number), format!("Explain part {number} of the shop"));
    let line =
        |line| format!("- Line {line} of answer {number} says that `order_total` has **{}** callers.\n", line * 7);
    let text: String = (1..LINES_PER_TURN).map(line).collect();
    let entry = |offset, body| Change::Entry(Entry { id: EntryId(id.0 + offset), turn: Some(id), body });
    let summary = TurnSummary { outcome: Outcome::Complete, elapsed: Duration::from_secs(1), usage: Usage::default() };
    // A window of 32768 tokens holds about this many of these turns.
    let checkpoint = number.is_multiple_of(20).then(|| Change::Checkpoint(EntryId(id.0), Checkpoint::default()));
    let changes = [
        Change::BeginTurn(id),
        entry(0, Body::Request(request.clone())),
        Change::Message(EntryId(id.0), Message::User(request)),
        entry(1, Body::Reply(Reply { text: text.clone(), state: ReplyState::Complete, ..Reply::default() })),
        Change::Message(
            EntryId(id.0),
            Message::Assistant { text, reasoning: String::new(), calls: Vec::new(), replay: None },
        ),
        entry(2, Body::Summary(summary)),
    ];
    checkpoint.into_iter().chain(changes).collect()
}

/// The last session is the newest, and the long one.
fn fill_store(settings: &Settings, folder: &Path) -> Result<()> {
    let database = Database::open(folder)?;
    for number in 1..=SESSIONS {
        let header = Header {
            id: SessionId(format!("1700000000_{number}")),
            scope: agent::scope(settings),
            title: format!("Make the checkout page number {number} faster"),
            named: false,
            read_only: false,
            provider: "ollama".into(),
            host: String::new(),
            model: "any".into(),
            created: number as i64,
            updated: number as i64,
            accounting: Accounting::default(),
        };
        let turns = if number == SESSIONS { TURNS } else { 0 };
        database.commit(&header, &(0..turns).flat_map(turn).collect::<Vec<_>>())?;
    }
    Ok(())
}

/// From opening the store until a frame holds the session's last line.
async fn first_screen(settings: &Settings) -> Result<Duration> {
    let (began, (client, agent_end)) = (Instant::now(), link());
    let mut agent =
        Agent::new(settings.clone(), agent::safeguards(settings)?, Attendance::Present, agent_end.events.clone());
    agent.resume(Resume::Newest).map_err(anyhow::Error::msg)?;
    let (served, mut app) = (tokio::spawn(agent.serve(agent_end)), App::new(agent::initial_status(settings), settings));
    let last_line = format!("Line {} of answer {}", LINES_PER_TURN - 1, TURNS - 1);
    let elapsed = loop {
        for effect in app.take_effects() {
            if let Effect::Agent(op) = effect {
                client.send(op).ok().context("the agent has gone")?;
            }
        }
        client.receive().await.context("the agent has gone")?.into_iter().for_each(|event| app.event(event, began));
        let screen = app.frame(Viewport { columns: 133, rows: 40, row_height: 20 }, began).text();
        if screen.contains(&last_line) && screen.contains("Make the checkout") {
            break began.elapsed();
        }
    };
    drop(client);
    served.await?;
    Ok(elapsed)
}

fn git(workspace: &Path, arguments: &[&str]) -> Result<()> {
    let mut git = Command::new("git");
    git.current_dir(workspace)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_DIR", "../peer.git")
        .env("GIT_WORK_TREE", ".");
    ensure!(git.args(arguments).output()?.status.success(), "git {arguments:?} failed");
    Ok(())
}

fn main() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (home, root) = (scratch.path().join("home"), scratch.path().join("shop"));
    for number in 0..FILES {
        let folder = root.join(format!("part{}/module{}", number / 1000, number / 20));
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join(format!("file{number}.rs")), format!("// line of file {number}\n").repeat(150))?;
    }
    std::fs::write(root.join(".gitignore"), "*.log\n/target\n**/generated/\n")?;
    let line =
        ["zcoder-gui", "--no-warmup", "--host", "127.0.0.1:1", "--workspace", root.to_str().context("the path")?];
    let flags = zcoder_gui::cli::command().get_matches_from(line);
    let settings = Settings::resolve(&flags, &|name| (name == "ZCODER_HOME").then(|| home.clone().into()))?;
    let (folder, scope) = (home.join("sessions"), agent::scope(&settings));
    fill_store(&settings, &folder)?;

    let listing = median_milliseconds(|| {
        timed(|| {
            ensure!(Database::open(&folder)?.summaries(&scope)?.len() == SESSIONS);
            Ok(())
        })
    })?;
    println!("open the store and list {SESSIONS} sessions: {listing:.1} ms");
    let runtime = tokio::runtime::Runtime::new()?;
    let screen = median_milliseconds(|| runtime.block_on(first_screen(&settings)))?;
    println!("first screen of a {}-line session: {screen:.1} ms", TURNS as usize * LINES_PER_TURN);
    let search = median_milliseconds(|| {
        timed(|| {
            ensure!(!Database::open(&folder)?.search(&scope, "order_total answer 1234", &|| true)?.is_empty());
            Ok(())
        })
    })?;
    println!("search of all those: {search:.1} ms");

    let workspace = Workspace::new(settings.workspace.clone(), Some(&home), Some(&folder));
    let snapshots = Snapshots::new(workspace, Some(&folder), settings.undo, SessionId::default());
    let snapshot = || {
        let began = Instant::now();
        let step = snapshots.begin(TurnId(0), &Reach::Everything, &CancellationToken::new())?;
        let elapsed = began.elapsed();
        snapshots.end(step).map(|()| elapsed)
    };
    let peer = || timed(|| git(&root, &["add", "--all"]).and_then(|()| git(&root, &["write-tree"])));
    git(&root, &["init"])?;
    let first = [snapshot()?, peer()?].map(|time| time.as_secs_f64() * 1000.0);
    for (name, [ours, theirs]) in
        [("first", first), ("unchanged", [median_milliseconds(snapshot)?, median_milliseconds(peer)?])]
    {
        println!(
            "snapshot of {FILES} files, {name}: {ours:.0} ms; git add and write-tree {theirs:.0} ms; ratio {:.2}",
            ours / theirs
        );
    }
    Ok(())
}
