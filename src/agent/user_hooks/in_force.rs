//! The hooks that may run: the user's own, and those that they have trusted.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use crate::agent::trust::Trusted;
use crate::config::Settings;
use crate::extensions::hooks::{Event, Hook, HookFile, HookFiles};
use crate::util::blocking;

/// The files whose hooks run, and what the user should hear of all the files.
#[derive(Default)]
pub struct InForce {
    pub files: Vec<HookFile>,
    /// All the files, trusted or not, so that a review need not read them again.
    pub found: Vec<HookFile>,
    pub project_folder: PathBuf,
    pub problems: Vec<String>,
    pub unsupported: Vec<String>,
    /// The hooks that checked calls until a change ended their trust. They do not run.
    lapsed_guards: Vec<Hook>,
}

impl InForce {
    pub fn read(settings: &Settings) -> Self {
        let HookFiles { files: found, project_folder, mut problems, unsupported } = HookFiles::read(settings);
        let trusted = if found.is_empty() { Trusted::default() } else { Trusted::load(settings) };
        let lapsed = found.iter().filter(|file| trusted.had_hooks(file)).flat_map(|file| &file.hooks);
        let lapsed_guards = lapsed.filter(|hook| hook.event == Event::PreToolUse && !hook.is_async).cloned().collect();
        let files = found.iter().filter(|file| trusted.has_hooks(file)).cloned().collect();
        problems.extend(trusted.problem);
        Self { files, found, project_folder, problems, unsupported, lapsed_guards }
    }

    /// Like [`read`](Self::read), off the runtime's threads.
    pub async fn load(settings: &Arc<Settings>) -> Self {
        let settings = settings.clone();
        let read = blocking(move || Ok(Self::read(&settings))).await;
        read.unwrap_or_else(|error| Self { problems: vec![format!("No hook runs: {error}")], ..Self::default() })
    }

    fn hooks(&self) -> impl Iterator<Item = (&HookFile, &Hook)> {
        self.files.iter().flat_map(|file| file.hooks.iter().map(move |hook| (file, hook)))
    }

    pub(super) fn has_any(&self, is_wanted: impl Fn(Event) -> bool) -> bool {
        self.hooks().any(|(_, hook)| is_wanted(hook.event))
    }

    pub(super) fn watches_calls(&self) -> bool {
        self.has_any(Event::is_about_a_call) || !self.lapsed_guards.is_empty()
    }

    /// Returns whether a call with this input would be checked by a hook, if that had not changed.
    pub(super) fn has_lapsed_guard(&self, input: &Value) -> bool {
        self.lapsed_guards.iter().any(|hook| hook.applies(Event::PreToolUse, input))
    }

    /// Returns the hooks that run for an event with this input. A command that several of them name runs once.
    pub(super) fn matching(&self, event: Event, input: &Value) -> Vec<(&HookFile, &Hook)> {
        let mut lines = HashSet::new();
        self.hooks().filter(|(_, hook)| hook.applies(event, input) && lines.insert(hook.line())).collect()
    }
}
