//! The files of a trace, which hold the whole conversation and so are private.

use std::fs::{DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

use anyhow::{Result, ensure};
use rustix::fs::{Mode, OFlags};

/// The usual one is in a folder that all users share, where another could have put a link or a file first.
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

pub fn replace(path: &Path, text: &str) -> Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    Ok(file.persist(&path).map(drop)?)
}
