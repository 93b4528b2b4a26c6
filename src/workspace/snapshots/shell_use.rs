//! Tells what the user has changed in their shell from the work of a command that ran at the same time.
//!
//! The system does not say who has written a file. So a change counts as the user's only if it follows one of their keys
//! closely, and there is a second sign as well. In doubt it stays the command's, where undo can take it back.

use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::Step;
use super::database::{SnapshotDb, nanoseconds};
use crate::terminal::Activity;
use crate::workspace::shell::Purpose;
use crate::workspace::{Workspace, WorkspacePath};

/// How long after a key a change can still be its effect.
const EFFECT_TIME: Duration = Duration::from_secs(3);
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
        let began: Vec<(i64,)> = database.rows("SELECT began FROM steps WHERE id = ? AND scans", [step.0])?;
        let Some(&(began,)) = began.first() else { return Ok(()) };
        let lines_during = self.lines_set_off(began, i64::MAX);
        if lines_during.is_empty() {
            return Ok(());
        }
        let command = self.command.as_deref();
        let only_reads = command.is_some_and(|line| Purpose::of(line, None) != Purpose::Other);
        let is_users = |name: &str, lines: &[&str]| {
            let is_named_by_user = lines.iter().any(|line| has_word(line, name));
            !lines.is_empty() && !command.is_some_and(|line| has_word(line, name)) && (only_reads || is_named_by_user)
        };
        let paths: Vec<(WorkspacePath,)> = database.rows("SELECT path FROM changes WHERE step = ?", [step.0])?;
        for (path,) in paths {
            let changed = workspace.changed_at(&path);
            let name = path.as_path().file_name().unwrap_or_default().to_string_lossy();
            if is_users(&name, &self.lines_set_off(changed, changed)) {
                database.run("DELETE FROM changes WHERE step = ? AND path = ?", (step.0, &path))?;
            }
        }
        if only_reads || is_users("git", &lines_during) {
            database.run("DELETE FROM git_changes WHERE step = ?", [step.0])?;
        }
        Ok(())
    }

    /// Returns the command lines that the user's keys may have had at work between two times.
    fn lines_set_off(&self, from: i64, until: i64) -> Vec<&str> {
        let mut lines = Vec::new();
        for shell in &self.shells {
            let recent = shell.key_times.iter().take_while(|key| since_epoch(**key + EFFECT_TIME) >= from);
            let Some(first_key) = recent.filter(|key| since_epoch(**key - CLOCK_LAG) <= until).last() else { continue };
            // The lines are newest first. The last one from before the key may be a program that is still running.
            for (time, line) in shell.lines.iter().filter(|(time, _)| since_epoch(*time - EFFECT_TIME) <= until) {
                lines.push(line.as_str());
                if time <= first_key {
                    break;
                }
            }
        }
        lines
    }
}
