//! The command lines that are known only to read, and so may run while a plan is being made.

use std::path::Path;

use super::nesting::inner;
use super::rules::GIT_QUERIES;
use super::{Rules, Script, Word};
use crate::config::CommandRule;
use crate::workspace::Workspace;

/// No argument makes one of these write a file or run a program.
const READERS: [&str; 12] = ["ls", "cat", "head", "tail", "wc", "grep", "pwd", "echo", "cut", "nl", "stat", "cd"];
/// These have such options, which a rule does not cover.
const GUARDED_READERS: [&str; 3] = ["rg", "find", "sort"];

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
    directory == workspace.root() && script.commands.iter().all(stays) && script.reads.iter().all(is_inside)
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
