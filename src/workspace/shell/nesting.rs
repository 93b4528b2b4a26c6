//! Commands that run other commands: `sudo`, `xargs`, `sh -c`, `find -exec` and their like.

use super::{Script, Word};

#[rustfmt::skip]
const WRAPPERS: [&str; 25] = [
    "sudo", "doas", "pkexec", "env", "command", "builtin", "exec", "nohup", "time", "timeout", "nice", "ionice", "setsid", "stdbuf",
    "xargs", "busybox", "chrt", "taskset", "strace", "unbuffer", "coproc", "chroot", "flock", "systemd-run", "parallel",
];
/// The wrappers whose first operand is a file or folder, and the command comes after it.
const WRAPPERS_WITH_A_PATH: [&str; 2] = ["chroot", "flock"];
const SHELLS: [&str; 7] = ["sh", "bash", "dash", "zsh", "ksh", "ash", "fish"];
/// The deepest nesting of scripts within scripts that is followed.
pub const MAX_NESTING_DEPTH: usize = 4;
/// The most words in all readings of a line together.
const MAX_WORDS: usize = 200_000;
const MAX_READINGS: usize = 16;

/// A command or script that another command runs. `at` is the index of its first word among those of the outer command.
pub enum Inner {
    Command {
        at: usize,
        words: Vec<Word>,
    },
    Script {
        at: usize,
        text: Word,
    },
    /// Commands that cannot be told from these words, as those that a shell reads from its input.
    Input,
}

impl Word {
    /// Returns the name of the program that the word names, without its folder.
    pub fn program(&self) -> &str {
        self.text.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_option(&self) -> bool {
        self.text.starts_with('-')
    }
}

/// Returns what a command runs in its turn. Where it is not clear which word starts the inner command, each that could
/// is given.
pub fn inner(words: &[Word]) -> Vec<Inner> {
    let program = words[0].program();
    let script = |at: usize, parts: &[Word]| {
        let text = parts.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ");
        Inner::Script { at, text: Word { text, literal: parts.iter().all(|word| word.literal) } }
    };
    let operand_after = |start: usize| (start..words.len()).find(|at| !words[*at].text.starts_with(['-', '+']));
    let has_c = |word: &Word| {
        word.text == "--command" || (word.is_option() && !word.text.starts_with("--") && word.text.contains('c'))
    };
    let takes_script = SHELLS.contains(&program) || matches!(program, "su" | "runuser" | "script" | "flock");
    if let Some(flag) = words.iter().position(has_c).filter(|_| takes_script) {
        // `-o` takes the name of an option.
        let at = (flag + 1..words.len())
            .find(|at| operand_after(*at) == Some(*at) && !words[at - 1].text.ends_with(['o', 'O']));
        return at.or(operand_after(flag + 1)).map(|at| script(at, &words[at..=at])).into_iter().collect();
    }
    let readings = match program {
        "find" => actions(words).count(),
        _ if program == "watch" || WRAPPERS.contains(&program) => starts(words).count(),
        _ => 0,
    };
    if readings > MAX_READINGS {
        return vec![Inner::Input];
    }
    match program {
        "eval" => vec![script(1, &words[1..])],
        "trap" | "alias" => operand_after(1).map(|at| script(at, &words[at..=at])).into_iter().collect(),
        "watch" => starts(words).map(|at| script(at, &words[at..])).collect(),
        "find" => {
            let action = |at: usize| {
                words[at..].iter().take_while(|word| !matches!(word.text.as_str(), ";" | "+")).cloned().collect()
            };
            actions(words)
                .map(|at| (at, action(at)))
                .filter(|(_, words): &(_, Vec<_>)| !words.is_empty())
                .map(|(at, words)| Inner::Command { at, words })
                .collect()
        }
        _ if SHELLS.contains(&program) || matches!(program, "source" | ".") => {
            let file = operand_after(1).map(|at| &words[at]).filter(|_| words.iter().all(|word| word.text != "-s"));
            let reads_input = file.is_none_or(|file| file.text.starts_with("/dev/") || file.text.starts_with("<("));
            (reads_input && words.iter().all(|word| word.text != "--version"))
                .then_some(Inner::Input)
                .into_iter()
                .collect()
        }
        // These options only say what a name stands for.
        "command" if words.get(1).is_some_and(|word| matches!(word.text.as_str(), "-v" | "-V")) => Vec::new(),
        _ if WRAPPERS.contains(&program) => {
            let command = |at: usize| {
                // What `xargs` reads becomes further arguments, and `env -S` splits its own.
                let more = (program == "xargs").then(|| Word { text: "…".into(), literal: false });
                if program == "env" && words[at - 1].text == "-S" {
                    script(at, &words[at..])
                } else {
                    Inner::Command { at, words: words[at..].iter().cloned().chain(more).collect() }
                }
            };
            starts(words).map(command).collect()
        }
        _ => Vec::new(),
    }
}

fn actions(words: &[Word]) -> impl Iterator<Item = usize> {
    (1..words.len()).filter(|at| matches!(words[at - 1].text.as_str(), "-exec" | "-execdir" | "-ok" | "-okdir"))
}

/// Returns each index at which a wrapper's inner command may start. A word after an option may be that option's value,
/// so the search goes on past it.
fn starts(words: &[Word]) -> impl Iterator<Item = usize> {
    let is_setting = |word: &Word| {
        word.is_option() || word.text.contains('=') || word.text.starts_with(|first: char| first.is_ascii_digit())
    };
    // A word that follows no option cannot be a value. The last of those that are needed is the command.
    let mut operands_left = 1 + usize::from(WRAPPERS_WITH_A_PATH.contains(&words[0].program()));
    (1..words.len()).filter(move |at| !is_setting(&words[*at])).take_while(move |at| {
        if operands_left == 0 {
            return false;
        }
        let before = &words[at - 1];
        let may_be_value = before.is_option() && before.text != "--" && !before.text.contains('=');
        if !may_be_value {
            operands_left -= 1;
        }
        true
    })
}

/// All that a line can be seen to run and write, however deep.
#[derive(Default)]
pub struct Reachable {
    pub commands: Vec<Vec<Word>>,
    pub reads: Vec<Word>,
    pub writes: Vec<Word>,
    /// The line may run more than `commands` shows.
    pub has_blind_spot: bool,
    pub too_deep: bool,
    pub is_fork_bomb: bool,
    pub is_one_chain: bool,
    words: usize,
}

impl Reachable {
    pub fn of(line: &str) -> Self {
        let mut all = Self::default();
        all.add_script(line, 0);
        all.has_blind_spot |= all.too_deep;
        all
    }

    fn add_script(&mut self, line: &str, depth: usize) {
        if depth > MAX_NESTING_DEPTH || self.words > MAX_WORDS {
            self.too_deep = true;
            return;
        }
        let Script { mut commands, reads, writes, mut inputs, is_whole, too_deep, is_fork_bomb, is_one_chain, .. } =
            Script::parse(line);
        self.reads.extend(reads);
        self.writes.extend(writes);
        self.has_blind_spot |= !is_whole;
        self.too_deep |= too_deep;
        self.is_one_chain = is_one_chain && depth == 0;
        self.is_fork_bomb |= is_fork_bomb;
        commands.reverse();
        while let Some(words) = commands.pop() {
            self.words += words.len();
            if self.words > MAX_WORDS {
                self.too_deep = true;
                return;
            }
            for inner in inner(&words) {
                match inner {
                    Inner::Command { words, .. } => commands.push(words),
                    Inner::Script { text, .. } => {
                        self.has_blind_spot |= !text.literal;
                        self.add_script(&text.text, depth + 1);
                    }
                    Inner::Input => {
                        self.has_blind_spot = true;
                        for input in &std::mem::take(&mut inputs) {
                            self.add_script(input, depth + 1);
                        }
                    }
                }
            }
            self.commands.push(words);
        }
    }
}
