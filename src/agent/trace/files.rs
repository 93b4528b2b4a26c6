//! The files of a trace, which hold the whole conversation and so are private.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};

use super::report::{OPENING, SESSIONS};
use crate::config::Settings;
use crate::protocol::SessionId;
use crate::util::create_private_folder;

/// Opens the log, if it is a plain file of the user's own. The usual one is in a folder that all users share, where
/// another could have put a link or a file first.
pub fn open_log(path: &Path) -> Result<File> {
    let flags =
        OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = match rustix::fs::open(path, flags, Mode::RUSR | Mode::WUSR) {
        Err(rustix::io::Errno::LOOP) => anyhow::bail!("it is a link"),
        opened => File::from(opened?),
    };
    let facts = file.metadata()?;
    ensure!(
        facts.is_file() && facts.uid() == rustix::process::geteuid().as_raw(),
        "it is not a plain file of your own"
    );
    Ok(file)
}

/// Returns the path to write a report to. Only an earlier run's report may be replaced. A window's second project gets
/// `NAME.2.html`.
pub fn claim_report(path: PathBuf) -> Result<PathBuf> {
    static CLAIMED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    let mut claimed = CLAIMED.lock();
    let number = 1 + claimed.iter().filter(|earlier| **earlier == path).count();
    claimed.push(path.clone());
    let path = if number == 1 { path } else { path.with_extension(format!("{number}.html")) };
    let mut start = Vec::new();
    if path.is_file() {
        File::open(&path)?.take(OPENING.len() as u64).read_to_end(&mut start)?;
    }
    ensure!(OPENING.as_bytes().starts_with(&start), "There is no report, as {path:?} holds something else");
    Ok(path)
}

pub fn replace(path: &Path, text: &str) -> Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    create_private_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    Ok(file.persist(&path).map(drop)?)
}

/// Removes the reports in our folder that hold steps of the session, and its lines from the logs that we know of.
pub fn erase(settings: &Settings, session: &SessionId) -> Result<()> {
    let reports = settings.home.iter().flat_map(|home| home.join("traces").read_dir()).flatten().flatten();
    for report in reports.filter(|report| report.file_type().is_ok_and(|kind| kind.is_file())) {
        let lines = BufReader::new(File::open(report.path())?).lines().take(OPENING.lines().count() + 1);
        let is_listed =
            |line: String| line.strip_prefix(SESSIONS).is_some_and(|ids| ids.split(' ').any(|id| id == session.0));
        let is_named = report.file_name().to_string_lossy().rsplit_once('-').is_some_and(|(id, _)| id == session.0);
        if is_named || lines.map_while(Result::ok).any(is_listed) {
            std::fs::remove_file(report.path())?;
        }
    }
    let trace = &settings.trace;
    for path in trace.log.iter().chain([&trace.default_log]).filter(|path| path.is_file()) {
        // Other processes append to it, so it is rewritten in place.
        let Ok(mut log) = open_log(path) else { continue };
        let text = std::fs::read(path)?;
        let is_kept = |line: &&[u8]| {
            !serde_json::from_slice::<serde_json::Value>(line).is_ok_and(|step| step["session"] == session.0)
        };
        let kept = text.split_inclusive(|byte| *byte == b'\n').filter(is_kept).collect::<Vec<_>>().concat();
        if kept.len() < text.len() {
            log.set_len(0)?;
            log.write_all(&kept)?;
        }
    }
    Ok(())
}
