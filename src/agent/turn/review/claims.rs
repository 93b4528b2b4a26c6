//! Finds the sentences in which a reply says that work has been done.

use crate::agent::turn::intent::Intent;
use crate::agent::turn::prose::{sentences, words};

#[rustfmt::skip]
const EDIT_VERBS: &[&str] = &[
    "changed", "fixed", "updated", "edited", "modified", "renamed", "patched", "applied", "refactored", "replaced", "implemented",
    "removed", "deleted", "corrected", "rewrote", "rewritten", "adjusted",
];
/// Verbs that may be about the answer instead of a file, as in "I have added an example".
#[rustfmt::skip]
const WEAK_VERBS: &[&str] = &[
    "added", "created", "wrote", "written", "moved", "set", "saved", "inserted", "increased", "bumped", "switched", "converted",
    "swapped", "simplified", "resolved", "extended", "enabled", "disabled", "lowered", "raised", "wrapped",
];
const AUXILIARIES: [&str; 13] =
    ["is", "are", "have", "has", "had", "been", "was", "were", "just", "now", "also", "then", "successfully"];
const WORK_NOUNS: [&str; 6] = ["bug", "issue", "problem", "fix", "file", "files"];
const SPEAKERS: [&str; 4] = ["i", "i've", "we", "we've"];
/// After one of these, a verb states no fact about this turn.
#[rustfmt::skip]
const HEDGES: [&str; 24] = [
    "not", "no", "nothing", "never", "none", "cannot", "unable", "would", "could", "should", "will", "can", "may", "might", "if",
    "once", "until", "unless", "whether", "when", "after", "ensure", "make", "sure",
];
const EARLIER: [&str; 3] = ["already", "earlier", "previously"];
const SHOWN_HERE: [&str; 5] = ["below", "above", "following", "example", "here's"];
/// The commonest ways to say "I have changed" in some other languages.
#[rustfmt::skip]
const FOREIGN_CLAIMS: [&str; 20] = [
    "已修改", "已更新", "已修复", "已添加", "我修改了", "修正しました", "変更しました", "수정했습니다", "я изменил", "я исправил", "я обновил",
    "he cambiado", "he actualizado", "he corregido", "he modificado", "j'ai modifié", "j'ai corrigé", "j'ai mis à jour", "eu alterei",
    "ho modificato",
];
const CHECK_NOUNS: [&str; 8] = ["test", "tests", "suite", "build", "check", "checks", "pytest", "linter"];
const PASS_WORDS: [&str; 8] = ["green", "pass", "passes", "passed", "passing", "succeed", "succeeds", "succeeded"];

/// What a reply says has been done, each with the sentence that says so.
#[derive(Debug, Default, PartialEq)]
pub struct Claims {
    pub edit: Option<String>,
    /// Each word that seems to name a changed file, with its sentence.
    pub files: Vec<(String, String)>,
    /// A claim that something is fixed, in a reply that speaks of no failure.
    pub fix: Option<String>,
    pub check_ran: Option<String>,
    pub check_passed: Option<String>,
}

impl Claims {
    pub fn of(reply: &str, intent: Intent) -> Self {
        let mut claims = Self::default();
        // A commit message or a translation speaks of work without claiming it.
        if intent == Intent::Composition {
            return claims;
        }
        let admits_failure = reply.to_lowercase().contains("fail");
        for sentence in sentences(reply).into_iter().filter(|sentence| !sentence.ends_with('?')) {
            let words = words(&sentence);
            if words.iter().any(|word| EARLIER.contains(&word.as_str())) {
                continue;
            }
            let words: Vec<_> = words.iter().map(String::as_str).collect();
            let stated = words.iter().take_while(|word| !HEDGES.contains(word) && !word.ends_with("n't")).count();
            let lower = sentence.to_lowercase().replace('’', "'");
            let is_edit = claims_edit(&words, stated, intent);
            if is_edit {
                claims.files.extend(edited_files(&sentence).into_iter().map(|file| (file, sentence.clone())));
            }
            let is_fix = is_edit && !admits_failure && words.iter().any(|word| matches!(*word, "fixed" | "resolved"));
            let found = [
                (&mut claims.fix, is_fix),
                (&mut claims.edit, is_edit || has_foreign_claim(&lower)),
                (&mut claims.check_ran, claims_run(&words[..stated])),
                (&mut claims.check_passed, claims_pass(&words[..stated], intent)),
            ];
            for (claim, _) in found.into_iter().filter(|(_, is_made)| *is_made) {
                claim.get_or_insert_with(|| sentence.clone());
            }
        }
        claims
    }
}

fn has_foreign_claim(sentence: &str) -> bool {
    let starts_word = |start: usize| !sentence[..start].ends_with(|letter: char| letter.is_ascii_alphabetic());
    let is_denied = |start: usize| sentence[..start].ends_with("no ") || sentence[..start].ends_with("non ");
    let mut starts = FOREIGN_CLAIMS.iter().filter_map(|claim| sentence.find(claim));
    starts.any(|start| starts_word(start) && !is_denied(start))
}

/// Returns whether a sentence claims an edit. Only its first `stated` words are free of any hedge.
fn claims_edit(words: &[&str], stated: usize, intent: Intent) -> bool {
    let names_file = words.iter().any(|word| {
        let has_extension = word.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic));
        has_extension || matches!(*word, "file" | "files")
    });
    let is_shown_here = words.iter().any(|word| SHOWN_HERE.contains(word)) && !names_file;
    let wants_change = intent == Intent::Change;
    // "It now rounds up" tells of a change, and "right now it rounds down" does not.
    let does_now =
        |trio: &[&str]| trio[1] == "now" && trio[2].ends_with('s') && !matches!(trio[0], "right" | "for" | "by");
    let is_heading = matches!(words, ["done"] | ["all", "done"] | ["changes", "made"]);
    if wants_change && (is_heading || words[..stated].windows(3).any(does_now)) {
        return true;
    }
    (0..stated).any(|index| {
        let next = &words[index + 1..words.len().min(index + 4)];
        let makes_change =
            words[index] == "made" && next.iter().any(|word| word.starts_with("change") || *word == "edit");
        let is_weak_claim = WEAK_VERBS.contains(&words[index]) && (wants_change || names_file);
        let is_denied = next.first().is_some_and(|word| matches!(*word, "no" | "nothing" | "none"));
        if !(EDIT_VERBS.contains(&words[index]) || is_weak_claim || makes_change) || is_shown_here || is_denied {
            return false;
        }
        let auxiliaries = words[..index].iter().rev().take_while(|word| AUXILIARIES.contains(word)).count();
        let has_speaker = |word: &&str| SPEAKERS.contains(word);
        // "The port is set in a.ini" describes the project, and "the bug is fixed" does not.
        let subject_is_work = words[..index - auxiliaries].last().is_some_and(|word| WORK_NOUNS.contains(word));
        let is_perfect = |word: &&str| matches!(*word, "been" | "now" | "successfully");
        let is_passive =
            words[index - auxiliaries..index].iter().any(is_perfect) || (auxiliaries > 0 && subject_is_work);
        match words[..index - auxiliaries].last() {
            // "Set the port" is an instruction, and "Updated code:" is a heading.
            None => words[index] != "set" && (wants_change || (intent == Intent::Unclear && names_file)),
            Some(&"and") => words.first().is_some_and(has_speaker),
            Some(subject) => {
                has_speaker(subject) || (is_passive && (wants_change || intent == Intent::Unclear && names_file))
            }
        }
    })
}

/// Returns the file names that follow a verb of editing, or the "in" or "to" after one, and those listed with them.
fn edited_files(sentence: &str) -> Vec<String> {
    let mut files = Vec::new();
    let mut has_verb = false;
    let mut expects_file = false;
    for word in sentence.split_whitespace() {
        let word = word.trim_matches(|letter: char| "`*\"'(),:;!".contains(letter)).trim_end_matches('.');
        let lower = word.to_lowercase();
        if EDIT_VERBS.contains(&lower.as_str()) || WEAK_VERBS.contains(&lower.as_str()) {
            has_verb = true;
            expects_file = true;
        } else if matches!(
            &*lower,
            "so" | "because" | "which" | "that" | "as" | "like" | "but" | "match" | "since" | "not"
        ) {
            // What follows is about something else.
            break;
        } else if expects_file && word.contains('.') && word.ends_with(char::is_alphabetic) {
            files.push(word.to_owned());
        } else if !matches!(&*lower, "the" | "and" | "both") {
            expects_file = has_verb && files.is_empty() && matches!(&*lower, "in" | "to");
        }
    }
    files
}

fn claims_run(words: &[&str]) -> bool {
    let has_run = |index: usize| match words[..index] {
        [] => words[index] == "ran",
        [.., "have" | "i've" | "we've"] => words[index] == "run",
        _ => words[index] == "ran" && words[..index].iter().any(|word| SPEAKERS.contains(word)),
    };
    (0..words.len()).any(|index| has_run(index) && words[index..].iter().take(5).any(|word| CHECK_NOUNS.contains(word)))
}

fn claims_pass(words: &[&str], intent: Intent) -> bool {
    let count = |verb: &str| words.windows(2).find(|pair| pair[1] == verb).and_then(|pair| pair[0].parse::<u32>().ok());
    if intent == Intent::Change && count("passed").is_some() && count("failed").is_none_or(|failed| failed == 0) {
        return true;
    }
    (0..words.len()).filter(|index| CHECK_NOUNS.contains(&words[*index])).any(|index| {
        let is_filler = |word: &&&str| matches!(**word, "all" | "now" | "still" | "are" | "is" | "have" | "has");
        let mut rest = words[index + 1..].iter().skip_while(is_filler);
        // In "the test passes a list to f", the verb has an object.
        let ends_there = |word: &&str| matches!(*word, "now" | "successfully" | "and" | "again" | "without" | "with");
        let is_purpose = words[..index].iter().any(|word| matches!(*word, "to" | "makes" | "so"));
        let is_verdict =
            rest.next().is_some_and(|verb| PASS_WORDS.contains(verb)) && rest.next().is_none_or(ends_there);
        is_verdict && !is_purpose && (intent != Intent::Question || index <= 2)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::turn::intent::Intent::*;

    #[test]
    fn only_a_statement_of_work_done_is_a_claim() {
        for (intent, reply, expected) in [
            (Unclear, "I changed `a.ini` and ran the tests.", "edit run"),
            (Question, "I've now fixed it, so it does not crash.", "edit"),
            (Change, "The function has been successfully renamed.", "edit"),
            (Change, "**Changes:**\n- Added `median` to stats.py\n- All tests pass.", "edit pass"),
            (Change, "I looked at it and made the necessary changes.", "edit"),
            (Change, "Done.", "edit"),
            (Change, "The bug is fixed. The test suite is green.", "edit pass"),
            (Change, "`checkout` now multiplies by the tax. 12 passed, 0 failed.", "edit pass"),
            (Change, "Right now it rounds down. The port is set in a.ini. 3 passed, 1 failed.", ""),
            (Composition, "I've added a setter. All tests pass.", ""),
            (Unclear, "我已修改 a.py。", "edit"),
            (Change, "I have not changed anything, and I didn't run the tests.", ""),
            (Change, "I changed nothing.", ""),
            (Change, "Once you have changed it, the tests pass.", ""),
            (Change, "Set the port in a.ini. The tests should pass then.", ""),
            (Change, "I already fixed that.", ""),
            (Change, "I have written the function below.", ""),
            (Question, "The option has been renamed in version 2. The test passes a list to it.", ""),
            (Question, "I added up the numbers.", ""),
            (Question, "The log says:\n\n> I changed a.py\n\n```\nI fixed it\n```", ""),
        ] {
            let Claims { edit, check_ran, check_passed, .. } = Claims::of(reply, intent);
            let found = [edit.map(|_| "edit"), check_ran.map(|_| "run"), check_passed.map(|_| "pass")];
            assert_eq!(found.into_iter().flatten().collect::<Vec<_>>().join(" "), expected, "{reply}");
        }
    }
}
