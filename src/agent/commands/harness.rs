//! The commands that hand a request to another harness.

use super::{CommandContext, CommandResult, Parsed, as_request, at_once, done, when_idle};
use crate::agent::delegation::harnesses;
use crate::agent::turn::WorkResult;
use crate::config::Settings;
use crate::extensions::harness;
use crate::protocol::*;
use crate::store::lists;

/// Prepares a request that the harness answers without the right to edit.
pub fn consult(harness: Harness, request: &str) -> Parsed {
    hand_over(HarnessRequest { harness, is_worker: false, request: request.to_owned() })
}

/// Prepares a request for which the harness may change the workspace.
pub fn employ(harness: Harness, request: &str) -> Parsed {
    hand_over(HarnessRequest { harness, is_worker: true, request: request.to_owned() })
}

fn hand_over(request: HarnessRequest) -> Parsed {
    as_request(|cx| {
        harnesses::begin(cx.session, cx.journal, request)?;
        Ok(None)
    })
}

pub fn opencode(request: &str) -> Parsed {
    if request.is_empty() { when_idle(list_opencode_models) } else { consult(Harness::OpenCode, request) }
}

pub fn opencode_model(name: &str) -> Parsed {
    let name = name.to_owned();
    at_once(move |cx| {
        if !harness::is_opencode_model(&name) {
            return Err("/opencode-model takes PROVIDER/MODEL, as `opencode models` lists them".into());
        }
        let services = &cx.session.services;
        *services.opencode_model.lock() = Some(name.clone());
        if let Settings { home: Some(home), workspace, .. } = &*services.settings {
            lists::change(home, lists::OPENCODE_MODEL, workspace, |list| *list = vec![name.clone()])
                .map_err(|error| format!("The choice holds for this run, and cannot be remembered. {error}"))?;
        }
        done(format!("OpenCode will use {name}"))
    })
}

/// Lists the models as work of its own, since it runs OpenCode, which the user may want to stop.
fn list_opencode_models(cx: &mut CommandContext) -> CommandResult {
    let in_use = harnesses::opencode_model(&cx.session.services).ok().flatten();
    let responder = cx.defer();
    cx.session.start_work(cx.journal, |session, context| async move {
        let activity = Activity::SubAgent { who: Harness::OpenCode.title().into(), doing: "listing its models".into() };
        session.journal.lock().emit(EventKind::Activity(activity));
        let names = match harness::opencode_models(&session.services.settings, &context.cancel).await {
            Ok(Some(names)) => names,
            Ok(None) => return WorkResult::Stopped,
            Err(error) => return WorkResult::Failed(format!("{error:#}")),
        };
        let option = |name: &String| {
            let remark = if in_use.as_ref() == Some(name) { "in use" } else { "" };
            SetupOption::new(name, remark, "opencode-model").with_argument(name)
        };
        let options = names.iter().map(option).collect();
        let prompt = SetupPrompt { title: "Choose OpenCode's model".into(), text: String::new(), options };
        responder.respond(Ok(OpOutput::Command(CommandOutput::SetupPrompt(prompt))));
        WorkResult::Answered(Outcome::Complete, String::new())
    });
    Ok(None)
}
