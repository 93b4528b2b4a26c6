//! Keeps the record of what the running turn has done.

use std::collections::BTreeSet;
use std::time::SystemTime;

use super::JournalState;
use crate::protocol::{Body, Check, Entry, ToolState, TurnRecord, TurnSummary};
use crate::store::Direction;
use crate::tools::{Refusal, ToolEffect, ToolOutput};
use crate::workspace::Workspace;
use crate::workspace::process::output::abridge;
use crate::workspace::shell::Purpose;

const MAX_LISTED: usize = 100;
const MAX_COMMAND_BYTES: usize = 500;
/// How far back a session is read for the work of earlier turns.
const MAX_EARLIER_ENTRIES: usize = 1000;

/// The record that users see, and what else is needed to judge an answer.
#[derive(Clone, Default)]
pub struct TurnLog {
    pub record: TurnRecord,
    files: BTreeSet<String>,
    began: Option<SystemTime>,
    /// The commands of the checks that have passed, oldest first.
    passed_checks: Vec<String>,
    /// How many calls have changed files. What a check leaves behind does not count.
    pub edits: usize,
    /// Something has run whose effects are not known, such as a deployment or an MCP tool.
    has_unknown_effects: bool,
    /// A command has run that may have been a check, even if its status does not tell.
    pub may_have_checked: bool,
    /// The last thing that was asked for was refused, in whole or in part.
    pub was_refused: bool,
    pub has_refusals: bool,
    /// The turn is to carry out a plan that the user has accepted, and that plan has a change in it.
    pub has_planned_change: bool,
}

/// What earlier turns of the session have done.
#[derive(Default)]
pub struct EarlierWork {
    pub has_edits: bool,
    pub has_commands: bool,
    /// The commands of the checks with which turns have ended well, newest first.
    passed_checks: Vec<String>,
}

/// What the snapshots around a call have shown.
#[derive(Clone, Default)]
pub enum Observed {
    /// The call could not change any file.
    #[default]
    Nothing,
    Changed(Vec<String>),
    /// There was no snapshot.
    Unknown,
}

impl TurnLog {
    pub fn beginning() -> Self {
        Self { began: Some(SystemTime::now()), ..Self::default() }
    }

    /// Returns whether this is the path of a file that the turn has surely not changed, not even by a command.
    pub fn has_left_alone(&self, path: &str, workspace: &Workspace) -> bool {
        let metadata = workspace.resolve(path).ok().and_then(|path| workspace.absolute(&path).metadata().ok());
        let modified = metadata.filter(|metadata| metadata.is_file()).and_then(|metadata| metadata.modified().ok());
        let is_older = modified.zip(self.began).is_some_and(|(modified, began)| modified < began);
        // The name may be short for that of a file in another folder.
        is_older && !self.files.iter().any(|file| file.ends_with(path.trim_start_matches("./")))
    }

    pub fn has_acted(&self) -> bool {
        self.edits > 0 || self.has_unknown_effects
    }

    /// Notes that files have changed, which need not be the model's doing.
    pub fn add_files(&mut self, paths: &[String]) {
        self.files.extend(paths.iter().cloned());
        self.record.files = self.files.iter().take(MAX_LISTED).cloned().collect();
        self.record.file_count = self.files.len();
    }

    pub fn add_call(&mut self, tool_output: &ToolOutput, observed: &Observed) {
        let purpose = if let ToolEffect::Ran { purpose, .. } = tool_output.effect { Some(purpose) } else { None };
        let snapshot = if let Observed::Changed(files) = observed { &files[..] } else { &[] };
        if !snapshot.is_empty() || !tool_output.changed.is_empty() {
            self.add_files(snapshot);
            self.add_files(&tool_output.changed);
            self.record.check = None;
            self.edits += usize::from(purpose != Some(Purpose::Check));
            self.record.has_new_error = tool_output.effect == ToolEffect::Edited { has_new_error: true };
        }
        let is_accounted_for =
            matches!(tool_output.effect, ToolEffect::Edited { .. }) || purpose == Some(Purpose::Query);
        self.record.is_incomplete |= matches!(observed, Observed::Unknown) && !is_accounted_for;
        match &tool_output.effect {
            ToolEffect::None => {}
            // Nothing may urge the model on to what the user has left out.
            ToolEffect::Edited { .. } => self.was_refused = tool_output.is_partial,
            ToolEffect::Refused(refusal) => {
                self.was_refused = *refusal != Refusal::WithNote;
                self.has_refusals = true;
            }
            ToolEffect::Other => {
                self.has_unknown_effects |= tool_output.succeeded;
                self.may_have_checked = true;
            }
            ToolEffect::Detached(line) => {
                self.add_command(line);
                self.has_unknown_effects = true;
                self.record.is_incomplete = true;
            }
            ToolEffect::Ran { line, purpose } => {
                self.add_command(line);
                self.has_unknown_effects |= *purpose == Purpose::Other && tool_output.succeeded;
                self.may_have_checked |= *purpose != Purpose::Query;
                if *purpose == Purpose::Check {
                    let command = abridge(line, MAX_COMMAND_BYTES);
                    if tool_output.succeeded {
                        self.passed_checks.push(line.clone());
                    }
                    self.record.has_new_error &= !tool_output.succeeded;
                    self.record.check = Some(Check { command, passed: tool_output.succeeded });
                }
            }
        }
    }

    fn add_command(&mut self, line: &str) {
        self.record.command_count += 1;
        if self.record.commands.len() < MAX_LISTED {
            self.record.commands.push(abridge(line, MAX_COMMAND_BYTES));
        }
    }
}

impl JournalState {
    pub fn log(&self) -> &TurnLog {
        &self.log
    }

    /// Changes the turn's log. A sub-agent changes its parent's, as what it does is a part of the parent's turn.
    pub fn update_log(&mut self, update: impl FnOnce(&mut TurnLog)) {
        match &self.parent {
            Some(parent) => parent.lock().update_log(update),
            None => {
                update(&mut self.log);
                self.writes_checkout |= self.log.edits > 0 && self.status.worktree.is_none();
            }
        }
    }

    /// Returns the commands of the checks that have passed in this session, newest first.
    pub fn passed_checks(&mut self) -> Vec<String> {
        let earlier = self.earlier_work().passed_checks;
        self.log.passed_checks.iter().rev().cloned().chain(earlier).collect()
    }

    /// Returns what earlier turns have done. It reads the tool cards, which sessions of every release have.
    pub fn earlier_work(&mut self) -> EarlierWork {
        let turn = self.turn();
        let look = |entries: &mut dyn Iterator<Item = Entry>| {
            let mut work = EarlierWork::default();
            for entry in entries.filter(|entry| entry.turn != turn).take(MAX_EARLIER_ENTRIES) {
                if let Body::Summary(TurnSummary { record: Some(record), .. }) = &entry.body {
                    let passed = record.check.iter().filter(|check| check.passed);
                    work.passed_checks.extend(passed.map(|check| check.command.clone()));
                }
                let Body::Tool(card) = entry.body else { continue };
                let has_run = card.elapsed.is_some();
                work.has_commands |= has_run;
                work.has_edits |= has_run || (card.state == ToolState::Done && card.starts_open);
            }
            work
        };
        self.read(|database, session| database.read_entries(session, Direction::NewestFirst, look)).unwrap_or_default()
    }
}
