//! The hooks at the start of a session, before a request of the user's, and at the end of a turn.

use serde_json::json;

use super::round;
use crate::agent::models::active_model::Role;
use crate::agent::turn::WorkResult;
use crate::agent::turn::context::TurnContext;
use crate::extensions::hooks::Event;
use crate::protocol::*;

/// How often the hooks may send one turn's answer back.
const MAX_CONTINUATIONS: u32 = 8;

/// The start of the conversation, as it was when the `SessionStart` hooks ran.
pub(super) struct Start {
    /// What compactions had left by then.
    checkpoint: Checkpoint,
    /// What the hooks gave the model.
    notes: Vec<Note>,
}

/// Something that the user has typed, which is the last message of the history.
pub struct Prompt {
    /// The text as the model would read it.
    pub text: String,
    /// The text that goes back to the draft if it is not sent.
    pub typed: String,
    pub message: Message,
}

/// Runs the `SessionStart` hooks, if they have not run since the session was opened or its history was compacted.
pub async fn start_session(cx: &TurnContext) {
    let hooks = &cx.session.hooks;
    if cx.model.role != Role::Main || !hooks.in_force().has_any(|event| event == Event::SessionStart) {
        return;
    }
    let history = cx.journal().lock().history();
    let checkpoint = history.checkpoint.clone().unwrap_or_default();
    let has_replies = history.messages.iter().any(|message| matches!(message, Message::Assistant { .. }));
    let is_missing = |note: &&Note| !history.messages.contains(&Message::Note((*note).clone()));
    let source = match &hooks.session.lock().start {
        None if has_replies || history.checkpoint.is_some() => "resume",
        None => "startup",
        Some(start) if history.checkpoint.is_some() && start.checkpoint != checkpoint => "compact",
        Some(start) => {
            // An undo of the turn in which they ran has taken their words back too.
            let mut news = hooks.news.lock();
            news.notes.retain(|note| !start.notes.contains(note));
            news.notes.extend(start.notes.iter().filter(is_missing).cloned());
            return;
        }
    };
    let members = json!({"source": source, "model": cx.model.name});
    let mut notes = Vec::new();
    for answer in round::run(Event::SessionStart, &[members], Vec::new(), cx).await {
        if let Some(reason) = answer.objection.or(answer.halt) {
            cx.journal().lock().warn(format!("A SessionStart hook says: {reason}"));
        }
        notes
            .extend(answer.for_model.map(|text| Note::fact(round::for_model("From a hook of the user's:", &text, cx))));
    }
    if !cx.tool_context.cancel.is_cancelled() {
        hooks.news.lock().notes.extend(notes.iter().filter(is_missing).cloned());
        hooks.session.lock().start = Some(Start { checkpoint, notes });
    }
}

/// Lets the hooks see a prompt before the model does. One that they block, or have not finished with, leaves the
/// history and goes back to the draft, and the error is how the work would end.
pub async fn admit(prompt: Prompt, cx: &TurnContext) -> Result<(), WorkResult> {
    let hooks = &cx.session.hooks;
    let answers = round::run(Event::UserPromptSubmit, &[json!({"prompt": prompt.text})], Vec::new(), cx).await;
    let is_guarded = hooks.in_force().has_any(|event| event == Event::UserPromptSubmit);
    let end = match answers.iter().find_map(|answer| answer.halt.as_ref().or(answer.objection.as_ref())) {
        Some(reason) => WorkResult::Failed(format!("A hook has blocked the request: {reason}")),
        None if is_guarded && cx.tool_context.cancel.is_cancelled() => WorkResult::Stopped,
        None => {
            for text in answers.iter().filter_map(|answer| answer.for_model.as_ref()) {
                hooks.add_note(round::for_model("From a hook of the user's, for the next request:", text, cx));
            }
            return Ok(());
        }
    };
    let mut journal = cx.journal().lock();
    journal.retract(&prompt.message);
    journal.emit(EventKind::Returned(prompt.typed));
    Err(end)
}

/// Returns whether the turn may end with this answer. If not, the model has been told why. `continuations` counts how
/// often that has happened in the turn.
pub async fn may_stop(answer: &str, continuations: &mut u32, cx: &TurnContext) -> bool {
    let hooks = &cx.session.hooks;
    // After an edit in text, a turn ends without another request, in which the model would have heard the objection.
    let mut goes_on = hooks.news.lock().needs_reply;
    let event = match cx.model.role {
        _ if goes_on => None,
        Role::Main => Some(Event::Stop),
        Role::Verifier => None,
        _ => Some(Event::SubagentStop),
    };
    if let Some(event) = event {
        let mut members = json!({"stop_hook_active": *continuations > 0, "last_assistant_message": answer});
        if event == Event::SubagentStop {
            members["agent_type"] = cx.model.role.name().into();
        }
        let answers = round::run(event, &[members], Vec::new(), cx).await;
        if let Some(reason) = answers.iter().find_map(|answer| answer.halt.as_ref()) {
            cx.journal().lock().warn(format!("A hook has stopped the work: {reason}"));
            return true;
        }
        for reason in answers.iter().filter_map(|answer| answer.objection.as_ref()) {
            cx.journal().lock().warn(format!("A {} hook sends the answer back: {reason}", event.name()));
            hooks.add_note(round::for_model("A hook of the user's says that you are not done:", reason, cx));
            goes_on = true;
        }
    }
    if goes_on && *continuations == MAX_CONTINUATIONS {
        cx.journal().lock().warn(format!("Hooks have sent the answer back {MAX_CONTINUATIONS} times, so it stands."));
        return true;
    }
    *continuations += u32::from(goes_on);
    !goes_on || cx.tool_context.cancel.is_cancelled()
}
