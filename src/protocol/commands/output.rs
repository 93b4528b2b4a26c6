//! What a slash command is answered with, and how that reads as plain text.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::protocol::{FileDiff, ReviewState, SetupPrompt, unified};
use crate::terminal::Terminal;

pub const MAX_REQUEST_SHOWN_CHARS: usize = 200;
/// The most characters that a sheet's column of names is padded to. A longer name pushes its own value aside, and no
/// other.
const MAX_COLUMN_WIDTH: usize = 48;

/// The result of a slash command, for the client to show.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandOutput {
    Done(String),
    Sheet {
        title: String,
        sections: Vec<Section<String>>,
    },
    /// A sheet with things that can be done about it.
    #[serde(skip)]
    Inspector {
        title: String,
        sections: Vec<Section<String>>,
        actions: SetupPrompt,
    },
    Changes(Changes),
    #[serde(skip)]
    SetupPrompt(SetupPrompt),
    /// A background task, to be watched as it runs.
    #[serde(skip)]
    Task {
        name: String,
        line: String,
        terminal: Terminal,
    },
    /// The request of each turn, oldest first.
    Turns(Vec<String>),
    /// The same, for the user to choose the number with which `command` is to run.
    #[serde(skip)]
    TurnsFor {
        command: String,
        title: String,
        requests: Vec<String>,
    },
}

/// A titled group of rows in a sheet.
pub type Section<Title = &'static str> = (Title, Vec<InfoRow>);

/// One named value in a sheet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InfoRow {
    pub name: String,
    pub value: String,
    /// The value as a fraction of some whole, to be drawn as a bar.
    pub share: Option<f32>,
    /// The value is not for an audience, and masking could not recognise it.
    pub is_private: bool,
}

impl InfoRow {
    pub fn new(name: impl Into<String>, value: impl ToString) -> Self {
        Self { name: name.into(), value: value.to_string(), share: None, is_private: false }
    }
}

/// A set of changes to files, as diffs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    pub files: Vec<FileDiff>,
    /// What the diffs leave out, and why.
    pub caveats: Vec<String>,
    /// What it takes to revert or stage the changes, if they have been made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<ReviewState>,
}

/// Returns sections as plain text, with their values in a column.
pub fn sheet_text<Title: Display>(sections: &[Section<Title>]) -> String {
    let names = sections.iter().flat_map(|(_, rows)| rows).map(|row| row.name.chars().count());
    let column = names.max().unwrap_or(0).min(MAX_COLUMN_WIDTH);
    let section = |(title, rows): &Section<Title>| {
        let lines: String = rows
            .iter()
            .map(|row| {
                format!("  {:column$}  {}\n", row.name, row.value.replace('\n', &format!("\n  {:column$}  ", "")))
            })
            .collect();
        format!("{title}\n{lines}")
    };
    sections.iter().map(section).collect::<Vec<_>>().join("\n")
}

/// Returns the first line of each request, numbered.
pub fn turns_text(requests: &[String], shorten: impl Fn(&str) -> String) -> String {
    let lines = requests.iter().map(|request| shorten(request.trim().lines().next().unwrap_or_default()));
    (1..).zip(lines).map(|(number, line)| format!("{number}  {line}\n")).collect()
}

impl CommandOutput {
    pub fn sheet(title: &str, sections: Vec<Section>) -> Self {
        Self::Sheet { title: title.to_owned(), sections: owned_sections(sections) }
    }

    /// Returns the response as plain text, without the caveats of a diff.
    pub fn text(&self) -> String {
        match self {
            Self::Done(text) => text.clone(),
            Self::Sheet { sections, .. } | Self::Inspector { sections, .. } => sheet_text(sections),
            Self::SetupPrompt(offer) => offer.commands(),
            Self::Turns(requests) | Self::TurnsFor { requests, .. } => {
                turns_text(requests, |line| line.chars().take(MAX_REQUEST_SHOWN_CHARS).collect())
            }
            Self::Task { terminal, .. } => terminal.emulator().screen_text(),
            Self::Changes(changes) => unified(&changes.files),
        }
    }

    pub fn caveats(&self) -> &[String] {
        if let Self::Changes(changes) = self { &changes.caveats } else { &[] }
    }
}

impl SetupPrompt {
    /// Lists the options as commands to type. Those without an argument need the window and are left out; the text is
    /// empty if that leaves none.
    pub fn commands(&self) -> String {
        let typable = self.options.iter().filter(|option| option.argument.is_some());
        let options: String = typable.map(|option| format!("\n  {:28}  {}", option.line(), option.detail)).collect();
        if options.is_empty() { options } else { format!("{}. Give one of these commands:{options}", self.title) }
    }
}

pub fn owned_sections(sections: Vec<Section<impl Into<String>>>) -> Vec<Section<String>> {
    sections.into_iter().map(|(title, rows)| (title.into(), rows)).collect()
}
