//! Finds a secret file that a command line would show, by naming it or by going through its folder.

use std::path::{Component, Path, PathBuf};

use globset::{Glob, GlobBuilder};

use super::{Reachable, Word};
use crate::workspace::Workspace;
use crate::workspace::secrets::{Finding, Survey, has_secret_name};

/// These show nothing of what a file holds.
#[rustfmt::skip]
const NON_READERS: [&str; 17] = [
    "ls", "echo", "printf", "pwd", "cd", "which", "stat", "wc", "true", "test", "[", "find", "tree", "du", "mkdir", "touch", "rm",
];
const GIT_NON_READERS: [&str; 6] = ["status", "add", "rm", "ls-files", "check-ignore", "rev-parse"];
/// Their first operand is a pattern.
const SEARCHERS: [&str; 6] = ["grep", "egrep", "fgrep", "rg", "ag", "ack"];
const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// What a program reads of a folder.
#[derive(Clone, Copy, PartialEq)]
enum Depth {
    Nothing,
    /// It leaves out hidden and ignored files, as ripgrep does.
    Visible,
    Unignored,
    All,
}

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
            // Git reads `HEAD:.env` from its history.
            let in_history =
                word.text.rsplit(':').next().filter(|name| program == "git" && has_secret_name(Path::new(name)));
            if let Some(name) = in_history {
                return Some(SecretRead { path: name.to_owned(), is_named: true });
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
        let includes = words.iter().filter_map(|word| Glob::new(word.text.strip_prefix("--include=")?).ok());
        let includes: Vec<_> = includes.map(|glob| glob.compile_matcher()).collect();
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
        findings
            .secrets
            .iter()
            .find(is_read)
            .map(|finding| SecretRead { path: self.shown(&finding.path), is_named: false })
    }

    fn shown(&self, place: &Path) -> String {
        place.strip_prefix(self.workspace.root()).unwrap_or(place).display().to_string()
    }
}

fn depth(program: &str, subcommand: &str, words: &[Word]) -> Depth {
    let has = |letters, names| has_option(words, letters, names);
    match program {
        // Their files come from another command.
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
    words.iter().filter(|word| word.is_option()).any(|word| match word.text.starts_with("--") {
        true => names.iter().any(|name| word.text.starts_with(name)),
        false => word.text.contains(|letter| letters.contains(letter)),
    })
}
