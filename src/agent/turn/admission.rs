//! What comes between a request of the user's and the model: the review of what is not trusted, and the hooks.

use super::WorkResult;
use super::context::{Origin, TurnContext};
use crate::agent::context::project::skills;
use crate::agent::context::prompts;
use crate::agent::models::active_model::Role;
use crate::agent::trust;
use crate::agent::user_hooks::{self, Prompt};
use crate::protocol::{Message, Note};

/// Admits the request that a turn starts with. Fails with the end of the work if that may not be sent.
pub async fn admit_first(cx: &TurnContext) -> Result<(), WorkResult> {
    if cx.model.role != Role::Main {
        return Ok(());
    }
    if cx.origin == Origin::User {
        trust::offer(cx).await;
    }
    cx.model.project_context.warn_of(&cx.session.hooks.problems(), &mut cx.journal().lock());
    user_hooks::start_session(cx).await;
    let Some(prompt) = last_prompt(cx) else { return Ok(()) };
    user_hooks::admit(prompt, cx).await
}

/// Moves the steering messages from the queue to the history, and returns whether any has stayed there.
pub async fn admit_steering(cx: &TurnContext) -> bool {
    let mut has_any = false;
    while add_next_steering(cx) {
        let Some(prompt) = last_prompt(cx) else { continue };
        match user_hooks::admit(prompt, cx).await {
            Ok(()) => has_any = true,
            Err(WorkResult::Failed(reason)) => cx.journal().lock().warn(reason),
            Err(_) => break,
        }
    }
    has_any
}

fn add_next_steering(cx: &TurnContext) -> bool {
    let journal = &mut *cx.journal().lock();
    let input = journal.consume_steering();
    input.map(|input| skills::add_request(journal, &cx.model, &input.text, &input.documents)).is_some()
}

/// Returns what the user has just asked for, if the history ends with that.
fn last_prompt(cx: &TurnContext) -> Option<Prompt> {
    let journal = cx.journal().lock();
    let message = journal.history().messages.last()?.clone();
    if let Message::User(content) = &message {
        return Some(Prompt { text: content.to_text(), typed: content.typed().to_owned(), message });
    }
    let objective = journal.running_goal()?.objective.clone();
    let is_new_goal = message == Message::Note(Note::instruction(prompts::goal(&objective)));
    is_new_goal.then(|| Prompt { typed: format!("/goal {objective}"), text: objective, message })
}
