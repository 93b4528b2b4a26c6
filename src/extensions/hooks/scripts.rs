//! The project's scripts that its hooks may run. They are a part of what is trusted, since a pull or the model could
//! otherwise change what runs unasked without touching the settings.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{Hook, PROJECT_VARIABLE};
use crate::protocol::quoted;

const HOOKS_FOLDER: &str = ".claude/hooks";
const ENDINGS: [&str; 12] = ["sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "php"];
/// These hold what a script's tools make, which changes by itself.
const GENERATED_FOLDERS: [&str; 4] = ["node_modules", "__pycache__", ".venv", "venv"];
const MAX_ENTRIES: usize = 2000;
/// A larger file is a program, of which only the start and the size are looked at.
const MAX_HASHED_BYTES: u64 = 4 << 20;
/// A review shows a script whole or not at all, since its harmless start would say nothing of the rest.
const MAX_SHOWN_BYTES: usize = 2000;
const MAX_SHOWN_LINES: usize = 40;
const MAX_SHOWN_SCRIPTS: usize = 5;

/// The scripts, by their paths from the project's folder.
#[derive(Clone, Default)]
pub struct Scripts(BTreeMap<PathBuf, Script>);

#[derive(Clone)]
struct Script {
    hash: blake3::Hash,
    /// The very bytes that were hashed, if they are fit to be shown in a review.
    text: Option<String>,
}

impl Scripts {
    /// Finds the scripts that the hooks name, and those in `.claude/hooks`, which those may load. Logs and other data
    /// are left out, as hooks write them.
    pub fn of(hooks: &[Hook], folder: &Path) -> Self {
        let mut walk = ignore::WalkBuilder::new(folder.join(HOOKS_FOLDER));
        walk.standard_filters(false).sort_by_file_name(Ord::cmp);
        walk.filter_entry(|entry| GENERATED_FOLDERS.iter().all(|name| entry.file_name() != *name));
        let in_folder = walk.build().take(MAX_ENTRIES).flatten().map(ignore::DirEntry::into_path);
        let named = hooks.iter().flat_map(relative_words).take(MAX_ENTRIES).map(|word| folder.join(word));
        let entry = |path: PathBuf| Some((path.strip_prefix(folder).ok()?.to_owned(), read_script(&path, folder)?));
        Self(named.chain(in_folder).filter_map(entry).collect())
    }

    /// Returns the lines that name each script, and show the short ones. A bar sets their text off from ours.
    pub fn review(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let mut shown = 0;
        for (path, script) in &self.0 {
            match &script.text {
                Some(text) if shown < MAX_SHOWN_SCRIPTS => {
                    shown += 1;
                    lines.push(name_of(path));
                    lines.extend(text.lines().map(|line| format!("│ {line}")));
                }
                _ => lines.push(format!("{} (not shown here; read it first)", name_of(path))),
            }
        }
        lines
    }

    pub fn add_to(&self, hasher: &mut blake3::Hasher) {
        for (path, script) in &self.0 {
            hasher.update(path.as_os_str().as_encoded_bytes());
            hasher.update(script.hash.as_bytes());
        }
    }

    /// Returns one of these scripts that `others` lacks.
    pub fn first_missing_from(&self, others: &Self) -> Option<String> {
        self.0.keys().find(|path| !others.0.contains_key(*path)).map(|path| name_of(path))
    }

    /// Returns one of these scripts that `hook` names by a relative path, and that `folder` lacks.
    pub fn first_unreachable(&self, hook: &Hook, folder: &Path) -> Option<String> {
        let words = shlex::split(&hook.command).unwrap_or_default();
        let mut paths =
            words.iter().chain(hook.args.iter().flatten()).map(|word| Path::new(word.trim_start_matches("./")));
        paths.find(|path| self.0.contains_key(*path) && !folder.join(path).exists()).map(name_of)
    }

    /// Returns one of these scripts that `known` lacks, or has with another text.
    pub fn first_unlike(&self, known: &Self) -> Option<String> {
        let is_known = |path: &Path, script: &Script| known.0.get(path).is_some_and(|known| known.hash == script.hash);
        self.0.iter().find(|(path, script)| !is_known(path, script)).map(|(path, _)| name_of(path))
    }
}

fn name_of(path: &Path) -> String {
    let name = path.to_string_lossy();
    if name.contains(char::is_control) { quoted(&name) } else { name.into_owned() }
}

/// Returns the words of a hook's command that could be paths in the project.
fn relative_words(hook: &Hook) -> Vec<String> {
    // The shell's own words keep a quoted space, and the rough ones find a path inside `bash -c '…'` or `$(…)`.
    let exact = shlex::split(&hook.command).unwrap_or_default();
    let unquoted = hook.command.replace(['"', '\''], "");
    let rough = unquoted.split(|letter: char| letter.is_whitespace() || ";|&()<>=`".contains(letter));
    let words = exact.iter().chain(hook.args.iter().flatten()).map(String::as_str).chain(rough);
    let relative = |word: &str| {
        // The variable may have braces or a default, and `$(git rev-parse --show-toplevel)/x` leaves a slash in front.
        let after_variable = word.split_once(PROJECT_VARIABLE).and_then(|(_, rest)| Some(&rest[rest.find('/')?..]));
        after_variable.unwrap_or(word).trim_start_matches("./").trim_start_matches('/').to_owned()
    };
    words.map(relative).filter(|word| !word.is_empty()).collect()
}

fn read_script(path: &Path, folder: &Path) -> Option<Script> {
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
    let has_ending = path.extension().is_some_and(|ending| ENDINGS.iter().any(|known| ending == *known));
    let is_executable = metadata.permissions().mode() & 0o111 != 0;
    if !has_ending && !is_executable {
        return None;
    }
    let mut hasher = blake3::Hasher::new();
    // A guard that can no longer be started would block nothing.
    hasher.update(&[u8::from(is_executable)]);
    hasher.update(&metadata.len().to_le_bytes());
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(MAX_HASHED_BYTES).read_to_end(&mut bytes).ok()?;
    hasher.update(&bytes);
    // A link could otherwise put one of the user's private files on a shared screen, or into a log.
    let text = short_text(bytes).filter(|_| is_inside(path, folder));
    Some(Script { hash: hasher.finalize(), text })
}

/// Returns the bytes as text, if it is short and has no control character that could hide a part of it.
fn short_text(bytes: Vec<u8>) -> Option<String> {
    if bytes.len() > MAX_SHOWN_BYTES {
        return None;
    }
    let text = String::from_utf8(bytes).ok()?;
    let is_plain = !text.contains(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\t'));
    (is_plain && text.lines().count() <= MAX_SHOWN_LINES).then_some(text)
}

fn is_inside(path: &Path, folder: &Path) -> bool {
    matches!((path.canonicalize(), folder.canonicalize()), (Ok(path), Ok(folder)) if path.starts_with(&folder))
}
