//! The hooks that hold an answer against the record of its turn, before the turn may end.

mod claims;

use async_trait::async_trait;
use claims::Claims;

use super::context::TurnContext;
use super::hooks::{Objection, TurnHook};
use super::intent::{Intent, forbids_checks};
use super::prose::{ends_with_question, sentences, words};
use super::user_request::UserRequest;
use super::{WorkResult, checks};
use crate::agent::context::prompts;
use crate::agent::models::active_model::Role;
use crate::agent::models::edit_format::Evidence;
use crate::agent::session::journal::TurnLog;
use crate::protocol::{Note, Outcome};
use crate::util::blocking;
use crate::workspace::files::encoding;
use crate::workspace::process::output::abridge;
use crate::workspace::words::mentions;

/// How often a failed check goes back to the model. The failure may not be the model's doing.
const MAX_CHECK_RETRIES: u32 = 2;
const MAX_CLAIM_RETRIES: u32 = 2;
const MAX_QUOTE_BYTES: usize = 200;

/// Returns the record of the user's turn, of which a sub-agent's work is a part.
fn turn_log(cx: &TurnContext) -> TurnLog {
    cx.journal().root().lock().log().clone()
}

/// Objects, once, if the last edit has left a syntax error.
#[derive(Default)]
pub struct UnfixedSyntaxCheck {
    has_objected: bool,
}

#[async_trait]
impl TurnHook for UnfixedSyntaxCheck {
    async fn turn_end(&mut self, _: &str, _: &UserRequest, cx: &TurnContext) -> Option<Objection> {
        if self.has_objected || !turn_log(cx).record.has_new_error {
            return None;
        }
        self.has_objected = true;
        cx.note_editing(Evidence::Fumbled);
        Some(Objection::FixEdits(Note::instruction(prompts::error_left(cx.model.edits_in_text()))))
    }
}

/// Objects, once, if a name that was to be added is missing, or one that was to be changed is still there.
#[derive(Default)]
pub struct NameCheck {
    has_objected: bool,
}

#[async_trait]
impl TurnHook for NameCheck {
    async fn turn_end(&mut self, _: &str, request: &UserRequest, cx: &TurnContext) -> Option<Objection> {
        if self.has_objected {
            return None;
        }
        let log = turn_log(cx);
        let text = if let Some(name) = missing_name(request, &log, cx).await {
            cx.note_editing(Evidence::Fumbled);
            prompts::name_missing(&name, cx.model.edits_in_text())
        } else {
            let (name, path) = remaining_name(request, &log, cx).await?;
            prompts::name_remains(&name, &path, cx.model.edits_in_text())
        };
        self.has_objected = true;
        Some(Objection::FixEdits(Note::instruction(text)))
    }
}

/// Runs the project's check if the last edit has had none, and objects if it fails.
#[derive(Default)]
pub struct ProjectCheck {
    retries: u32,
    /// How many edits there had been when the check was last tried.
    checked_edits: usize,
}

#[async_trait]
impl TurnHook for ProjectCheck {
    async fn turn_end(&mut self, _: &str, request: &UserRequest, cx: &TurnContext) -> Option<Objection> {
        let log = turn_log(cx);
        // A sub-agent leaves the check to its parent.
        let is_wanted = cx.settings().guards.verify && cx.model.role == Role::Main;
        if !is_wanted || log.record.check.is_some() || log.edits == self.checked_edits || forbids_checks(&request.text)
        {
            return None;
        }
        self.checked_edits = log.edits;
        let (command, output) = checks::run(cx).await?;
        if output.succeeded || self.retries == MAX_CHECK_RETRIES || cx.tool_context.cancel.is_cancelled() {
            cx.journal().lock().append_note(Note::fact(prompts::check_result(&command, output.succeeded)));
            return None;
        }
        self.retries += 1;
        Some(Objection::Query(Note::fact(prompts::check_failed(&command, &output.text))))
    }
}

/// Objects to an answer that claims work which the record does not bear out.
#[derive(Default)]
pub struct ClaimCheck {
    retries: u32,
}

#[async_trait]
impl TurnHook for ClaimCheck {
    async fn turn_end(&mut self, answer: &str, request: &UserRequest, cx: &TurnContext) -> Option<Objection> {
        let log = turn_log(cx);
        let claim = FalseClaim::find(answer, request, &log, cx)?;
        if self.retries == MAX_CLAIM_RETRIES {
            return Some(Objection::Reject(claim.mark(cx)));
        }
        self.retries += 1;
        cx.journal().lock().warn(format!("The reply claims work, but {}. It has been sent back.", claim.fact));
        let may_edit = claim.is_of_edit && !log.was_refused && cx.may_edit();
        if may_edit {
            cx.note_editing(Evidence::Fumbled);
        }
        let text = prompts::false_claim(&claim.fact, may_edit, cx.model.edits_in_text());
        Some(Objection::SendBack(Note::instruction(text)))
    }
}

/// Objects to an answer that shows or announces a change, and has made none.
#[derive(Default)]
pub struct InactionCheck {
    has_objected: bool,
}

#[async_trait]
impl TurnHook for InactionCheck {
    async fn turn_end(&mut self, answer: &str, request: &UserRequest, cx: &TurnContext) -> Option<Objection> {
        let log = turn_log(cx);
        if log.has_acted() || log.was_refused || !stops_short(answer, request, cx) {
            return None;
        }
        let wants_change = request.intent == Intent::Change;
        if self.has_objected {
            let reason = "The model showed code, but changed no file. Rephrase the request, or try another model.";
            return (wants_change && answer.contains("```")).then(|| Objection::Reject(reason.into()));
        }
        self.has_objected = true;
        if wants_change {
            cx.note_editing(Evidence::Fumbled);
        }
        Some(Objection::Query(Note::instruction(prompts::nothing_changed(cx.model.edits_in_text(), wants_change))))
    }
}

/// Warns the user if the turn that was to carry out their plan is about to end with nothing done.
pub struct PlanCheck;

#[async_trait]
impl TurnHook for PlanCheck {
    async fn turn_end(&mut self, _: &str, _: &UserRequest, cx: &TurnContext) -> Option<Objection> {
        let log = turn_log(cx);
        // A user who has refused a step knows why nothing came of it.
        let is_undone = log.has_planned_change && !log.has_acted() && !log.may_have_checked && !log.was_refused;
        if is_undone && cx.model.role == Role::Main {
            let mut journal = cx.journal().lock();
            journal.warn("The plan has not been carried out: the model changed no file. Send a message to go on.");
            // One warning is enough if a hook of the user's prolongs the turn.
            journal.update_log(|log| log.has_planned_change = false);
        }
        None
    }
}

/// Ends a turn whose model can no longer be asked: with its answer, unless that claims too much.
pub fn last_word(answer: String, request: &UserRequest, cx: &TurnContext) -> WorkResult {
    match FalseClaim::find(&answer, request, &turn_log(cx), cx) {
        Some(claim) => WorkResult::Failed(claim.mark(cx)),
        None => WorkResult::Answered(Outcome::Complete, answer),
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
    fn find(answer: &str, request: &UserRequest, log: &TurnLog, cx: &TurnContext) -> Option<Self> {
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
        journal.append_note(Note::fact(prompts::marked_unsupported(&self.fact)));
        format!("Unsupported: the reply says “{sentence}”, but {}.", self.fact)
    }
}

/// Returns the name that the request asks to change, and a file in question that still has it and was not edited.
async fn remaining_name(request: &UserRequest, log: &TurnLog, cx: &TurnContext) -> Option<(String, String)> {
    let name = request.old_name().filter(|_| request.intent == Intent::Change && log.edits > 0 && !log.was_refused)?;
    let others = request.files.iter().filter(|path| !log.record.files.contains(path)).cloned().collect();
    let texts = read_files(others, cx).await;
    texts.into_iter().find(|(_, text)| mentions(text, name)).map(|(path, _)| (name.to_owned(), path))
}

/// Returns each path with its text. Files that cannot be read are left out.
async fn read_files(paths: Vec<String>, cx: &TurnContext) -> Vec<(String, String)> {
    let workspace = cx.tool_context.workspace.clone();
    let read = move |path: String| {
        let file = workspace.read_file(&workspace.resolve(&path).ok()?).ok()??;
        Some((path, encoding::text_of(&file.bytes)))
    };
    blocking(move || Ok(paths.into_iter().filter_map(read).collect())).await.unwrap_or_default()
}

/// Returns a name that the request asks to add, and that none of the changed files has.
async fn missing_name(request: &UserRequest, log: &TurnLog, cx: &TurnContext) -> Option<String> {
    let names: Vec<_> = request.new_names().into_iter().map(str::to_owned).collect();
    if names.is_empty() || request.intent != Intent::Change || request.removes || log.edits == 0 || log.was_refused {
        return None;
    }
    let texts = read_files(log.record.files.clone(), cx).await;
    names.into_iter().find(|name| !texts.iter().any(|(_, text)| mentions(text, name)))
}

/// Returns whether a reply that has changed nothing shows or announces a change, where one may be wanted.
fn stops_short(answer: &str, request: &UserRequest, cx: &TurnContext) -> bool {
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
