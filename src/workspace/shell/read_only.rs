//! The command lines that are known only to read, and so may run while a plan is being made.

use std::path::Path;
use std::time::Duration;

use super::nesting::inner;
use super::rules::GIT_QUERIES;
use super::{Rules, Script, Word};
use crate::config::CommandRule;
use crate::workspace::git::blocking::{BlockingRepository, records};
use crate::workspace::{Workspace, WorkspacePath};

/// No argument makes one of these write a file or run a program.
const READERS: [&str; 12] = ["ls", "cat", "head", "tail", "wc", "grep", "pwd", "echo", "cut", "nl", "stat", "cd"];
/// These have such options, which a rule does not cover.
const GUARDED_READERS: [&str; 3] = ["rg", "find", "sort"];
/// These read only commits. The other queries look at the work tree, which can start a hook or a submodule's filters.
const HISTORY_QUERIES: [&str; 3] = ["log", "show", "rev-parse"];
/// The settings that a repository usually has, with `*` for any name. None makes a query of the history run a program.
#[rustfmt::skip]
const INERT_SETTINGS: [&str; 14] = [
    "core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates", "core.ignorecase",
    "core.precomposeunicode", "core.symlinks", "core.autocrlf", "core.hookspath", "user.*", "branch.*", "pull.*",
    "remote.*.url", "remote.*.fetch",
];
const CONFIG_TIMEOUT: Duration = Duration::from_secs(5);

pub fn only_reads(line: &str) -> bool {
    let programs = READERS.iter().chain(&GUARDED_READERS).map(|program| vec![program.to_string()]);
    let queries = GIT_QUERIES.iter().map(|query| vec!["git".to_owned(), query.to_string()]);
    let rules = Rules { allow: programs.chain(queries).filter_map(CommandRule::of).collect(), deny: Vec::new() };
    // A pattern could match a file that is named like an option.
    let has_known_words =
        |words: &Vec<Word>| READERS.contains(&words[0].text.as_str()) || words.iter().all(|word| word.literal);
    rules.covers(line) && Script::parse(line).commands.iter().all(has_known_words)
}

/// Returns whether a line that only reads surely reads nothing outside the workspace. In another folder than its root,
/// Git might find a repository that came with the project, and run the programs that it names.
pub fn stays_inside(line: &str, workspace: &Workspace, directory: &Path) -> bool {
    let script = Script::parse(line);
    let is_inside = |word: &Word| {
        let hides_path = word.is_option() && (word.text.contains('/') || word.text.contains(".."));
        let value = word.text.split_once('=').map_or(word.text.as_str(), |(_, value)| value);
        word.literal && !hides_path && [&word.text, value].iter().all(|path| workspace.resolve(path).is_ok())
    };
    let stays = |words: &Vec<Word>| {
        words[0].text != "cd" && inner(words).is_empty() && !follows_links(words) && words[1..].iter().all(is_inside)
    };
    let git_commands: Vec<_> = script.commands.iter().filter(|words| words[0].text == "git").collect();
    directory == workspace.root()
        && script.commands.iter().all(stays)
        && script.reads.iter().all(is_inside)
        && git_commands.iter().all(|words| reads_only_history(words))
        && (git_commands.is_empty() || is_plain_repository(workspace))
}

fn reads_only_history(git: &[Word]) -> bool {
    let enters_submodules = git.iter().any(|word| word.text.starts_with("--sub"));
    git.get(1).is_some_and(|query| HISTORY_QUERIES.contains(&query.text.as_str())) && !enters_submodules
}

/// Returns whether the workspace is the whole of a repository, whose own settings name no program. Below the top, the
/// history would show files outside the workspace.
fn is_plain_repository(workspace: &Workspace) -> bool {
    let repository = BlockingRepository::at(workspace, &WorkspacePath::default(), CONFIG_TIMEOUT);
    let Some(repository) = repository.filter(|repository| repository.tree == workspace.root()) else { return false };
    let Ok(listing) = repository.run(&["config", "--null", "--name-only", "--show-scope", "--list"], b"") else {
        return false;
    };
    let fields: Vec<_> = records(&listing).map(String::from_utf8_lossy).collect();
    let is_set_in_repository = |scope: &str| matches!(scope, "local" | "worktree");
    fields.as_chunks().0.iter().all(|[scope, name]| !is_set_in_repository(scope) || is_inert(name))
}

fn is_inert(name: &str) -> bool {
    INERT_SETTINGS.iter().any(|setting| match setting.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => name == *setting,
    })
}

/// Returns whether a command may come to files that its words do not name: through a link, or from a list.
fn follows_links(words: &[Word]) -> bool {
    let letter = match words[0].text.as_str() {
        "grep" => Some('R'),
        "rg" | "find" | "ls" => Some('L'),
        _ => None,
    };
    words.iter().filter(|word| word.is_option()).any(|Word { text, .. }| {
        let name = text.trim_start_matches('-');
        let is_long_form = ["fol", "der", "files0"].iter().any(|start| name.starts_with(start));
        (is_long_form && words[0].text != "git")
            || letter.is_some_and(|letter| !text.starts_with("--") && name.contains(letter))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn git(folder: &Path, arguments: &[&str]) {
        assert!(crate::workspace::git::blocking_command(folder).args(arguments).status().unwrap().success());
    }

    #[test]
    fn git_runs_unasked_only_where_it_can_start_no_program_and_show_nothing_outside() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let stays = |line, root: &Path| stays_inside(line, &Workspace::new(root.to_owned(), None, None), root);
        assert!(!stays("git log", &root));
        git(&root, &["init", "-q"]);
        git(&root, &["remote", "add", "origin", "elsewhere"]);
        assert!(stays("git log -p | head", &root));
        for line in ["git status", "git diff", "git log --submodule=diff"] {
            assert!(!stays(line, &root), "{line}");
        }
        std::fs::create_dir(root.join("below")).unwrap();
        assert!(!stays("git show HEAD:above.txt", &root.join("below")));
        git(&root, &["config", "diff.any.textconv", "program"]);
        assert!(!stays("git log -p", &root));
    }

    #[test]
    fn a_line_reads_only_if_every_part_of_it_does() {
        for line in ["git log --oneline -5", "git diff HEAD~1 | head", "wc -l src/*.py", "find . -name '*.rs'"] {
            assert!(only_reads(line), "{line}");
        }
        #[rustfmt::skip]
        let others = [
            "git commit -m a", "git log --output=a", "git log *", "git -c core.pager=a log", "ls > a", "ls; touch a",
            "cat $(touch a)", "find . -delete", "find . -exec rm {} +", "sort -o a b", "rg --pre a b", "./ls", "pytest",
            "A=b ls",
        ];
        for line in others {
            assert!(!only_reads(line), "{line}");
        }
    }

    #[test]
    fn a_line_that_may_read_elsewhere_does_not_stay_inside() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        git(&root, &["init", "-q"]);
        std::os::unix::fs::symlink("/", root.join("link")).unwrap();
        let workspace = Workspace::new(root.clone(), None, None);
        for line in ["git log --oneline main..HEAD", "git log --follow a", "grep -rn total . | head -5", "ls -R"] {
            assert!(stays_inside(line, &workspace, &root), "{line}");
        }
        #[rustfmt::skip]
        let others = [
            "cat /etc/hosts", "cat ../a", "cat link/etc/hosts", "cat ~/a", "cat *", "grep -R a .", "grep -f/etc/hosts a",
            "grep --file=link a", "cd sub && git log", "cat < /etc/hosts", "find -L .", "git diff --no-index a /etc/hosts",
        ];
        for line in others {
            assert!(!stays_inside(line, &workspace, &root), "{line}");
        }
        assert!(!stays_inside("git log", &workspace, &root.join("sub")));
    }
}
