//! The prompt history: one JSON string a line, oldest first, in a file that only its owner can read.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

const KEPT: usize = 100;
/// Pasted blobs are recalled only in the window that sent them.
const LONGEST: usize = 4096;

pub struct PromptHistory {
    folder: PathBuf,
    pub file: PathBuf,
}

impl PromptHistory {
    pub fn new(home: &Path) -> Self {
        Self { folder: home.to_owned(), file: home.join("prompt-history.jsonl") }
    }

    /// A damaged line costs only itself.
    pub fn load(&self) -> io::Result<Vec<String>> {
        Ok(self.lines()?.iter().filter_map(|line| serde_json::from_str(line).ok()).collect())
    }

    pub fn append(&self, prompt: &str) -> io::Result<()> {
        if prompt.len() > LONGEST {
            return Ok(());
        }
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        // Other windows write here too. The file itself gets replaced, so its folder is locked.
        let lock = File::open(&self.folder)?;
        lock.lock()?;
        let mut lines = self.lines()?;
        let line = serde_json::to_string(prompt)?;
        if lines.last() != Some(&line) {
            lines.push(line);
        }
        let scratch = self.file.with_extension("new");
        let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&scratch)?;
        file.write_all((lines[lines.len().saturating_sub(KEPT)..].join("\n") + "\n").as_bytes())?;
        file.sync_data()?;
        fs::rename(scratch, &self.file)
    }

    fn lines(&self) -> io::Result<Vec<String>> {
        match fs::read(&self.file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            bytes => {
                Ok(String::from_utf8_lossy(&bytes?).trim_start_matches('\u{feff}').lines().map(str::to_owned).collect())
            }
        }
    }
}
