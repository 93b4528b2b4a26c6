//! The hooks that call the user back to the window. Nothing waits for them.

use std::time::Duration;

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::launch::Launch;
use super::round;
use crate::agent::session::SessionHandle;
use crate::extensions::hooks::Event;
use crate::protocol::{ApprovalRequest, Notice};
use crate::tools::Context;

/// How long after a turn the user is taken to be away.
const IDLE_TIME: Duration = Duration::from_secs(60);

/// Tells the hooks that the user is about to be asked something.
pub fn notify_of_approval(subject: &ApprovalRequest, session: &SessionHandle, context: &Context) {
    let (kind, message) = match subject {
        _ if !session.services.client_mode.can_ask() => return,
        ApprovalRequest::Questions(_) => ("elicitation_dialog", "zcoder has a question for you"),
        ApprovalRequest::Edit(_) => ("permission_prompt", "zcoder needs your permission to use Edit"),
        ApprovalRequest::Command { .. } => ("permission_prompt", "zcoder needs your permission to use Bash"),
        _ => ("permission_prompt", "zcoder needs your permission"),
    };
    notify(kind, message, session, context);
}

/// Tells the hooks in a minute that the session waits for a request, unless another turn has begun by then.
pub fn notify_when_idle(session: &SessionHandle, context: &Context) {
    let has_hooks = session.hooks.in_force().has_any(|event| event == Event::Notification);
    if !has_hooks || !session.services.client_mode.is_interactive() {
        return;
    }
    let called_off = CancellationToken::new();
    session.hooks.session.lock().idle_timer = Some(called_off.clone().drop_guard());
    let session = session.clone();
    let context = context.clone();
    tokio::spawn(async move {
        if called_off.run_until_cancelled(tokio::time::sleep(IDLE_TIME)).await.is_some() {
            notify("idle_prompt", "zcoder is waiting for your input", &session, &context);
        }
    });
}

fn notify(kind: &str, message: &str, session: &SessionHandle, context: &Context) {
    let members = json!({"notification_type": kind, "message": message, "title": "zcoder"});
    for hook in session.hooks.in_force().matching(Event::Notification, &members) {
        let launch = Launch::new(hook, &members, session, context).detached();
        let journal = session.journal.root().clone();
        tokio::spawn(async move {
            let hook = launch.hook.clone();
            let answer = launch.run().await;
            let objection =
                answer.objection.iter().map(|text| Notice::warning(format!("A Notification hook says: {text}")));
            for notice in round::notices(&hook, &answer).into_iter().chain(objection) {
                journal.lock().notify(notice);
            }
        });
    }
}
