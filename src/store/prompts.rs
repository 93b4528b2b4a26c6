//! The prompt history: one JSON string a line, oldest first, in a file that only its owner can read.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::private;
use crate::util::lock_folder;

const MAX_PROMPTS: usize = 100;
/// The most bytes in a saved prompt. Pasted blobs are recalled only in the window that sent them.
const MAX_PROMPT_BYTES: usize = 4096;

/// Returns whether a prompt is one of the texts that were typed in a session, which keeps of a slash command only
/// the argument.
pub fn is_among(prompt: &str, typed: &HashSet<String>) -> bool {
    let prompt = prompt.trim();
    let argument = prompt.strip_prefix('/').and_then(|command| command.split_once(char::is_whitespace));
    typed.contains(prompt) || argument.is_some_and(|(_, argument)| typed.contains(argument.trim()))
}

/// The file of earlier prompts, which all windows share.
pub struct PromptHistory {
    folder: PathBuf,
    file: PathBuf,
}

impl PromptHistory {
    pub fn new(home: &Path) -> Self {
        Self { folder: home.to_owned(), file: home.join("prompt-history.jsonl") }
    }

    /// Returns the prompts, oldest first. A damaged line costs only itself.
    pub fn load(&self) -> io::Result<Vec<String>> {
        Ok(private::read(&self.file)?.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
    }

    pub fn remove(&self, is_unwanted: impl Fn(&str) -> bool) -> io::Result<()> {
        if !self.file.exists() {
            return Ok(());
        }
        let _lock = lock_folder(&self.folder)?;
        let earlier = private::read(&self.file)?;
        let is_kept = |line: &&str| !serde_json::from_str::<String>(line).is_ok_and(|prompt| is_unwanted(&prompt));
        private::replace(&self.file, &earlier.split_inclusive('\n').filter(is_kept).collect::<String>())
    }

    pub fn append(&self, prompt: &str) -> io::Result<()> {
        if prompt.len() > MAX_PROMPT_BYTES {
            return Ok(());
        }
        // Other windows write here too. The file itself gets replaced, so its folder is locked.
        let _lock = lock_folder(&self.folder)?;
        let earlier = private::read(&self.file)?;
        let line = serde_json::to_string(prompt)?;
        let mut lines: Vec<_> = earlier.lines().collect();
        if lines.last() != Some(&line.as_str()) {
            lines.push(&line);
        }
        private::replace(&self.file, &(lines[lines.len().saturating_sub(MAX_PROMPTS)..].join("\n") + "\n"))
    }
}
