//! Runs Git in one work tree, with hooks and filters off.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};

use crate::workspace::git::blocking::records;
use crate::workspace::git::{Filters, command_at_top, folder};

/// One repository, by its work tree. Unlike a `BlockingRepository` it has no time limit, as it copies whole projects.
#[derive(Clone)]
pub struct Git {
    pub top: PathBuf,
    pub git_dir: PathBuf,
    pub filters: Filters,
    index: Option<PathBuf>,
}

impl Git {
    pub fn open(top: &Path) -> Result<Self> {
        let git_dir = folder(top).with_context(|| format!("{} is not a Git repository", top.display()))?;
        let mut git = Self { top: top.components().collect(), git_dir, filters: Filters::default(), index: None };
        git.filters = Filters::from_listing(&git.run(&Filters::LISTING_ARGUMENTS, b"")?);
        Ok(git)
    }

    /// Returns the same repository with a temporary index in place of its own.
    pub fn with_index(&self, index: PathBuf) -> Self {
        Self { index: Some(index), ..self.clone() }
    }

    pub fn is_linked(&self) -> bool {
        self.git_dir.join("commondir").exists()
    }

    fn command(&self) -> Command {
        let mut command = command_at_top(&self.top);
        self.filters.turn_off(&mut command);
        if let Some(index) = &self.index {
            command.env("GIT_INDEX_FILE", index);
            command.args(["-c", "core.splitIndex=false", "-c", "index.sparse=false", "-c", "core.safecrlf=false"]);
        }
        command.arg("--no-replace-objects");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs a command whose exit status is part of its answer.
    pub fn output(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Output> {
        finish(self.command().args(arguments), input)
    }

    pub fn run(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>> {
        let name = arguments.first().map(|name| name.as_ref().to_string_lossy()).unwrap_or_default();
        checked(&name, self.output(arguments, input)?)
    }

    pub fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(line(&self.run(arguments, b"")?))
    }

    pub fn succeeds(&self, arguments: &[&str]) -> Result<bool> {
        Ok(self.output(arguments, b"")?.status.success())
    }

    /// Runs `git ls-files`. The path of a repository that is no submodule ends in `/`.
    pub fn list(&self, options: &[&str]) -> Result<Vec<PathBuf>> {
        Ok(records(&self.run(&[&["ls-files", "-z"], options].concat(), b"")?).map(path).collect())
    }

    /// Returns the object that a name stands for, if there is one.
    pub fn resolve(&self, name: &str) -> Result<Option<String>> {
        let output = self.output(&["rev-parse", "--verify", "--quiet", name], b"")?;
        if output.status.code() == Some(1) {
            return Ok(None);
        }
        Ok(Some(line(&checked("rev-parse", output)?)))
    }

    /// Returns `HEAD`. Before the first commit it makes an empty one, since a detached worktree needs a commit.
    pub fn head(&self) -> Result<String> {
        match self.resolve("HEAD")? {
            Some(head) => Ok(head),
            None => self.commit(&self.text(&["mktree"])?, &[], "Start from an empty repository"),
        }
    }

    /// Makes a commit in the user's name, or in ours if Git knows none.
    pub fn commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let mut command = self.command();
        for role in ["AUTHOR", "COMMITTER"] {
            if !self.succeeds(&["var", &format!("GIT_{role}_IDENT")])? {
                command.env(format!("GIT_{role}_NAME"), "zcoder-gui");
                command.env(format!("GIT_{role}_EMAIL"), "zcoder-gui@localhost");
            }
        }
        command.args(["commit-tree", "--no-gpg-sign", tree]);
        command.args(parents.iter().flat_map(|parent| ["-p", parent]));
        let message = format!("{}\n", message.trim_end());
        Ok(line(&checked("commit-tree", finish(&mut command, message.as_bytes())?)?))
    }

    pub fn set_ref(&self, name: &str, object: &str) -> Result<()> {
        self.run(&["update-ref", "--no-deref", name, object], b"").map(drop)
    }

    pub fn delete_refs(&self, prefix: &str) -> Result<()> {
        let orders = self.run(&["for-each-ref", "--format=delete %(refname)", &format!("{prefix}/")], b"")?;
        self.run(&["update-ref", "--no-deref", "--stdin"], &orders).map(drop)
    }

    /// Adds a detached worktree that has neither files nor an index.
    pub fn add_worktree(&self, folder: &Path, commit: &str) -> Result<Self> {
        // Forcing it twice takes over the entry of a folder that has gone, even if an interrupted `add` left it locked.
        let options = ["worktree", "add", "--quiet", "--detach", "--no-checkout", "--force", "--force"].map(OsStr::new);
        self.run(&[&options[..], &[folder.as_os_str(), OsStr::new(commit)]].concat(), b"")?;
        Self::open(folder)
    }

    /// Removes one worktree whatever it holds, or its entry if the folder has gone.
    pub fn remove_worktree(&self, folder: &Path) -> Result<()> {
        let options = ["worktree", "remove", "--force", "--force"].map(OsStr::new);
        self.run(&[&options[..], &[folder.as_os_str()]].concat(), b"").map(drop)
    }

    /// Returns the `HEAD` of the worktree at `folder` if Git has an entry for it, whether or not the folder exists.
    pub fn worktree_head(&self, folder: &Path) -> Result<Option<String>> {
        let listing = self.run(&["worktree", "list", "--porcelain"], b"")?;
        let heading = [b"worktree ", folder.as_os_str().as_bytes()].concat();
        let mut entry = listing.split(|byte| *byte == b'\n').skip_while(|text| *text != heading).skip(1);
        Ok(entry.next().and_then(|text| text.strip_prefix(b"HEAD ")).map(line))
    }

    /// Passes each of these blobs to `take` in turn, so that only one is in memory at a time.
    pub fn read_blobs(&self, ids: &[&str], mut take: impl FnMut(Vec<u8>) -> Result<()>) -> Result<()> {
        let mut command = self.command();
        let mut child =
            command.args(["cat-file", "--batch"]).stderr(Stdio::null()).spawn().context("cannot run git")?;
        let mut stdin = child.stdin.take().context("git has no input")?;
        let mut stdout = BufReader::new(child.stdout.take().context("git has no output")?);
        let request: String = ids.iter().flat_map(|id| [id, "\n"]).collect();
        std::thread::spawn(move || stdin.write_all(request.as_bytes()));
        let result = ids.iter().try_for_each(|id| {
            let bytes = read_blob(&mut stdout).with_context(|| format!("cannot read the Git object {id}"))?;
            take(bytes)
        });
        // Git ends at its next write if it has not finished.
        drop(stdout);
        child.wait()?;
        result
    }
}

fn read_blob(output: &mut impl BufRead) -> Result<Vec<u8>> {
    let mut header = String::new();
    output.read_line(&mut header)?;
    let size = header.split_once(" blob ").and_then(|(_, size)| size.trim().parse::<u32>().ok());
    let size = u64::from(size.context("it is missing, or is over 4 GiB")?);
    let mut bytes = Vec::new();
    output.take(size + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.pop() == Some(b'\n') && bytes.len() as u64 == size, "it is cut short");
    Ok(bytes)
}

fn finish(command: &mut Command, input: &[u8]) -> Result<Output> {
    let mut child = command.spawn().context("cannot run git")?;
    let mut stdin = child.stdin.take().context("git has no input")?;
    std::thread::scope(|scope| {
        // If Git stops reading, its exit status says why.
        scope.spawn(move || stdin.write_all(input));
        Ok(child.wait_with_output()?)
    })
}

fn checked(name: &str, output: Output) -> Result<Vec<u8>> {
    ensure!(output.status.success(), "git {name} failed: {}", line(&output.stderr).replace('\n', " "));
    Ok(output.stdout)
}

fn line(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim().to_owned()
}

pub fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Joins paths as Git reads them under `-z`.
pub fn path_list<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])).collect()
}

/// Splits a record of `ls-files --stage` or `ls-tree` into the fields before the tab and the path after it.
pub fn fields_and_path(record: &[u8]) -> Option<(&str, PathBuf)> {
    let mut halves = record.splitn(2, |byte| *byte == b'\t');
    Some((str::from_utf8(halves.next()?).ok()?, path(halves.next()?)))
}
