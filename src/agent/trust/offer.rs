//! Puts a review to the user of a session.

use anyhow::Result;

use super::{Review, Subject};
use crate::agent::session::approver::Approver;
use crate::agent::turn::context::TurnContext;
use crate::agent::user_hooks::InForce;
use crate::protocol::{ApprovalDecision, ApprovalRequest, Body, Notice};
use crate::tools::{Approver as _, Verdict};
use crate::util::blocking;

/// Asks, and records the answer. Returns what to tell the user, unless they have not answered.
pub(in crate::agent) async fn ask(review: Review, approver: &Approver<'_>) -> Result<Option<&'static str>> {
    let settings = &approver.session.services.settings;
    let mut text = review.text();
    settings.keys.mask(&mut text);
    let question = ApprovalRequest::External {
        question: review.question().to_owned(),
        text,
        is_json: false,
        caution: review.caution(),
        rules: Vec::new(),
        is_fetch: false,
    };
    match approver.ask(question).await {
        Verdict::Answered(ApprovalDecision::Once) => review.grant(settings).map(Some),
        Verdict::Answered(_) => {
            review.decline(settings)?;
            Ok(Some(match review.subject {
                Subject::Project => "What you have not trusted is left out. /trust asks again.",
                Subject::UsersHooks => "Your Claude Code hooks are left out. /trust user asks again.",
            }))
        }
        Verdict::NobodyToAsk | Verdict::Cancelled => Ok(None),
    }
}

/// Asks about what the user has yet to decide on, before their request. Where the client has not asked for such a
/// question, it only says which hooks are left out.
pub(in crate::agent) async fn offer(cx: &TurnContext) {
    for subject in [Subject::Project, Subject::UsersHooks] {
        let settings = cx.services().settings.clone();
        let hooks = cx.session.hooks.in_force();
        let find = move || {
            let review = Review::with_hooks(subject, &hooks.found, &settings);
            Ok(review.is_due(&settings).then_some(review))
        };
        let Ok(Some(review)) = blocking(find).await else { continue };
        if !cx.services().client_mode.is_interactive() {
            warn_of_hooks(&review, cx);
            continue;
        }
        match ask(review, &Approver { session: &cx.session, cancel: &cx.tool_context.cancel }).await {
            Ok(None) => return,
            Ok(Some(said)) => {
                cx.session.hooks.set(InForce::load(&cx.services().settings).await);
                let journal = &mut *cx.journal().lock();
                journal.add(Body::Notice(Notice::info(said)));
                cx.model.project_context.refresh(journal);
            }
            Err(error) => {
                cx.journal().lock().warn(format!("Your answer cannot be saved, and so does not count. {error:#}"))
            }
        }
    }
}

fn warn_of_hooks(review: &Review, cx: &TurnContext) {
    let command = if review.subject == Subject::Project { "trust" } else { "trust --user" };
    let left_out = review.parts.iter().filter(|part| !part.is_trusted && part.is_hooks());
    let warnings = left_out.map(|part| {
        format!(
            "{} are not trusted as they stand, and do not run. Review them with `zcoder-gui {command}`.",
            part.heading
        )
    });
    cx.model.project_context.warn_of(&Vec::from_iter(warnings), &mut cx.journal().lock());
}
