//! Tells what the user has changed in their shell from the work of a command that ran at the same time.
//!
//! The system does not say who has written a file. So a change counts as the user's only if it follows one of their keys
//! closely, and there is a second sign as well. In doubt it stays the command's, where undo can take it back.

use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::Step;
use super::database::{SnapshotDb, nanoseconds};
use super::state::State;
use super::tasks::WatchedTask;
use crate::terminal::{Activity, EFFECT_TIME};
use crate::workspace::shell::Purpose;
use crate::workspace::{Workspace, WorkspacePath};

/// A file's times come from a coarser clock, which may be this far behind.
const CLOCK_LAG: Duration = Duration::from_millis(20);

/// What has been done in the user's shells during a command.
#[derive(Default)]
pub struct ShellUse {
    /// The line of the command, or `None` for any other call.
    pub command: Option<String>,
    pub shells: Vec<Activity>,
}

fn since_epoch(time: SystemTime) -> i64 {
    nanoseconds(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
}

fn has_word(line: &str, word: &str) -> bool {
    let is_inside = |neighbour: char| neighbour.is_alphanumeric() || matches!(neighbour, '.' | '_' | '-');
    let stands_alone =
        |(start, _)| !line[..start].ends_with(is_inside) && !line[start + word.len()..].starts_with(is_inside);
    line.match_indices(word).any(stands_alone)
}

impl ShellUse {
    /// Takes the user's changes out of a step that has just been closed.
    pub(super) fn take_out_of(&self, step: Step, workspace: &Workspace, database: &SnapshotDb) -> Result<()> {
        let mut steps: Vec<(i64, String)> =
            database.rows("SELECT began, session FROM steps WHERE id = ? AND scans", [step.0])?;
        let Some((began, session)) = steps.pop() else { return Ok(()) };
        if self.shells.iter().all(|shell| lines_at_work(shell, began, i64::MAX).is_empty()) {
            return Ok(());
        }
        let query = "SELECT path, before, after, ignored FROM changes WHERE step = ?";
        let changes: Vec<(WorkspacePath, State, State, bool)> = database.rows(query, [step.0])?;
        let tasks = WatchedTask::all(database)?;
        let only_reads = self.only_reads();
        for (path, before, after, is_ignored) in changes {
            if self.is_users_change(workspace, &path, only_reads) {
                database.run("DELETE FROM changes WHERE step = ? AND path = ?", (step.0, &path))?;
                // The signs only speak against the command. A task beside it may still have made the change.
                for task in tasks.iter().filter(|task| task.session == session) {
                    task.keep(database, &path, (before, after), is_ignored)?;
                }
            }
        }
        if only_reads || self.is_users("git", began, i64::MAX, only_reads) {
            database.run("DELETE FROM git_changes WHERE step = ?", [step.0])?;
        }
        Ok(())
    }

    /// Returns whether the last change of a path counts as the user's.
    pub(super) fn has_changed(&self, workspace: &Workspace, path: &WorkspacePath) -> bool {
        self.is_users_change(workspace, path, self.only_reads())
    }

    /// Returns whether the command only checks or looks. This parses its line.
    fn only_reads(&self) -> bool {
        self.command.as_deref().is_some_and(|line| Purpose::of(line, None) != Purpose::Other)
    }

    fn is_users_change(&self, workspace: &Workspace, path: &WorkspacePath, only_reads: bool) -> bool {
        let changed = workspace.changed_at(path);
        let name = path.as_path().file_name().unwrap_or_default().to_string_lossy();
        self.is_users(edited_name(&name), changed, changed, only_reads)
    }

    /// Returns whether the user was at work on what has this name between two times.
    fn is_users(&self, name: &str, from: i64, until: i64, only_reads: bool) -> bool {
        let is_named_by_command = self.command.as_deref().is_some_and(|line| has_word(line, name));
        self.shells.iter().any(|shell| {
            let lines = lines_at_work(shell, from, until);
            let is_in_editor = shell.names.get(name).is_some_and(|seen| since_epoch(*seen + EFFECT_TIME) >= from);
            let is_likelier = !is_named_by_command && (only_reads || lines.iter().any(|line| has_word(line, name)));
            !lines.is_empty() && (is_in_editor || is_likelier)
        })
    }
}

/// Returns the name of the file that an editor's swap file or backup belongs to, and any other name as it is.
fn edited_name(name: &str) -> &str {
    let of_swap_file = name.strip_prefix('.').and_then(|rest| rest.strip_suffix(".swp"));
    of_swap_file.unwrap_or(name.trim_matches(['~', '#']))
}

/// Returns the command lines that the user's keys may have had at work between two times.
fn lines_at_work(shell: &Activity, from: i64, until: i64) -> Vec<&str> {
    let recent = shell.periods.iter().take_while(|period| since_epoch(period.end) >= from);
    let periods: Vec<_> = recent.filter(|period| since_epoch(period.start - CLOCK_LAG) <= until).collect();
    let (Some(last), Some(first)) = (periods.first(), periods.last()) else { return Vec::new() };
    let mut lines = Vec::new();
    for (time, line) in shell.lines.iter().filter(|(time, _)| *time <= last.end) {
        // A line from before the period counts only if none was entered in it, and so its program was still running.
        if *time >= first.start || lines.is_empty() {
            lines.push(line.as_str());
        }
    }
    lines
}
