//! The places that a command line plainly deletes or overwrites.

use std::path::{Path, PathBuf};

use globset::Glob;

use super::{Reachable, Word};

const DESTROYERS: [&str; 4] = ["rm", "unlink", "shred", "truncate"];

/// Returns the absolute paths that a line deletes or overwrites, which need not exist. A pattern counts for what it
/// matches in one folder.
pub fn removals(reachable: &Reachable, directory: &Path) -> Vec<PathBuf> {
    let mut names: Vec<&str> = reachable.writes.iter().map(|word| word.text.as_str()).collect();
    for words in &reachable.commands {
        let mut operands = words[1..].iter().filter(|word| !word.is_option()).map(|word| word.text.as_str());
        let has = |is_wanted: fn(&Word) -> bool| words.iter().any(is_wanted);
        match words[0].program() {
            program if DESTROYERS.contains(&program) => names.extend(operands),
            "find" if has(|word| word.text == "-delete") && !has(|word| word.text.ends_with("name")) => {
                names.extend(operands.next())
            }
            "git"
                if operands.next() == Some("clean")
                    && has(|word| word.is_option() && word.text.contains(['x', 'X'])) =>
            {
                names.push(".")
            }
            _ => {}
        }
    }
    places(&names, reachable, directory)
}

/// Returns the absolute paths to which a line redirects output.
pub fn redirections(reachable: &Reachable, directory: &Path) -> Vec<PathBuf> {
    let names: Vec<_> = reachable.writes.iter().map(|word| word.text.as_str()).collect();
    places(&names, reachable, directory)
}

/// Returns what the names stand for, in the directory and in each that the line changes to.
fn places(names: &[&str], reachable: &Reachable, directory: &Path) -> Vec<PathBuf> {
    let moves = reachable.commands.iter().filter(|words| words[0].program() == "cd").filter_map(|words| words.get(1));
    let bases: Vec<_> = moves.map(|target| directory.join(&target.text)).chain([directory.to_owned()]).collect();
    bases.iter().flat_map(|base| names.iter().flat_map(|name| expanded(base.join(name)))).collect()
}

fn expanded(path: PathBuf) -> Vec<PathBuf> {
    let pattern = path.file_name().and_then(|name| name.to_str()).filter(|name| name.contains(['*', '?', '[', '{']));
    let Some((glob, folder)) = pattern.and_then(|pattern| Glob::new(pattern).ok()).zip(path.parent()) else {
        return vec![path];
    };
    let glob = glob.compile_matcher();
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| glob.is_match(entry.file_name())).map(|entry| entry.path()).collect()
}
