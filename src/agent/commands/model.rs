//! The commands that choose and set up a model.

use super::reports;
use super::{CommandContext, CommandResult, Parsed, at_once, done, when_idle};
use crate::agent::models::onboarding;
use crate::agent::models::onboarding::setup_tasks::SetupTask;
use crate::agent::models::selection::{Choice, LoadReason};
use crate::config::Kind;
use crate::protocol::*;

pub fn model(name: &str) -> Parsed {
    if name.is_empty() {
        return at_once(|cx| {
            let model = cx.session.model.active.clone();
            cx.output_later(async move {
                let models = model.provider.models().await.map_err(|error| error.message)?;
                Ok(reports::models(&models, &model.name))
            })
        });
    }
    choosing(Choice::Model(name.to_owned()))
}

pub fn provider(name: &str) -> Parsed {
    if name.is_empty() {
        return when_idle(|cx| {
            let services = &cx.session.services;
            let in_use = &cx.session.model.active.server.name;
            let providers = onboarding::providers(&services.providers.lock(), &services.settings, in_use);
            Ok(Some(CommandOutput::SetupPrompt(providers)))
        });
    }
    choosing(Choice::Provider(name.to_owned()))
}

pub fn host(host: &str) -> Parsed {
    if host.is_empty() {
        return at_once(|cx| done(cx.session.model.active.server.host.argument()));
    }
    choosing(Choice::Host(host.to_owned()))
}

pub fn pull(name: &str) -> Parsed {
    let task = SetupTask::Pull(name.to_owned());
    when_idle(|cx| {
        if cx.session.model.active.server.kind != Kind::Ollama {
            return Err("Only Ollama can pull models; see /provider".into());
        }
        cx.session.begin_setup_task(cx.journal, task);
        Ok(None)
    })
}

pub fn setup(step: &str) -> Parsed {
    if step.is_empty() {
        return choosing(Choice::Same);
    }
    let step = step.to_owned();
    when_idle(move |cx| {
        let task = SetupTask::for_step(&step, &cx.session.model.active.server, &cx.session.services.settings)?;
        cx.session.begin_setup_task(cx.journal, task);
        Ok(None)
    })
}

fn choosing(choice: Choice) -> Parsed {
    when_idle(|cx| choose(cx, choice))
}

/// Makes the choice. The output follows once the server has said whether it works.
pub fn choose(cx: &mut CommandContext, choice: Choice) -> CommandResult {
    cx.session.model.choose(cx.journal, choice)?;
    let reason = LoadReason::Command(cx.defer());
    cx.session.model.prepare(cx.journal, reason);
    Ok(None)
}
