//! The commands for the model's context window.

use super::{CommandContext, CommandResult, Parsed, at_once, done, when_idle};
use super::{REPORT_QUERY_TIMEOUT, reports};
use crate::agent::context::compaction::{Compacted, Compactor};
use crate::agent::models::active_model::ActiveModel;
use crate::agent::session::journal::Journal;
use crate::agent::turn::WorkResult;
use crate::agent::turn::retries::Retries;
use crate::config::WINDOW_SIZES;
use crate::protocol::*;

pub fn context(window: &str) -> Parsed {
    let tokens = match window {
        "" => return at_once(report),
        "auto" => None,
        tokens => Some(tokens.parse().or(Err("a number of tokens, or auto"))?),
    };
    when_idle(move |cx| {
        if tokens.is_some_and(|tokens| !WINDOW_SIZES.contains(&tokens)) {
            return Err(
                format!("A context window has from {} to {} tokens", WINDOW_SIZES.start(), WINDOW_SIZES.end()).into()
            );
        }
        done(cx.session.model.set_window(cx.journal, tokens)?)
    })
}

fn report(cx: &mut CommandContext) -> CommandResult {
    let journal = cx.session.journal.clone();
    let model = cx.session.model.active.clone();
    cx.output_later(async move {
        let setup = tokio::time::timeout(REPORT_QUERY_TIMEOUT, model.setup()).await.ok().and_then(Result::ok);
        Ok(reports::context(&model, setup.as_deref(), &journal.lock()))
    })
}

pub fn compact(_: &str) -> Parsed {
    when_idle(|cx| {
        let model = cx.session.model.active.clone();
        cx.journal.set_model(&model.server);
        cx.session.start_work(cx.journal, |session, context| async move {
            match context.cancel.run_until_cancelled(compact_with_retries(&session.journal, &model)).await {
                Some(Ok(Compacted::Yes(sizes))) => {
                    WorkResult::Answered(Outcome::Complete, format!("Compacted the history: {sizes}."))
                }
                Some(Ok(Compacted::No(reason))) => WorkResult::Failed(format!("Not compacted: {reason}.")),
                Some(Err(reason)) => WorkResult::Failed(reason),
                None => WorkResult::Stopped,
            }
        });
        Ok(None)
    })
}

/// Compacts the history, and waits for a busy server as a turn does.
async fn compact_with_retries(journal: &Journal, model: &ActiveModel) -> Result<Compacted, String> {
    let mut retries = Retries::default();
    loop {
        let attempt = async { Compactor { journal, model, setup: &*model.setup().await? }.run().await };
        let retry = match attempt.await {
            Ok(compacted) => return Ok(compacted),
            Err(error) => retries.after(&error, model.settings.guards)?,
        };
        let pause = retry.pause;
        journal.lock().emit(EventKind::Activity(Activity::Retrying(retry)));
        tokio::time::sleep(pause).await;
    }
}
