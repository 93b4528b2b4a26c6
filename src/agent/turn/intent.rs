//! Tells a request for a change from a question, as far as its wording shows.
//!
//! The answer only decides how a reply without calls is read. Where the wording does not show, as in most languages
//! but English, the intent is unclear and the model is asked.

use super::prose::{sentences, words};

#[rustfmt::skip]
const CHANGE_VERBS: &[&str] = &[
    "fix", "add", "change", "update", "create", "write", "implement", "make", "set", "edit", "modify", "correct", "refactor",
    "rewrite", "convert", "insert", "append", "increase", "decrease", "raise", "lower", "bump", "enable", "disable", "handle",
    "support", "use", "switch", "extend", "give", "put", "sort", "simplify", "repair", "patch", "adjust", "allow", "export",
    "document", "wrap", "ensure", "prevent", "define", "turn", "derive", "annotate", "split", "merge", "migrate",
    "upgrade", "validate", "catch", "guard", "mark", "clean", "tidy", "optimize", "optimise", "finish", "complete",
];
const REMOVAL_VERBS: [&str; 10] =
    ["remove", "delete", "drop", "rename", "move", "replace", "inline", "extract", "strip", "eliminate"];
#[rustfmt::skip]
const QUESTION_OPENERS: [&str; 27] = [
    "what", "what's", "why", "how", "which", "who", "where", "show", "explain", "describe", "tell", "list", "summarize",
    "summarise", "review", "suggest", "propose", "plan", "compare", "is", "are", "does", "did", "should", "print", "quote", "find",
];
/// These come before the verb of a command.
const LEAD_INS: [&str; 19] = [
    "please", "now", "then", "also", "and", "so", "just", "ok", "can", "could", "would", "will", "you", "i", "i'd",
    "want", "like", "to", "let's",
];
const COMPOSING_VERBS: [&str; 5] = ["write", "give", "create", "make", "draft"];
/// Composing one of these gives something to read, unless a document is named to hold it.
#[rustfmt::skip]
const COMPOSITIONS: [&str; 11] = [
    "example", "examples", "plan", "summary", "overview", "explanation", "review", "message", "description", "list", "report",
];
const CHAT_ONLY: [&str; 5] =
    ["in the chat", "leave the file alone", "leave the files alone", "don't apply", "do not apply"];
/// These ask for an opinion or, in some other languages, for an explanation.
const QUESTION_WORDS: &[&str] = &[
    "ideas",
    "thoughts",
    "suggestions",
    "advice",
    "解释",
    "为什么",
    "是什么",
    "説明",
    "объясни",
    "почему",
    "explica",
    "explique",
    "erklär",
];
const PROHIBITIONS: [&str; 6] =
    ["change anything", "changing anything", "edit anything", "change any file", "edit any file", "change nothing"];
/// Only so much is read of a request, which may hold a whole log.
const MAX_SENTENCES: usize = 200;

/// What a request asks for, as far as its wording shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Intent {
    #[default]
    Unclear,
    Question,
    /// It asks for a text to read, such as a commit message or a translation.
    Composition,
    Change,
}

impl Intent {
    pub fn rules_out_edits(self) -> bool {
        matches!(self, Self::Question | Self::Composition)
    }

    pub fn of(request: &str) -> Self {
        let sentences: Vec<_> = sentences(request).into_iter().take(MAX_SENTENCES).collect();
        // "Do not change anything else" still asks for one change.
        let forbids = |sentence: &String| {
            let lower = sentence.to_lowercase();
            PROHIBITIONS.iter().any(|phrase| lower.split_once(phrase).is_some_and(|(_, rest)| rest.trim().len() <= 2))
                || CHAT_ONLY.iter().any(|phrase| lower.contains(phrase))
        };
        if sentences.iter().any(forbids) {
            return Self::Question;
        }
        let intents: Vec<_> = sentences.iter().map(|sentence| of_sentence(sentence)).collect();
        if intents.contains(&Self::Change) {
            Self::Change
        } else if intents.contains(&Self::Composition) {
            Self::Composition
        } else if intents.contains(&Self::Question) {
            Self::Question
        } else if sentences.iter().flat_map(|text| words(text)).any(|word| matches!(&*word, "should" | "must")) {
            // A report of a bug says what should happen.
            Self::Change
        } else {
            Self::Unclear
        }
    }
}

fn of_sentence(sentence: &str) -> Intent {
    let mut is_question = sentence.ends_with(['?', '？', '؟']);
    let mut otherwise = Intent::Unclear;
    for (index, clause) in sentence.split([',', ';', ':']).flat_map(|clause| clause.split(" and ")).enumerate() {
        let words = words(clause);
        let lead_in = words.iter().take_while(|word| LEAD_INS.contains(&word.as_str())).count();
        let Some(verb) = words.get(lead_in).map(String::as_str) else { continue };
        if verb == "translate" || composes(verb, &words[lead_in + 1..]) {
            otherwise = if names_document(&words) { return Intent::Change } else { Intent::Composition };
            continue;
        }
        // "Can you fix it?" is a command, and "Can I fix it?" is not.
        let is_polite = index == 0 && words[..lead_in].iter().any(|word| word == "you" || word == "please");
        if (CHANGE_VERBS.contains(&verb) || REMOVAL_VERBS.contains(&verb)) && (is_polite || !is_question) {
            return Intent::Change;
        }
        // "Find the bug and fix it" goes on to a command, and "Explain how to open it and write to it" does not.
        if matches!(verb, "find" | "review") {
            otherwise = Intent::Question;
        } else if index == 0 && QUESTION_OPENERS.contains(&verb) {
            is_question = true;
        }
    }
    let lower = sentence.to_lowercase();
    let asks = is_question || QUESTION_WORDS.iter().any(|word| lower.contains(word));
    if asks && otherwise == Intent::Unclear { Intent::Question } else { otherwise }
}

/// Returns whether a verb and its object ask for a text to read. In "write a summary function", the thing is code after
/// all.
fn composes(verb: &str, rest: &[String]) -> bool {
    let object: Vec<_> =
        rest.iter().map(String::as_str).take_while(|word| !matches!(*word, "of" | "for" | "that")).take(5).collect();
    let is_last = |thing: &&str| COMPOSITIONS.contains(thing);
    let is_for_reader = object.first() == Some(&"me") && matches!(verb, "give" | "update");
    is_for_reader
        || (COMPOSING_VERBS.contains(&verb) && object.first() != Some(&"the") && object.last().is_some_and(is_last))
}

fn names_document(words: &[String]) -> bool {
    words.iter().any(|word| word.ends_with(".md") || word.ends_with(".txt") || word == "readme")
}

/// Returns whether a step of a plan is to change something. Unlike a request, a plan that only says how things should
/// be asks for nothing.
pub fn plans_change(plan: &str) -> bool {
    sentences(plan).iter().take(MAX_SENTENCES).any(|sentence| of_sentence(sentence) == Intent::Change)
}

/// Returns whether the request asks for something to be removed, renamed or moved.
pub fn asks_for_removal(request: &str) -> bool {
    let sentences = sentences(request).into_iter().take(MAX_SENTENCES);
    sentences.flat_map(|sentence| sentence.split([',', ';', ':']).map(words).collect::<Vec<_>>()).any(|words| {
        // "It should remove every blank" describes the code, and "do not remove" forbids.
        let before = words.iter().take_while(|word| !REMOVAL_VERBS.contains(&word.as_str())).count();
        let is_excused = |word: &String| matches!(word.as_str(), "should" | "not" | "don't" | "never" | "must");
        before < words.len() && !words[..before].iter().any(is_excused)
    })
}

/// Returns whether the request says not to run the tests. "It does not run the tests" only describes something.
pub fn forbids_checks(request: &str) -> bool {
    let forbids = |clause: &str| {
        let words = words(clause);
        let is_filler = |word: &&str| LEAD_INS.contains(word) || matches!(*word, "but" | "the" | "any");
        let words: Vec<_> = words.iter().map(String::as_str).filter(|word| !is_filler(word)).collect();
        let object = match &words[..] {
            ["do", "not", "run", rest @ ..] | ["don't" | "dont" | "never", "run", rest @ ..] => rest.first(),
            _ => None,
        };
        matches!(object, Some(&("test" | "tests" | "check" | "checks" | "anything")))
    };
    let mut sentences = sentences(request).into_iter().take(MAX_SENTENCES);
    sentences.any(|sentence| sentence.split([',', ';', ':']).flat_map(|clause| clause.split(" and ")).any(forbids))
}

#[cfg(test)]
mod tests {
    use super::Intent::{self, *};

    #[test]
    fn only_an_order_forbids_the_check() {
        for (request, expected) in [
            ("Fix a.py. Do not run tests.", true),
            ("Fix it, but please don't run the tests", true),
            ("Fix it and do not run any checks", true),
            ("The scripts do not run the tests. Fix that.", false),
            ("Do not run the server", false),
            ("Add this:\n```\nDo not run tests\n```", false),
        ] {
            assert_eq!(super::forbids_checks(request), expected, "{request}");
        }
    }

    #[test]
    fn the_wording_shows_what_is_wanted() {
        for (request, expected) in [
            ("Fix the off-by-one in a.py", Change),
            ("In a.py, add a function.", Change),
            ("Could you please rename f to g?", Change),
            ("Why does it fail? Fix it.", Change),
            ("Find the bug and fix it", Change),
            ("f(1) should give 2, but gives 3.", Change),
            ("Set the port to 1. Do not change anything else.", Change),
            ("How do I fix this?", Question),
            ("Can I remove it?", Question),
            ("Should f return 2?", Question),
            ("Explain how to open a file and write to it", Question),
            ("Give me an example of calling f", Composition),
            ("Write a commit message for my change to a.py", Composition),
            ("Write a summary function", Change),
            ("Write a summary of it to NOTES.md", Change),
            ("Make the error message shorter", Change),
            ("Review a.py and list what I should change", Question),
            ("Rewrite f here in the chat", Question),
            ("Make it faster, but only on paper. Don't change anything.", Question),
            ("这个函数做什么？", Question),
            ("修复 a.py", Unclear),
            ("go", Unclear),
            ("```\nfix it\n```", Unclear),
        ] {
            assert_eq!(Intent::of(request), expected, "{request}");
        }
    }
}
