//! Holds an answer against the record of its turn, before the turn may end.

mod claims;

use claims::Claims;

use super::context::TurnContext;
use super::intent::Intent;
use super::prose::{ends_with_question, sentences, words};
use super::user_request::Request;
use super::{WorkResult, checks};
use crate::agent::context::prompts;
use crate::agent::models::active_model::Role;
use crate::agent::models::edit_format::Evidence;
use crate::agent::session::journal::TurnLog;
use crate::protocol::Outcome;
use crate::util::blocking;
use crate::workspace::files::encoding;
use crate::workspace::process::output::abridge;
use crate::workspace::words::mentions;

/// How often a failed check goes back to the model. The failure may not be the model's doing.
const MAX_CHECK_RETRIES: u32 = 2;
const MAX_CLAIM_RETRIES: u32 = 2;
const MAX_QUOTE_BYTES: usize = 200;

/// What becomes of an answer after its review.
pub enum Verdict {
    Accept,
    /// The model is to go on with this note.
    SendBack(String),
    /// The model is to go on with this note, and this answer stands if nothing comes of that.
    Query(String),
    /// The turn fails, for this reason.
    Reject(String),
}

/// Counts how often a turn's answers have been sent back, and for what.
#[derive(Default)]
pub struct Reviewer {
    check_retries: u32,
    claim_retries: u32,
    has_queried_syntax: bool,
    has_queried_name: bool,
    has_queried_inaction: bool,
    /// How many edits there had been when the check was last tried.
    checked_edits: usize,
}

impl Reviewer {
    pub async fn review(&mut self, answer: &str, request: &Request, cx: &TurnContext) -> Verdict {
        if cx.model.role == Role::Verifier {
            return Verdict::Accept;
        }
        let log = cx.journal().root().lock().log().clone();
        if log.record.has_new_error && !std::mem::replace(&mut self.has_queried_syntax, true) {
            cx.note_editing(Evidence::Fumbled);
            return Verdict::Query(prompts::error_left(cx.model.edits_in_text()));
        }
        if !self.has_queried_name
            && let Some(name) = missing_name(request, &log, cx).await
        {
            self.has_queried_name = true;
            cx.note_editing(Evidence::Fumbled);
            return Verdict::Query(prompts::name_missing(&name, cx.model.edits_in_text()));
        }
        if !self.has_queried_name
            && let Some((name, path)) = remaining_name(request, &log, cx).await
        {
            self.has_queried_name = true;
            return Verdict::Query(prompts::name_remains(&name, &path, cx.model.edits_in_text()));
        }
        if let Some(failure) = self.run_check(&log, cx).await {
            return Verdict::Query(failure);
        }
        let log = cx.journal().root().lock().log().clone();
        if let Some(claim) = FalseClaim::find(answer, request, &log, cx) {
            return self.dispute(&claim, &log, cx);
        }
        if log.has_acted() || log.was_refused || !stops_short(answer, request, cx) {
            return Verdict::Accept;
        }
        if !std::mem::replace(&mut self.has_queried_inaction, true) {
            if request.intent == Intent::Change {
                cx.note_editing(Evidence::Fumbled);
            }
            return Verdict::Query(prompts::nothing_changed(
                cx.model.edits_in_text(),
                request.intent == Intent::Change,
            ));
        }
        if request.intent == Intent::Change && answer.contains("```") {
            return Verdict::Reject(
                "The model showed code, but changed no file. Rephrase the request, or try another model.".into(),
            );
        }
        Verdict::Accept
    }

    /// Returns whether no answer has had to go back for a fault in the edits.
    pub fn has_found_no_fault(&self) -> bool {
        !self.has_queried_syntax && !self.has_queried_name && self.claim_retries == 0
    }

    /// Ends a turn whose model can no longer be asked.
    pub fn accept_as_it_is(&self, answer: String, request: &Request, cx: &TurnContext) -> WorkResult {
        let log = cx.journal().root().lock().log().clone();
        match FalseClaim::find(&answer, request, &log, cx) {
            Some(claim) => WorkResult::Failed(claim.mark(cx)),
            None => WorkResult::Answered(Outcome::Complete, answer),
        }
    }

    /// Runs the project's check if the last edit has had none. Returns a note for the model if that fails.
    async fn run_check(&mut self, log: &TurnLog, cx: &TurnContext) -> Option<String> {
        // A sub-agent leaves the check to its parent.
        let is_wanted = cx.settings().guards.verify && cx.model.role == Role::Main;
        if !is_wanted || log.record.check.is_some() || log.edits == self.checked_edits {
            return None;
        }
        self.checked_edits = log.edits;
        let (command, tool_output) = checks::run(cx).await?;
        if tool_output.succeeded || self.check_retries == MAX_CHECK_RETRIES || cx.tool_context.cancel.is_cancelled() {
            cx.journal().lock().append_note(prompts::check_result(&command, tool_output.succeeded));
            return None;
        }
        self.check_retries += 1;
        Some(prompts::check_failed(&command, &tool_output.text))
    }

    fn dispute(&mut self, claim: &FalseClaim, log: &TurnLog, cx: &TurnContext) -> Verdict {
        if self.claim_retries == MAX_CLAIM_RETRIES {
            return Verdict::Reject(claim.mark(cx));
        }
        self.claim_retries += 1;
        cx.journal().lock().warn(format!("The reply claims work, but {}. It has been sent back.", claim.fact));
        let may_edit = claim.is_of_edit && !log.was_refused && cx.may_edit();
        if may_edit {
            cx.note_editing(Evidence::Fumbled);
        }
        Verdict::SendBack(prompts::false_claim(&claim.fact, may_edit, cx.model.edits_in_text()))
    }
}

/// A sentence of an answer that the record does not bear out.
struct FalseClaim {
    sentence: String,
    /// What the record says instead.
    fact: String,
    is_of_edit: bool,
}

impl FalseClaim {
    fn find(answer: &str, request: &Request, log: &TurnLog, cx: &TurnContext) -> Option<Self> {
        let Claims { edit, files, fix, check_ran, check_passed } = Claims::of(answer, request.intent);
        let claim = |sentence, fact: &str, is_of_edit| Some(Self { sentence, fact: fact.to_owned(), is_of_edit });
        let has_failed = log.record.check.as_ref().is_some_and(|check| !check.passed);
        if let Some(sentence) =
            check_passed.clone().or(fix).filter(|_| has_failed && request.intent != Intent::Question)
        {
            return claim(sentence, "the last check failed", false);
        }
        let edit = edit.filter(|_| !log.has_acted());
        let untouched = files.into_iter().find(|(name, _)| log.has_left_alone(name, &cx.tool_context.workspace));
        let check = check_ran.or(check_passed).filter(|_| !log.may_have_checked);
        if edit.is_none() && untouched.is_none() && check.is_none() {
            return None;
        }
        // The reply may be telling of an earlier turn, unless it answers a request for a new change with nothing done.
        let mut journal = cx.journal().root().lock();
        let earlier = journal.earlier_work();
        // A goal that was resumed has done a part of its work in earlier turns.
        let wants_change = request.intent == Intent::Change && journal.running_goal().is_none();
        if let Some(sentence) = edit.filter(|_| wants_change || !earlier.has_edits) {
            return claim(sentence, "no file was changed", true);
        }
        if let Some((name, sentence)) = untouched.filter(|_| !earlier.has_edits) {
            return claim(sentence, &format!("{name} was not changed"), true);
        }
        claim(check.filter(|_| wants_change || !earlier.has_commands)?, "no check was run", false)
    }

    /// Records the claim as unsupported, and returns the reason for which the turn fails.
    fn mark(&self, cx: &TurnContext) -> String {
        let sentence = abridge(&self.sentence, MAX_QUOTE_BYTES);
        let mut journal = cx.journal().lock();
        // A sub-agent's failure is a result for its parent, whose own answer may still be true.
        if cx.model.role == Role::Main {
            journal.update_log(|log| log.record.unsupported_claim = Some(sentence.clone()));
        }
        journal.append_note(prompts::marked_unsupported(&self.fact));
        format!("Unsupported: the reply says “{sentence}”, but {}.", self.fact)
    }
}

/// Returns the name that the request asks to change, and a file in question that still has it and was not edited.
async fn remaining_name(request: &Request, log: &TurnLog, cx: &TurnContext) -> Option<(String, String)> {
    let name = request.old_name().filter(|_| request.intent == Intent::Change && log.edits > 0 && !log.was_refused)?;
    let others = request.files.iter().filter(|path| !log.record.files.contains(path)).cloned().collect();
    let texts = read_files(others, cx).await;
    texts.into_iter().find(|(_, text)| mentions(text, name)).map(|(path, _)| (name.to_owned(), path))
}

/// Returns each path with its text. Files that cannot be read are left out.
async fn read_files(paths: Vec<String>, cx: &TurnContext) -> Vec<(String, String)> {
    let workspace = cx.tool_context.workspace.clone();
    let read = move |path: String| {
        let file = workspace.snapshot(&workspace.resolve(&path).ok()?).ok()??;
        Some((path, encoding::text_of(&file.bytes)))
    };
    blocking(move || Ok(paths.into_iter().filter_map(read).collect())).await.unwrap_or_default()
}

/// Returns a name that the request asks to add, and that none of the changed files has.
async fn missing_name(request: &Request, log: &TurnLog, cx: &TurnContext) -> Option<String> {
    let names: Vec<_> = request.new_names().into_iter().map(str::to_owned).collect();
    if names.is_empty() || request.intent != Intent::Change || request.removes || log.edits == 0 || log.was_refused {
        return None;
    }
    let texts = read_files(log.record.files.clone(), cx).await;
    names.into_iter().find(|name| !texts.iter().any(|(_, text)| mentions(text, name)))
}

/// Returns whether a reply that has changed nothing shows or announces a change, where one may be wanted.
fn stops_short(answer: &str, request: &Request, cx: &TurnContext) -> bool {
    if request.intent.rules_out_edits() || request.files.is_empty() || ends_with_question(answer) || !cx.may_edit() {
        return false;
    }
    let announces = |sentence: &String| {
        let words = words(sentence).join(" ");
        ["i will ", "i'll ", "let me ", "let's ", "need to ", "you can "].iter().any(|phrase| words.contains(phrase))
            && !words.contains("let me know")
    };
    let has_code = answer.contains("```");
    has_code
        || (request.intent == Intent::Change && (cx.model.edits_in_text() || sentences(answer).iter().any(announces)))
}
