//! Finds a secret file that a command line would show, by naming it or by going through its folder.

use std::path::{Component, Path, PathBuf};

use globset::{Glob, GlobBuilder, GlobMatcher};

use super::{Reachable, Word};
use crate::workspace::git::blocking::BlockingRepository;
use crate::workspace::process::environment;
use crate::workspace::secrets::{Finding, Survey, has_secret_name, is_secret_variable};
use crate::workspace::{Workspace, git};

/// These programs show nothing of what a file holds.
#[rustfmt::skip]
const NON_READERS: [&str; 17] = [
    "ls", "echo", "printf", "pwd", "cd", "which", "stat", "wc", "true", "test", "[", "find", "tree", "du", "mkdir", "touch", "rm",
];
const GIT_NON_READERS: [&str; 6] = ["status", "add", "rm", "ls-files", "check-ignore", "rev-parse"];
/// The programs whose first operand is a pattern.
const SEARCHERS: [&str; 6] = ["grep", "egrep", "fgrep", "rg", "ag", "ack"];
const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// What a program reads of a folder.
#[derive(Clone, Copy, PartialEq)]
enum Depth {
    Nothing,
    /// The program leaves out hidden and ignored files, as ripgrep does.
    Visible,
    Unignored,
    All,
}

/// Judges whether a command line would show a secret file or variable.
pub struct ReadCheck<'a> {
    pub workspace: &'a Workspace,
    pub survey: &'a Survey,
    pub home: Option<&'a Path>,
}

/// A secret file that a line would read.
#[derive(Debug, PartialEq)]
pub struct SecretRead {
    pub path: String,
    /// The line names this very file. Otherwise it may come by it.
    pub is_named: bool,
}

impl ReadCheck<'_> {
    pub fn find(&self, reachable: &Reachable, directory: &Path) -> Option<SecretRead> {
        // A `cd` may or may not have taken effect by the time of each command.
        let mut bases = vec![directory.to_owned()];
        for words in reachable.commands.iter().filter(|words| matches!(words[0].program(), "cd" | "pushd")) {
            let target = words[1..].iter().find(|word| !word.is_option()).map_or("~", |word| &word.text);
            let further: Vec<_> =
                [bases.first(), bases.last()].into_iter().flatten().map(|base| self.place(base, target)).collect();
            bases.extend(further);
        }
        bases.dedup();
        bases.iter().find_map(|base| {
            let redirected = reachable.reads.iter().find_map(|word| self.named(&self.place(base, &word.text)));
            redirected.or_else(|| reachable.commands.iter().find_map(|words| self.read_by(words, base)))
        })
    }

    fn read_by(&self, words: &[Word], base: &Path) -> Option<SecretRead> {
        let program = words[0].program();
        let subcommand = words[1..].iter().find(|word| !word.is_option()).map_or("", |word| &word.text);
        if NON_READERS.contains(&program) || (program == "git" && GIT_NON_READERS.contains(&subcommand)) {
            return None;
        }
        let depth = depth(program, subcommand, words);
        if let Some(read) = self.read_implicitly(program, subcommand, words) {
            return Some(read);
        } else if (SEARCHERS.contains(&program) && has_option(words, "lq", &["--files", "--quiet"]))
            || (program == "git" && depth == Depth::Nothing && subcommand == "log")
        {
            return None;
        }
        let has_pattern = SEARCHERS.contains(&program) && !has_option(words, "ef", &["--regexp", "--file"]);
        let operands =
            words[1..].iter().filter(|word| !word.is_option()).skip(usize::from(has_pattern || program == "git"));
        let values = words[1..].iter().filter_map(|word| Some(word.text.split_once('=')?.1));
        if let Some(named) =
            values.filter(|_| !SEARCHERS.contains(&program)).find_map(|value| self.named(&self.place(base, value)))
        {
            return Some(named);
        }
        let mut has_place = false;
        for word in operands {
            if let Some(read) = self.in_revision(word).filter(|_| program == "git") {
                return Some(read);
            }
            let place = self.place(base, &word.text);
            let is_pattern = !word.literal && word.text.contains(WILDCARDS);
            has_place |= is_pattern || place.exists();
            let found = if is_pattern || (depth != Depth::Nothing && place.is_dir()) {
                self.among(&place, is_pattern, depth, words)
            } else {
                self.named(&place)
            };
            if found.is_some() {
                return found;
            }
        }
        (depth != Depth::Nothing && !has_place).then(|| self.among(base, false, depth, words))?
    }

    /// Returns the secret that a command prints without naming a file, as `env` and `git remote` do.
    fn read_implicitly(&self, program: &str, subcommand: &str, words: &[Word]) -> Option<SecretRead> {
        let has_operand = words[1..].iter().any(|word| !word.is_option());
        if program == "git" && matches!(subcommand, "remote" | "config") {
            let config = git::folders(git::work_tree(self.workspace)?).pop()?.join("config");
            return self.named(&config).map(|read| SecretRead { is_named: false, ..read });
        } else if program != "printenv" && (has_operand || !matches!(program, "env" | "set")) {
            return None;
        }
        let mut variables =
            environment::variables().map(|(name, value)| [name, value].map(|text| text.to_string_lossy().into_owned()));
        let is_shown = |name: &str| !has_operand || words.iter().any(|word| word.text == name);
        let [name, _] = variables.find(|[name, value]| is_shown(name) && is_secret_variable(name, value))?;
        Some(SecretRead { path: format!("${name}"), is_named: false })
    }

    /// Returns a read of a secret that has been committed, which hiding its file does not stop.
    pub fn find_in_history(&self, reachable: &Reachable, directory: &Path) -> Option<SecretRead> {
        let is_raw = |word: &Word| matches!(word.text.as_str(), "archive" | "cat-file" | "-a" | "--text");
        reachable.commands.iter().filter(|words| words[0].program() == "git").find_map(|words| {
            let shows_content = words
                .iter()
                .any(|word| matches!(word.text.as_str(), "diff" | "show" | "grep" | "archive" | "cat-file" | "-p"));
            let passing = || {
                (shows_content && words.iter().any(is_raw))
                    .then(|| self.among(directory, false, Depth::Unignored, words))?
            };
            words.iter().find_map(|word| self.in_revision(word)).or_else(passing)
        })
    }

    /// Returns the secret file in a word such as `HEAD:.env`, which Git reads from its history.
    fn in_revision(&self, word: &Word) -> Option<SecretRead> {
        let (_, name) = word.text.rsplit_once(':')?;
        let place = self.workspace.root().join(name);
        let is_secret = if place.exists() { self.named(&place).is_some() } else { has_secret_name(Path::new(name)) };
        is_secret.then(|| SecretRead { path: name.to_owned(), is_named: true })
    }

    fn place(&self, base: &Path, name: &str) -> PathBuf {
        let in_home = Path::new(name).strip_prefix("~").ok().zip(self.home).map(|(rest, home)| home.join(rest));
        in_home.unwrap_or_else(|| base.join(name)).components().collect()
    }

    fn named(&self, place: &Path) -> Option<SecretRead> {
        let is_environment = place.starts_with("/proc") && place.ends_with("environ");
        let is_secret = is_environment || self.workspace.is_ours(place) || self.survey.is_secret_file(place);
        (is_secret && !place.is_dir()).then(|| SecretRead { path: self.shown(place), is_named: true })
    }

    /// Looks among what a pattern matches, or in a folder.
    fn among(&self, place: &Path, is_pattern: bool, depth: Depth, words: &[Word]) -> Option<SecretRead> {
        let is_fixed = |part: &Component| !is_pattern || !part.as_os_str().to_string_lossy().contains(WILDCARDS);
        let fixed: PathBuf = place.components().take_while(is_fixed).collect();
        let pattern: PathBuf = place.components().skip_while(is_fixed).collect();
        if !fixed.exists() {
            return None;
        }
        let doubt = Some(SecretRead { path: self.shown(place), is_named: false });
        let Ok(start) = self.workspace.resolve(&fixed.to_string_lossy()) else { return doubt };
        let glob = GlobBuilder::new(&pattern.to_string_lossy()).literal_separator(true).build();
        let Some(glob) = glob.ok().filter(|_| pattern.iter().all(|part| part != "..")) else { return doubt };
        let glob = glob.compile_matcher();
        let includes = includes(words);
        let top = self.workspace.absolute(&start);
        let is_read = |Finding { path, is_ignored }: &&Finding| {
            let Ok(relative) = path.strip_prefix(&top) else { return false };
            let has_dot = |path: &Path| path.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
            // A wildcard does not match the dot at the start of a name.
            let is_matched = |path: &Path| {
                glob.is_match(path) && (!has_dot(path) || has_dot(&pattern) || pattern.to_string_lossy().contains('{'))
            };
            let is_reached = match depth {
                Depth::Nothing => false,
                Depth::Visible => !is_ignored && !has_dot(relative),
                Depth::Unignored => !is_ignored,
                Depth::All => true,
            };
            let is_included =
                includes.is_empty() || includes.iter().any(|glob| glob.is_match(path.file_name().unwrap_or_default()));
            let is_in_folder = !is_pattern || relative.ancestors().skip(1).any(is_matched);
            (is_pattern && is_matched(relative)) || (is_reached && is_included && is_in_folder)
        };
        let findings = self.survey.below(self.workspace, &start, true);
        let mut read = findings.secrets.iter().filter(is_read);
        let finding = read.find(|finding| !compares_with_head(words) || is_modified(&finding.path))?;
        Some(SecretRead { path: self.shown(&finding.path), is_named: false })
    }

    fn shown(&self, place: &Path) -> String {
        place.strip_prefix(self.workspace.root()).unwrap_or(place).display().to_string()
    }
}

/// Returns the patterns for the names of the files that a search is confined to.
fn includes(words: &[Word]) -> Vec<GlobMatcher> {
    let patterns = words.iter().zip(&words[1..]).filter_map(|(before, word)| {
        let attached = word.text.strip_prefix("--include=").or(word.text.strip_prefix("--glob="));
        attached.or(matches!(before.text.as_str(), "--include" | "--glob" | "-g").then_some(&word.text))
    });
    let plain = patterns
        .filter(|pattern| !pattern.starts_with('!'))
        .map(|pattern| pattern.rsplit('/').next().unwrap_or(pattern));
    plain.filter_map(|pattern| Some(Glob::new(pattern).ok()?.compile_matcher())).collect()
}

/// Returns whether this is a `git diff` that can show only files which are modified now.
fn compares_with_head(words: &[Word]) -> bool {
    let operands: Vec<_> = words
        .iter()
        .map(|word| word.text.as_str())
        .take_while(|text| *text != "--")
        .filter(|text| !text.starts_with('-'))
        .collect();
    matches!(operands[..], ["git", "diff"] | ["git", "diff", "HEAD" | "."]) && !has_option(words, "", &["--no-index"])
}

fn is_modified(file: &Path) -> bool {
    let Some(repository) = BlockingRepository::around(file) else { return false };
    let arguments =
        ["status", "--porcelain", "--untracked-files=no", "--ignore-submodules", "--", &file.to_string_lossy()];
    !repository.run_unfiltered(&arguments, b"").is_ok_and(|status| status.is_empty())
}

fn depth(program: &str, subcommand: &str, words: &[Word]) -> Depth {
    let has = |letters, names| has_option(words, letters, names);
    match program {
        // The files come from another command.
        _ if program == "xargs" || words.iter().any(|word| word.text == "{}") => Depth::All,
        "rg" | "ag" if has("u.g", &["--hidden", "--no-ignore", "--unrestricted", "--glob"]) => Depth::All,
        "rg" | "ag" => Depth::Visible,
        "grep" | "egrep" | "fgrep" if has("rRd", &["--recursive", "--dereference-recursive", "--directories"]) => {
            Depth::All
        }
        "ack" | "diff" | "tar" | "zip" => Depth::All,
        "git" if has("", &["--no-index", "--untracked"]) => Depth::All,
        "git" if subcommand == "grep" || has("pu", &["--patch"]) => Depth::Unignored,
        "git" if matches!(subcommand, "diff" | "show") && !has("", &["--stat", "--numstat", "--name-", "--quiet"]) => {
            Depth::Unignored
        }
        _ => Depth::Nothing,
    }
}

/// Returns whether an option has one of the `letters`, or starts like one of the long `names`.
fn has_option(words: &[Word], letters: &str, names: &[&str]) -> bool {
    words.iter().filter(|word| word.is_option()).any(|word| {
        if word.text.starts_with("--") {
            names.iter().any(|name| word.text.starts_with(name))
        } else {
            word.text.contains(|letter| letters.contains(letter))
        }
    })
}
