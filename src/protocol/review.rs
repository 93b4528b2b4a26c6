//! Reviewing changes after they are made: which are compared, and which part is reverted or staged.

use serde::{Deserialize, Serialize};

use super::quoted;

/// Which changes a review shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DiffScope {
    /// What has changed since the user's last request.
    Turn,
    #[default]
    Session,
    /// How the files differ from the last commit, whoever has changed them.
    Uncommitted,
}

impl DiffScope {
    pub const ALL: [Self; 3] = [Self::Turn, Self::Session, Self::Uncommitted];

    /// Returns the scope as a command's argument names it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Turn => "turn",
            Self::Session => "session",
            Self::Uncommitted => "uncommitted",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|scope| scope.name() == name)
    }
}

/// What is known of some changes besides their diffs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReviewState {
    /// One for each diff, in their order.
    pub files: Vec<FileState>,
    /// The files that a commit would hold now, in the whole repository. It is `None` outside one.
    pub staged: Option<Vec<String>>,
}

/// How one changed file stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileState {
    /// A name for the file's two states and the hunks between them. With it, a command acts only on what was shown.
    pub version: String,
    pub staging: Staging,
    /// The staging of each hunk, if the file is staged in part.
    pub hunks: Vec<Staging>,
    /// Whether the change is to a regular file's content, and has been read.
    pub can_revert: bool,
}

impl FileState {
    pub fn staging_of(&self, hunk: Option<usize>) -> Staging {
        hunk.and_then(|hunk| self.hunks.get(hunk).copied()).unwrap_or(self.staging)
    }
}

/// How much of a change is in Git's index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Staging {
    /// There is nothing to stage: the file is committed, ignored or in no repository.
    #[default]
    NotApplicable,
    Unstaged,
    Partial,
    Staged,
}

/// The changes that `/revert`, `/stage` or `/unstage` is to act on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChangeSelection {
    /// The scope, or `None` for the command's usual one.
    pub scope: Option<DiffScope>,
    /// One file, or `None` for all.
    pub path: Option<String>,
    /// One hunk of the file, by its index.
    pub hunk: Option<usize>,
    /// The file's [`FileState::version`], if the user has been shown it.
    pub version: Option<String>,
}

impl ChangeSelection {
    pub fn parse(argument: &str) -> Result<Self, &'static str> {
        const EXPECTED: &str = "a path, perhaps after --scope turn|session|uncommitted and --hunk NUMBER";
        let mut selection = Self::default();
        let mut rest = argument;
        while rest.starts_with("--") {
            let (option, after) = first_word(rest);
            let (value, after) = first_word(after);
            match option {
                "--scope" => selection.scope = Some(DiffScope::named(value).ok_or(EXPECTED)?),
                "--hunk" => {
                    let index = value.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
                    selection.hunk = Some(index.ok_or(EXPECTED)?);
                }
                "--version" => selection.version = Some(value.to_owned()),
                _ => return Err(EXPECTED),
            }
            rest = after;
        }
        let path = rest.strip_prefix('@').unwrap_or(rest);
        selection.path = (!rest.is_empty()).then(|| serde_json::from_str(path).unwrap_or_else(|_| path.to_owned()));
        let needs_path = selection.hunk.is_some() || selection.version.is_some();
        if needs_path && selection.path.is_none() { Err(EXPECTED) } else { Ok(selection) }
    }

    /// Returns the argument that asks for this selection.
    pub fn argument(&self) -> String {
        let words = [
            self.scope.map(|scope| format!("--scope {}", scope.name())),
            self.hunk.map(|index| format!("--hunk {}", index.saturating_add(1))),
            self.version.as_ref().map(|version| format!("--version {version}")),
            self.path.as_deref().map(quoted),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// Returns the selection in words, as in `hunk 2 of a.py`.
    pub fn label(&self) -> String {
        match (&self.path, self.hunk) {
            (Some(path), Some(index)) => format!("hunk {} of {path}", index + 1),
            (Some(path), None) => path.clone(),
            (None, _) => "all changes".to_owned(),
        }
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_path_comes_through_an_argument() {
        for path in ["a.py", "--hunk 3", " a \n\"b\"", "@a"] {
            let selection = ChangeSelection {
                scope: Some(DiffScope::Turn),
                path: Some(path.to_owned()),
                hunk: Some(0),
                version: Some("ab".to_owned()),
            };
            assert_eq!(ChangeSelection::parse(&selection.argument()), Ok(selection));
        }
        assert_eq!(ChangeSelection::parse("my notes.txt").unwrap().path.unwrap(), "my notes.txt");
        for wrong in ["--hunk 0 a", "--hunk 1", "--scope all", "--all"] {
            assert!(ChangeSelection::parse(wrong).is_err(), "{wrong}");
        }
    }
}
