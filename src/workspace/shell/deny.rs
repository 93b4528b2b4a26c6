//! Matches a deny rule against one command. The rule's subcommands have to lead, and the rest may stand anywhere.

use super::Word;

/// Each row has a program and the spellings of one of its options.
#[rustfmt::skip]
const SYNONYMS: [(&str, &[&str]); 12] = [
    ("git", &["-f", "--force"]), ("git", &["-d", "--delete"]),
    ("rm", &["-f", "--force"]), ("rm", &["-r", "-R", "--recursive"]),
    ("cp", &["-f", "--force"]), ("cp", &["-r", "-R", "--recursive"]), ("mv", &["-f", "--force"]),
    ("chmod", &["-R", "--recursive"]), ("chown", &["-R", "--recursive"]), ("sed", &["-i", "--in-place"]),
    ("npm", &["-g", "--global"]), ("kubectl", &["-n", "--namespace"]),
];
/// The programs whose options are words with one dash, and do not run together.
const SINGLE_DASH_PROGRAMS: [&str; 6] = ["find", "go", "java", "terraform", "tofu", "ffmpeg"];

/// How surely a command matches a deny rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Likelihood {
    No,
    Possible,
    Certain,
}

pub(super) fn likelihood(rule: &[String], words: &[Word]) -> Likelihood {
    let leading = 1 + rule[1..].iter().take_while(|word| !word.starts_with('-')).count();
    let (start, rest) = rule.split_at(leading);
    let of_start = if runs_as(start, words) {
        Likelihood::Certain
    } else if may_start_with(start, words) {
        Likelihood::Possible
    } else {
        return Likelihood::No;
    };
    let program = rule[0].rsplit('/').next().unwrap_or_default();
    let parts = rest.iter().flat_map(|wanted| parts(program, wanted));
    parts.map(|wanted| presence(program, &wanted, &words[1..])).fold(of_start, Ord::min)
}

/// Splits `-rf` into `-r` and `-f`, and `--name=value` into its name and its value.
fn parts(program: &str, word: &str) -> Vec<String> {
    let letters =
        word.strip_prefix('-').filter(|letters| letters.len() > 1 && !SINGLE_DASH_PROGRAMS.contains(&program));
    match (letters, word.split_once('=')) {
        (Some(letters), _) if letters.chars().all(|letter| letter.is_ascii_alphabetic()) => {
            letters.chars().map(|letter| format!("-{letter}")).collect()
        }
        (_, Some((name, value))) if word.starts_with('-') => vec![name.to_owned(), value.to_owned()],
        _ => vec![word.to_owned()],
    }
}

fn presence(program: &str, wanted: &str, words: &[Word]) -> Likelihood {
    let is_option = wanted.starts_with('-') && wanted != "--";
    let synonyms = SYNONYMS.iter().find(|(own, spellings)| *own == program && spellings.contains(&wanted));
    let is_wanted =
        |part: &String| part == wanted || synonyms.is_some_and(|(_, spellings)| spellings.contains(&&**part));
    let of_word = |word: &Word| {
        let parts = parts(program, &word.text);
        // A refspec with a plus is a forced push.
        let forces = program == "git" && is_wanted(&"--force".to_owned()) && word.text.starts_with('+');
        if parts.iter().any(is_wanted) {
            Likelihood::Certain
        } else if forces
            || (may_become(word, wanted) && !(is_option && word.text.contains(['.', '/'])))
            || (is_option && parts.iter().any(|part| is_akin(part, wanted)))
        {
            Likelihood::Possible
        } else {
            Likelihood::No
        }
    };
    // After `--`, what looks like an option is a name.
    let candidates = words.iter().take_while(|word| !is_option || word.text != "--");
    candidates.map(of_word).max().unwrap_or(Likelihood::No)
}

/// Returns whether one option may be the other cut short, a variant of it, its letter, or it with a value attached.
fn is_akin(given: &str, wanted: &str) -> bool {
    match [given, wanted].map(|option| option.strip_prefix("--")) {
        _ if !given.starts_with('-') || given.len() < 2 => false,
        [Some(given), Some(wanted)] => !given.is_empty() && (wanted.starts_with(given) || given.starts_with(wanted)),
        [Some(long), None] => wanted.len() == 2 && long.starts_with(&wanted[1..]),
        [None, Some(long)] => given.len() == 2 && long.starts_with(&given[1..]),
        [None, None] => wanted.len() == 2 && given.starts_with(wanted),
    }
}

fn is_program(name: &str, word: &Word) -> bool {
    word.program() == name.rsplit('/').next().unwrap_or_default()
}

fn runs_as(rule: &[String], words: &[Word]) -> bool {
    is_program(&rule[0], &words[0])
        && words.len() >= rule.len()
        && rule.iter().zip(words).skip(1).all(|(wanted, word)| word.text == *wanted)
}

/// Returns whether a command could begin with a rule's words. An expansion can become anything, and options may come
/// before a subcommand.
fn may_start_with(rule: &[String], words: &[Word]) -> bool {
    let is_unknown = |word: &Word| !word.literal && word.program().contains(['$', '`', '*', '?', '[', '{', '…', '(']);
    if is_unknown(&words[0]) || (!words[0].literal && words[0].text.contains(['{', '(', '`'])) {
        return true;
    }
    let mut wanted = rule[1..].iter().peekable();
    for (before, word) in words.iter().zip(&words[1..]) {
        let may_be_value = before.is_option() && !before.text.starts_with("--no-") && !before.text.contains('=');
        if wanted.peek().is_some_and(|wanted| may_become(word, wanted)) {
            return is_program(&rule[0], &words[0]);
        } else if wanted.next_if(|wanted| **wanted == word.text).is_none() && !word.is_option() && !may_be_value {
            break;
        }
    }
    is_program(&rule[0], &words[0]) && wanted.peek().is_none()
}

/// Returns whether the shell could expand a word to `wanted`. A pattern keeps its two ends, and any other expansion can
/// be several words.
fn may_become(word: &Word, wanted: &str) -> bool {
    let wild = ['*', '?', '[', ']'];
    let ends = word.text.split(wild).next().zip(word.text.rsplit(wild).next());
    !word.literal
        && (word.text.contains(['$', '`', '{', '…'])
            || ends.is_none_or(|(start, end)| wanted.starts_with(start) && wanted.ends_with(end)))
}
