//! Unified diffs, with or without Git's extended headers.

use anyhow::{Context, Result, bail};

use super::FilePatch;
use super::hunks::Hunk;
use crate::protocol::quoted;

pub fn parse(lines: &[&str]) -> Result<Vec<FilePatch>> {
    let mut files: Vec<FilePatch> = Vec::new();
    // Whether the last file has a `diff --git` line that its `---` line has yet to follow.
    let mut in_git_header = false;
    let mut rest = lines;
    let mut has_diff_ahead = true;
    while let [line, after @ ..] = rest {
        let line = line.trim_end_matches(['\r', '\n']);
        if let Some(names) = line.strip_prefix("diff --git ") {
            files.push(git_line(names));
            in_git_header = true;
        } else if starts_mail(line) {
            // A mail's message can hold anything.
            let length =
                has_diff_ahead.then(|| after.iter().position(|line| line.starts_with("diff --git "))).flatten();
            rest = &after[length.unwrap_or(0)..];
            has_diff_ahead = length.is_some();
            continue;
        } else if starts_file(rest) {
            let mut file = files.pop_if(|_| in_git_header).unwrap_or_default();
            let moves = file.old.is_some() && file.new.is_some() && file.old != file.new;
            let named = file.new.clone().or(file.old.clone());
            if !moves {
                file.name(&line[4..], &after[0][4..]);
            }
            if let Some(named) = named.filter(|_| !moves) {
                let sides = [&mut file.old, &mut file.new].into_iter().flatten();
                for side in sides.filter(|side| side.split_once('/').is_some_and(|(_, tail)| tail == named)) {
                    side.clone_from(&named);
                }
                file.tail = None;
            }
            files.push(file);
            in_git_header = false;
        } else if line.starts_with("@@") {
            let file = files
                .last_mut()
                .context("a hunk comes before any file name. Start with `--- a/PATH` and `+++ b/PATH`.")?;
            let (hunk, length) = hunk(rest[0], after)?;
            file.hunks.push(hunk);
            rest = &after[length..];
            in_git_header = false;
            continue;
        } else if line.starts_with("Binary files ") || line == "GIT binary patch" {
            bail!("binary patches are not supported");
        } else if let Some(file) = files.last_mut().filter(|_| in_git_header) {
            git_header(file, line)?;
        }
        rest = after;
    }
    Ok(files)
}

/// Returns whether a line starts a mail, as `git format-patch` writes one.
fn starts_mail(line: &str) -> bool {
    line.starts_with("From ") && line.trim_end().ends_with(" Mon Sep 17 00:00:00 2001")
}

fn starts_file(lines: &[&str]) -> bool {
    matches!(lines, [old, new, ..] if old.starts_with("--- ") && new.starts_with("+++ "))
}

/// Parses a hunk, and returns it with the number of lines in its body.
fn hunk(header: &str, lines: &[&str]) -> Result<(Hunk, usize)> {
    let range = |index, sign| {
        let range = header.split_whitespace().nth(index).and_then(|word| word.strip_prefix(sign)).unwrap_or_default();
        range.split_once(',').unwrap_or((range, if range.is_empty() { "" } else { "1" }))
    };
    let (start, count) = range(1, '-');
    let (_, new_count) = range(2, '+');
    let mut hunk = Hunk { old_start: start.parse().ok(), is_all_crlf: header.ends_with("\r\n"), ..Hunk::default() };
    let counts = [count, new_count].map(|count| count.parse::<usize>().ok());
    let mut length = 0;
    let mut blanks = 0;
    let mut old_lines = 0;
    let mut new_lines = 0;
    while let Some(line) = lines.get(length) {
        let rest = &lines[length..];
        // `-- x` turned into `++ y` looks like a file header, but the hunk needs it or no hunk follows.
        let next_file = starts_file(rest)
            && rest.get(2).is_some_and(|line| line.starts_with("@@"))
            && (rest[1].starts_with("+++ b/") || counts != [Some(old_lines + 1), Some(new_lines + 1)]);
        // `git format-patch` puts a signature after the last hunk.
        let signature = *line == "-- \n" && counts[0] == Some(old_lines);
        if next_file || signature || starts_mail(line) || line.starts_with("@@") || line.starts_with("diff ") {
            break;
        }
        if !hunk.push_unified(line) {
            // Skipping the line could apply half of what was meant.
            let mut following =
                rest.iter().take_while(|line| !["@@", "diff ", "--- "].iter().any(|start| line.starts_with(start)));
            if following.any(|line| line.starts_with(['+', '-'])) {
                bail!("the hunk line {} does not start with a space, + or -", quoted(line.trim_end()));
            }
            break;
        }
        blanks = if line.starts_with(['\r', '\n']) { blanks + 1 } else { 0 };
        old_lines += usize::from(!line.starts_with(['+', '\\']));
        new_lines += usize::from(!line.starts_with(['-', '\\']));
        length += 1;
    }
    hunk.trim(blanks);
    Ok((hunk, length))
}

impl FilePatch {
    /// Reads a pair of headers. Without a Git rename, both mean one file.
    pub(super) fn name(&mut self, old: &str, new: &str) {
        let date = new.split_once('\t').map_or("", |(_, date)| date);
        self.may_vanish =
            ["1970-01-01 ", "1969-12-31 ", "Thu Jan  1 ", "Wed Dec 31 "].iter().any(|epoch| date.starts_with(epoch))
                && (date.contains("1970") || date.contains("1969"));
        let [old, new] = [old, new].map(|header| {
            let name = unquote(header.split('\t').next().unwrap_or_default().trim());
            Some(name).filter(|name| name != "/dev/null")
        });
        let prefixed = old.as_ref().is_none_or(|old| old.starts_with("a/"))
            && new.as_ref().is_none_or(|new| new.starts_with("b/"));
        [self.old, self.new] =
            [old, new].map(|name| name.map(|name| if prefixed { name[2..].to_owned() } else { name }));
        self.other_names.clear();
        self.tail = None;
        if let Some((old, new)) = self.old.clone().zip(self.new.clone()).filter(|(old, new)| old != new) {
            // `diff -r old new` puts a folder of its own before each.
            let tails = old.split_once('/').zip(new.split_once('/')).filter(|((_, old), (_, new))| old == new);
            self.tail = tails.map(|((_, tail), _)| tail.to_owned());
            // Of `x.orig` and `x`, or `x` and `x.new`, the shorter is the file itself.
            let (name, other) = if new.starts_with(&old) { (old, new) } else { (new, old) };
            self.other_names.push(other);
            self.old = Some(name.clone());
            self.new = Some(name);
        }
    }
}

/// Parses a `diff --git` line. Only a file with no hunks needs the names on this line, and then they are equal.
fn git_line(names: &str) -> FilePatch {
    let mut file = FilePatch::default();
    if let Some((old, new)) = names.split_at_checked(names.len() / 2) {
        file.name(old, new);
    }
    // Git has other prefixes than `a/` and `b/`, and its two names differ in nothing else.
    if let Some(tail) = file.tail.take() {
        return FilePatch { old: Some(tail.clone()), new: Some(tail), ..FilePatch::default() };
    }
    file
}

fn git_header(file: &mut FilePatch, line: &str) -> Result<()> {
    let after = |prefixes: [&str; 2]| prefixes.iter().find_map(|prefix| line.strip_prefix(prefix));
    if let Some(path) = after(["rename from ", "copy from "]) {
        file.old = Some(unquote(path));
        file.copy = line.starts_with("copy");
        file.other_names = Vec::new();
    } else if let Some(path) = after(["rename to ", "copy to "]) {
        file.new = Some(unquote(path));
    } else if line.ends_with(" 120000") || line.ends_with(" 160000") {
        bail!("a patch cannot change symbolic links or submodules");
    } else if let Some(mode) = after(["new mode ", "new file mode "]) {
        file.executable = Some(mode == "100755");
        file.old.take_if(|_| line.starts_with("new file"));
    } else if line.starts_with("deleted file mode ") {
        file.new = None;
    }
    Ok(())
}

/// Undoes Git's C-style quoting of unusual names.
fn unquote(name: &str) -> String {
    let Some(quoted) = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) else { return name.to_owned() };
    let mut bytes = Vec::new();
    let mut rest = quoted.as_bytes();
    while !rest.is_empty() {
        let (byte, length) = match *rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), 4)
            }
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', escaped, ..] => (escaped, 2),
            _ => (rest[0], 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
