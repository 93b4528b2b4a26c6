//! The sysadmin profile's guard: commands so destructive that they are not even asked about.

use std::path::{Component, Path, PathBuf};

use super::{Reachable, Word};

#[rustfmt::skip]
const SYSTEM_FOLDERS: [&str; 19] = [
    "etc", "usr", "var", "boot", "home", "root", "dev", "opt", "srv", "bin", "sbin", "lib", "lib64", "sys", "proc", "mnt", "media", "Users", "usr/home",
];
const HOMES: [&str; 3] = ["/home", "/Users", "/usr/home"];
const NOT_DEVICES: [&str; 8] = ["null", "stdout", "stderr", "tty", "fd", "shm", "tcp", "udp"];
/// Stands for a home folder whose path is not known.
const SOME_HOME: &str = "/home/~";

/// The folders against which the guard resolves and judges a command's paths.
pub struct Places<'a> {
    pub workspace: &'a Path,
    /// Where the command starts.
    pub directory: &'a Path,
    pub home: Option<&'a Path>,
}

/// Returns why the line must not run, if it must not. Nothing is looked up on disk.
pub fn objection(reachable: &Reachable, places: &Places) -> Option<String> {
    if reachable.too_deep {
        return Some("it nests shells too deeply to be checked".into());
    } else if reachable.is_fork_bomb {
        return Some("it is a fork bomb".into());
    }
    // Unless all is joined by `&&`, a `cd` may fail or end with its subshell, and every folder on the way counts.
    let mut directories = vec![places.directory.to_owned()];
    let mut visited = directories.clone();
    for words in &reachable.commands {
        let paths =
            |text: &str| directories.iter().map(|directory| places.resolve(text, directory)).collect::<Vec<_>>();
        let is_device = |text: &str| paths(text).iter().any(|path| is_device(path));
        let is_broad = |word: &&Word| paths(&word.text).iter().any(|path| places.is_broad(path));
        let program = words[0].program();
        let arguments = &words[1..];
        let mut operands = arguments.iter().filter(|word| !word.is_option());
        let has = |wanted: &dyn Fn(&str) -> bool| arguments.iter().any(|word| wanted(&word.text));
        let destroys_storage = match program {
            "blkdiscard" | "lvremove" | "vgremove" | "pvremove" | "mke2fs" => true,
            "wipefs" => {
                has(&|text| text == "--all" || (text.starts_with('-') && !text.starts_with("--") && text.contains('a')))
            }
            "zpool" => has(&|text| text == "destroy"),
            "lvm" => has(&|text| text.ends_with("remove")),
            "dd" => has(&|text| text.strip_prefix("of=").is_some_and(is_device)),
            "shred" | "tee" => has(&is_device),
            _ => program.starts_with("mkfs"),
        };
        let here = Word { text: ".".into(), literal: true };
        let broad_target = match program {
            "rm" => operands.find(is_broad),
            // The first operand is the mode or the owner, unless an option gives that.
            "chmod" | "chown" | "chgrp" if operands.clone().count() > 1 && !has(&|text| text.starts_with("--ref")) => {
                operands.skip(1).find(is_broad)
            }
            "chmod" | "chown" | "chgrp" => operands.find(is_broad),
            "find" if has(&|text| text == "-delete" || text == "rm" || text.ends_with("/rm")) => {
                let rest = arguments.iter().skip_while(|word| matches!(word.text.as_str(), "-H" | "-L" | "-P"));
                let starts: Vec<_> =
                    rest.take_while(|word| !word.is_option() && !matches!(word.text.as_str(), "(" | "!")).collect();
                if starts.is_empty() { Some(&here).filter(is_broad) } else { starts.into_iter().find(is_broad) }
            }
            _ => None,
        };
        if destroys_storage {
            return Some(format!("{program} would destroy a device or volume"));
        } else if let Some(target) = broad_target {
            return Some(format!("{program} on {} would reach a whole system, home or workspace folder", target.text));
        } else if matches!(program, "cd" | "pushd") && visited.len() < 64 {
            let next = paths(arguments.iter().find(|word| !word.is_option()).map_or("~", |word| &word.text));
            visited.extend(next.clone());
            directories.retain(|_| !reachable.is_one_chain);
            directories.extend(next);
        }
    }
    let mut targets = reachable.writes.iter();
    let device =
        targets.find(|target| visited.iter().any(|directory| is_device(&places.resolve(&target.text, directory))))?;
    Some(format!("it writes onto the device {}", device.text))
}

fn is_device(path: &Path) -> bool {
    let name = path.strip_prefix("/dev").ok().and_then(|rest| rest.iter().next());
    name.is_some_and(|name| !NOT_DEVICES.iter().any(|harmless| name == *harmless))
}

impl Places<'_> {
    fn resolve(&self, text: &str, directory: &Path) -> PathBuf {
        let (first, rest) = text.split_once('/').unwrap_or((text, ""));
        let variable = first
            .strip_prefix('$')
            .map(|name| name.trim_start_matches('{').split(['}', ':']).next().unwrap_or_default());
        let start = match (first, variable) {
            ("~", _) | (_, Some("HOME")) => self.home.unwrap_or(Path::new(SOME_HOME)).to_owned(),
            ("~+" | "$(pwd)" | "`pwd`", _) | (_, Some("PWD")) => directory.to_owned(),
            _ if first.starts_with('~') => SOME_HOME.into(),
            ("", _) if !text.is_empty() => "/".into(),
            _ => directory.join(first),
        };
        let mut path = PathBuf::new();
        for component in start.join(rest.trim_start_matches('/')).components() {
            match component {
                Component::ParentDir => _ = path.pop(),
                other => path.push(other),
            }
        }
        path
    }

    fn is_broad(&self, path: &Path) -> bool {
        let is_wildcard =
            |path: &&Path| path.file_name().is_some_and(|name| name == "*" || name == "**" || name == ".*");
        let path = path.ancestors().find(|path| !is_wildcard(path)).unwrap_or(path);
        let is_system = |path: &Path| SYSTEM_FOLDERS.iter().any(|name| path == Path::new("/").join(name));
        // `/{etc,usr}` stands for each of its folders.
        let alternatives = path.to_str().and_then(|text| text.strip_prefix("/{")?.strip_suffix('}'));
        self.workspace.starts_with(path)
            || self.home == Some(path)
            || is_system(path)
            || path.parent().is_some_and(|parent| HOMES.iter().any(|homes| parent == Path::new(homes)))
            || alternatives.is_some_and(|names| names.split(',').any(|name| is_system(&Path::new("/").join(name))))
    }
}
