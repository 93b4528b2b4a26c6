//! A temporary workspace and home, and made-up sessions in its store.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use tempfile::TempDir;
use zcoder_gui::agent;
use zcoder_gui::config::Settings;
use zcoder_gui::protocol::*;
use zcoder_gui::store::{Change, Database, Header};

use crate::model::Model;

pub const LINES_PER_TURN: u64 = 50;

pub fn code_line(number: u64) -> String {
    format!("let total_{number} = basket.items().map(|item| item.price * {}).sum::<u32>(); // in cents\n", number % 9)
}

/// With its request, it has [`LINES_PER_TURN`] lines: prose, a list and Rust.
pub fn answer(number: u64) -> String {
    let prose = "The checkout adds up the basket twice, once for the page and once more for the receipt.\n";
    let item =
        |line| format!("- Line {line} of answer {number} says that `order_total` has **{}** callers.\n", line * 7);
    let (code, list): (String, String) = ((0..12).map(code_line).collect(), (1..=20).map(item).collect());
    format!("{}\n{list}\n```rust\n{code}```\n\nThat ends answer {number}.\n", prose.repeat(11))
}

/// Returns a request with its attachments, and the answer to it.
pub fn turn(number: u64, attachments: Vec<Attachment>, text: String) -> Vec<Change> {
    let id = TurnId(3 * number);
    let request = format!("Explain part {number} of the shop");
    let entry = |offset, body| Change::Entry(Entry::new(EntryId(id.0 + offset), Some(id), body));
    let summary = TurnSummary {
        outcome: Outcome::Complete,
        elapsed: Duration::from_secs(1),
        usage: Usage::default(),
        record: None,
    };
    // A window of 32768 tokens holds a few more of these turns.
    let checkpoint = number.is_multiple_of(10).then(|| Change::Checkpoint(EntryId(id.0), Checkpoint::default()));
    let changes = [
        Change::BeginTurn(id),
        Change::Entry(Entry {
            attachments: attachments.iter().map(Attachment::without_content).collect(),
            ..Entry::new(EntryId(id.0), Some(id), Body::Request(request.clone()))
        }),
        Change::Message(EntryId(id.0), Message::User(Content::request(&request, attachments.clone(), &[]))),
        entry(1, Body::Reply(Reply { text: text.clone(), state: ReplyState::Complete, ..Reply::default() })),
        Change::Message(
            EntryId(id.0),
            Message::Assistant { text, reasoning: String::new(), calls: Vec::new(), replay: None },
        ),
        entry(2, Body::Summary(summary)),
    ];
    let contents = attachments.into_iter().map(|attachment| Change::Attachment(EntryId(id.0), attachment));
    checkpoint.into_iter().chain(changes).chain(contents).collect()
}

pub struct Project {
    pub model: Model,
    pub settings: Settings,
    /// The user's home, which holds all the rest.
    pub outside: TempDir,
}

impl Project {
    pub fn new() -> Result<Self> {
        let outside = tempfile::tempdir()?;
        let model = Model::start()?;
        let home = outside.path().join("home");
        let root = outside.path().join("shop");
        std::fs::create_dir(&root)?;
        let line = ["zcoder-gui", "--no-warmup", "--host", &model.host, "--workspace", &root.to_string_lossy()];
        let flags = zcoder_gui::cli::command().get_matches_from(line);
        let settings = Settings::resolve(&flags, &|name| (name == "ZCODER_HOME").then(|| home.clone().into()))?;
        Ok(Self { model, settings, outside })
    }

    pub fn home(&self) -> PathBuf {
        self.outside.path().join("home")
    }

    pub fn store(&self) -> PathBuf {
        self.home().join("sessions")
    }

    /// Starts the home anew. The newest session has the lines, and the others none.
    pub fn fill(&self, sessions: i64, lines: u64) -> Result<()> {
        let turns = (0..lines / LINES_PER_TURN).flat_map(|number| turn(number, Vec::new(), answer(number)));
        self.fill_with(sessions, &turns.collect::<Vec<_>>())
    }

    /// Starts the home anew, with the changes in the newest session.
    pub fn fill_with(&self, sessions: i64, changes: &[Change]) -> Result<()> {
        let _ = std::fs::remove_dir_all(self.home());
        let database = Database::open(&self.store())?;
        for number in 1..=sessions {
            let header = Header {
                id: SessionId(format!("1700000000_{number}")),
                scope: agent::scope(&self.settings),
                title: format!("Make the checkout page number {number} faster"),
                named: false,
                read_only: false,
                provider: "ollama".into(),
                host: String::new(),
                model: "any".into(),
                created: number,
                updated: number,
                accounting: Accounting::default(),
            };
            database.commit(&header, if number == sessions { changes } else { &[] })?;
        }
        Ok(())
    }

    /// A program in the workspace that sees none of the user's settings.
    pub fn program(&self, name: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(name);
        let outside = self.outside.path();
        command.current_dir(&self.settings.workspace).env_clear().env("ZCODER_HOME", self.home());
        command.envs([("HOME", outside), ("XDG_RUNTIME_DIR", outside)]);
        let is_passed_on = |name: &str| ["PATH", "WGPU_BACKEND"].contains(&name);
        command.envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_passed_on)));
        command
    }

    pub fn zcoder(&self) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_zcoder-gui"));
        command.args(["--host", &self.model.host]);
        command
    }
}
