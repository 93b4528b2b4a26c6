//! Carries out the commands for instructions, Skills, memory and MCP.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};

use super::{mcp_servers, memory, reports, skills};
use crate::agent::models::active_model::ActiveModel;
use crate::agent::session::approver::Approver;
use crate::agent::session::journal::SessionState;
use crate::agent::turn::End;
use crate::agent::{Agent, Environment};
use crate::extensions::mcp::{Scope, files};
use crate::protocol::*;
use crate::tools::{Context, permit};
use crate::util::{counted, one_line};

/// How long `/mcp` waits for the servers when a user is there. The inspector then opens while some are still starting.
const SERVER_START_TIMEOUT: Duration = Duration::from_secs(3);

impl Agent {
    /// Runs a command about the project's context and returns its response, or `None` if work has begun or the response
    /// will follow.
    pub(in crate::agent) fn run_context_command(
        &mut self,
        journal: &mut SessionState,
        slash_command: ContextCommand,
    ) -> Result<Option<Response>> {
        let project_context = self.model.project_context.clone();
        let settings = self.environment.settings.clone();
        if matches!(
            slash_command,
            ContextCommand::Instructions { reload: true } | ContextCommand::Skills { reload: true }
        ) {
            project_context.reread(journal);
        }
        let done = match slash_command {
            ContextCommand::Instructions { .. } => {
                let setup = self.model.known().unwrap_or_else(|| self.model.assumed_setup().into());
                return Ok(Some(reports::instructions(&setup.sections.instructions)));
            }
            ContextCommand::Skills { .. } => {
                return Ok(Some(reports::skills(&project_context.reading(), &journal.history())));
            }
            ContextCommand::Memory => return Ok(Some(reports::notes(&memory::load(&settings)?))),
            ContextCommand::Activate(name) => {
                let name = name.trim_start_matches('$');
                match skills::activation(name, &journal.history(), &self.model)? {
                    Some(text) => {
                        journal.add_between_turns(&format!("The Skill {name} is active."), vec![Message::Note(text)])
                    }
                    None => return Ok(Some(Response::Done(format!("{name} is active already")))),
                }
                format!("Activated {name}")
            }
            ContextCommand::Remember(mut note) => {
                settings.keys.mask(&mut note);
                let number = memory::remember(&settings, &note)?;
                journal.add_between_turns(&format!("Remembered: {}", one_line(&note)), Vec::new());
                format!("Saved as note {number}")
            }
            ContextCommand::Forget(number) => {
                let gone = memory::forget(&settings, number)?;
                let mut reading = (*project_context.reading()).clone();
                let told = gone.iter().filter(|note| memory::is_told(note, &journal.history()));
                let retractions = told.map(|note| memory::removed(note)).collect();
                journal.add_between_turns(&format!("Forgot: {}", gone.join("; ")), retractions);
                reading.notes.retain(|note| !gone.contains(note));
                project_context.publish(reading);
                format!("Removed {}", counted(gone.len(), "note"))
            }
            ContextCommand::Servers => {
                self.send_servers();
                return Ok(None);
            }
            ContextCommand::ChangeServers(change) => {
                if let ServerChange::Restart(name) = &change {
                    ensure!(
                        project_context.context_snapshot().servers.iter().any(|server| server.definition.name == *name),
                        "there is no server {name}; see /mcp"
                    );
                }
                self.start(journal, |agent, context| {
                    change_servers(change, agent.environment.clone(), agent.model.clone(), context)
                });
                return Ok(None);
            }
        };
        self.model.show_context(journal);
        Ok(Some(Response::Done(done)))
    }

    fn send_servers(&self) {
        let model = self.model.clone();
        let journal = self.environment.journal.clone();
        let patience = if self.environment.client_mode.can_ask() { SERVER_START_TIMEOUT } else { Duration::MAX };
        self.environment.journal.respond_later(async move {
            let project_context = model.project_context.clone();
            let starting = tokio::spawn(async move { project_context.start_servers(&journal).await });
            let _ = tokio::time::timeout(patience, starting).await;
            Ok(inspect(&model))
        });
    }
}

fn inspect(model: &ActiveModel) -> Response {
    let of_window = model.known().map(|setup| setup.sections.crowding.clone()).unwrap_or_default();
    reports::servers(
        &model.project_context.context_snapshot(),
        &of_window,
        model.settings.workspace.join(".mcp.json").exists(),
    )
}

async fn change_servers(
    change: ServerChange,
    environment: Arc<Environment>,
    model: Arc<ActiveModel>,
    context: Context,
) -> End {
    let project_context = &model.project_context;
    let journal = &environment.journal;
    let prepared = match change {
        ServerChange::Trust => ask_for_trust(&environment, &context).await,
        ServerChange::Untrust => files::untrust(&environment.settings).map(drop),
        ServerChange::Reload | ServerChange::Restart(_) => Ok(()),
    };
    match prepared {
        _ if context.cancel.is_cancelled() => return End::Stopped,
        Err(error) => return End::Failed(format!("Not done: {error:#}")),
        Ok(()) => {}
    }
    let is_meant = |name: &String| change == ServerChange::Reload || change == ServerChange::Restart(name.clone());
    mcp_servers::stop(project_context.redefine_servers(|server| {
        is_meant(&server.name) || (change == ServerChange::Trust && server.scope == Scope::Project)
    }))
    .await;
    if !project_context.start_for(journal, &context.cancel).await {
        return End::Stopped;
    }
    let response = inspect(&model);
    journal.lock().emit(EventKind::Response(Ok(response)));
    End::Answered(Outcome::Complete, String::new())
}

async fn ask_for_trust(environment: &Environment, context: &Context) -> Result<()> {
    let file = files::File::read(&environment.settings, Scope::Project)?;
    let question = ApprovalRequest::External {
        question: "Trust the project's .mcp.json?".to_owned(),
        text: file.review()?,
        is_json: true,
        caution: files::TRUST_CAUTION.to_owned(),
        rules: Vec::new(),
    };
    ensure!(environment.client_mode.can_ask(), "nobody can be asked; run `zcoder-gui mcp trust`");
    let approver = Approver { environment, cancel: &context.cancel };
    permit(question, context, &approver).await.ok().context("you refused")?;
    file.trust()
}
