//! `/mcp`, which inspects, restarts and trusts MCP servers.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};

use super::{CommandContext, CommandResult, Parsed, at_once, not_done, when_idle};
use crate::agent::context::project::{mcp_servers, reports};
use crate::agent::models::active_model::ActiveModel;
use crate::agent::session::SessionHandle;
use crate::agent::session::approver::Approver;
use crate::agent::trust;
use crate::agent::turn::WorkResult;
use crate::extensions::mcp::{Scope, files};
use crate::protocol::*;
use crate::tools::{Context, permit};

/// How long `/mcp` waits for the servers when a user is there. The inspector then opens while some are still starting.
const SERVER_START_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(PartialEq)]
enum ServerChange {
    Reload,
    Restart(String),
    Trust,
    Untrust,
}

pub fn mcp(argument: &str) -> Parsed {
    let change = match argument.split_whitespace().collect::<Vec<_>>()[..] {
        [] => return at_once(start_and_inspect),
        ["reload"] => ServerChange::Reload,
        ["restart", name] => ServerChange::Restart(name.to_owned()),
        ["trust"] => ServerChange::Trust,
        ["untrust"] => ServerChange::Untrust,
        _ => return Err("reload, restart NAME, trust or untrust"),
    };
    when_idle(|cx| {
        if let ServerChange::Restart(name) = &change
            && cx.session.services.project_context.server(name).is_none()
        {
            return Err(not_done(format!("there is no server {name}; see /mcp")).into());
        }
        let model = cx.session.model.active.clone();
        let responder = cx.defer();
        cx.session
            .start_work(cx.journal, |session, context| change_servers(change, session, model, context, responder));
        Ok(None)
    })
}

fn start_and_inspect(cx: &mut CommandContext) -> CommandResult {
    let model = cx.session.model.active.clone();
    let services = cx.session.services.clone();
    let timeout = if services.client_mode.can_ask() { SERVER_START_TIMEOUT } else { Duration::MAX };
    let journal = cx.session.journal.clone();
    cx.output_later(async move {
        let starting = tokio::spawn(async move {
            services.project_context.start_servers().await;
            services.project_context.show_prompts(&mut journal.lock());
        });
        let _ = tokio::time::timeout(timeout, starting).await;
        Ok(inspect(&model))
    })
}

fn inspect(model: &ActiveModel) -> CommandOutput {
    let of_window = model.known_setup().map(|setup| setup.sections.crowding.clone()).unwrap_or_default();
    reports::servers(
        &model.project_context.context_snapshot(),
        &of_window,
        files::project_file(&model.settings).exists(),
    )
}

async fn change_servers(
    change: ServerChange,
    session: SessionHandle,
    model: Arc<ActiveModel>,
    context: Context,
    responder: Responder,
) -> WorkResult {
    let project_context = &model.project_context;
    let journal = &session.journal;
    let prepared = match change {
        ServerChange::Trust => ask_for_trust(&session, &context).await,
        ServerChange::Untrust => trust::untrust_servers(&session.services.settings).map(drop),
        ServerChange::Reload | ServerChange::Restart(_) => Ok(()),
    };
    match prepared {
        _ if context.cancel.is_cancelled() => return WorkResult::Stopped,
        Err(error) => return WorkResult::Failed(not_done(error)),
        Ok(()) => {}
    }
    let is_meant = |name: &String| change == ServerChange::Reload || change == ServerChange::Restart(name.clone());
    mcp_servers::stop(project_context.redefine_servers(|server| {
        is_meant(&server.name) || (change == ServerChange::Trust && server.scope == Scope::Project)
    }))
    .await;
    if !project_context.start_mcp_servers_for(journal, &context.cancel).await {
        return WorkResult::Stopped;
    }
    responder.respond(Ok(OpOutput::Command(inspect(&model))));
    WorkResult::Answered(Outcome::Complete, String::new())
}

async fn ask_for_trust(session: &SessionHandle, context: &Context) -> Result<()> {
    let file = files::File::read(&session.services.settings, Scope::Project)?;
    let question = ApprovalRequest::External {
        question: "Trust the project's .mcp.json?".to_owned(),
        text: file.review()?,
        is_json: true,
        caution: files::TRUST_CAUTION.to_owned(),
        rules: Vec::new(),
        is_fetch: false,
    };
    ensure!(session.services.client_mode.can_ask(), "nobody can be asked; run `zcoder-gui mcp trust`");
    let approver = Approver { session, cancel: &context.cancel };
    permit(question, context, &approver).await.ok().context("you refused")?;
    file.trust()
}
