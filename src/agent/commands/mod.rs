//! Carries out the slash commands that belong to the agent.

pub(super) mod reports;

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::Agent;
use super::context::prompts;
use super::models::onboarding::setup_tasks::SetupTask;
use super::models::selection::LoadReason;
use super::models::{costs, onboarding};
use super::panic_guard::off_thread;
use super::session::journal::SessionState;
use super::session::undo::{UndoAction, backup_list, missing_snapshots};
use super::turn::checks;
use crate::config::{Kind, WINDOWS};
use crate::protocol::*;
use crate::store::SavedTurn;
use crate::util::counted;

/// How long a report waits for the provider before it does without the answer.
const REPORT_QUERY_TIMEOUT: Duration = Duration::from_secs(2);

impl Agent {
    /// Runs a slash command and returns its response, or `None` if work has begun or the response will follow.
    pub(super) fn run_slash_command(
        &mut self,
        journal: &mut SessionState,
        slash_command: SlashCommand,
    ) -> Result<Option<Response>, String> {
        if slash_command.needs_idle() {
            if self.running.is_some() {
                return Err(BUSY.to_owned());
            }
            let seen = journal.next_entry();
            journal.claim()?;
            if journal.next_entry() != seen {
                return Err("The session has moved on elsewhere. Have a look, and then ask again.".into());
            }
        }
        let done = |text: String| Ok(Some(Response::Done(text)));
        match slash_command {
            SlashCommand::Choose(choice) => self.choose(journal, choice, LoadReason::SlashCommand)?,
            SlashCommand::ListModels => self.list_models(true),
            SlashCommand::ListProviders => {
                return Ok(Some(Response::SetupPrompt(onboarding::providers(
                    &self.servers,
                    &self.environment.settings,
                    &self.model.server.name,
                ))));
            }
            SlashCommand::ShowHost => return done(self.model.server.host.argument()),
            SlashCommand::Pull(_) if self.model.server.kind != Kind::Ollama => {
                return Err("Only Ollama can pull models; see /provider".into());
            }
            SlashCommand::Pull(name) => self.begin_setup_task(journal, SetupTask::Pull(name)),
            SlashCommand::SetUp(step) => self.begin_setup_task(journal, self.setup_task_for(&step)?),
            SlashCommand::Undo => {
                let last = turns(journal)?.len();
                return self.run_slash_command(journal, SlashCommand::Rewind(last));
            }
            SlashCommand::ListTurns => {
                return Ok(Some(Response::Turns(turns(journal)?.into_iter().map(|turn| turn.request).collect())));
            }
            SlashCommand::Rewind(number) => {
                let mut all = turns(journal)?;
                let index = number.checked_sub(1).filter(|index| *index < all.len());
                let turns = all.split_off(
                    index.ok_or_else(|| format!("There is no turn {number}; they go from 1 to {}", all.len()))?,
                );
                self.begin_undo(journal, UndoAction::Back { first: turns[0].id, turns });
            }
            SlashCommand::Redo => {
                let undo = journal.read(|database, session| database.last_undo(session)).flatten();
                self.begin_undo(journal, UndoAction::Forward(undo.ok_or("There is nothing to redo")?));
            }
            SlashCommand::ListBackups => self.send_backups(journal),
            SlashCommand::Recover { backup, path } => self.begin_undo(journal, UndoAction::Recover { backup, path }),
            SlashCommand::Diff => self.send_changes(journal),
            SlashCommand::ListQueue | SlashCommand::ResumeQueue | SlashCommand::DropQueued(_)
                if journal.queue().is_empty() =>
            {
                return done("No message is waiting".into());
            }
            SlashCommand::ListQueue => return Ok(Some(reports::queue(journal.queue()))),
            SlashCommand::ResumeQueue => {
                journal.resume_queue();
                self.begin_queued_turn(journal);
            }
            SlashCommand::DropQueued(id) => {
                journal.claim()?;
                return match journal.discard(|input| input.id == id || id == "all") {
                    0 => Err(format!("No message {id} is waiting; see /queue")),
                    count => done(format!("Dropped {}", counted(count, "message"))),
                };
            }
            SlashCommand::Context => self.send_context(),
            SlashCommand::SetWindow(Some(tokens)) if !WINDOWS.contains(&tokens) => {
                return Err(format!("A context window has from {} to {} tokens", WINDOWS.start(), WINDOWS.end()));
            }
            SlashCommand::SetWindow(tokens) => return self.set_window(journal, tokens).and_then(done),
            SlashCommand::Compact => self.begin_compaction(journal),
            SlashCommand::ListTasks => return Ok(Some(self.environment.tasks.report(journal.id()))),
            SlashCommand::CancelTask(id) => {
                return match self.environment.tasks.cancel(&id) {
                    0 => Err("No such task is running; see /tasks".into()),
                    count => done(format!("Stopping {}", counted(count, "task"))),
                };
            }
            SlashCommand::Check(command) => return checks::set(&self.environment.settings, &command).and_then(done),
            SlashCommand::ListPermissions => return self.environment.permissions(journal).map(Some),
            SlashCommand::RemoveRule(which) => {
                let mut tool_states = vec![self.tool_state(journal)];
                tool_states.extend(self.running.as_ref().map(|running| running.tool_state.clone()));
                return self.environment.remove_permission(journal, &tool_states, &which).map(Some);
            }
            SlashCommand::ProjectContext(slash_command) => {
                return self
                    .run_context_command(journal, slash_command)
                    .map_err(|error| format!("Not done: {error:#}"));
            }
            SlashCommand::Goal(slash_command) => return self.run_goal_command(journal, slash_command),
            SlashCommand::ShowPlan | SlashCommand::ClearPlan if journal.agenda().plan.is_empty() => {
                return done("There is no plan".into());
            }
            SlashCommand::ShowPlan => return Ok(Some(reports::plan(&journal.agenda().plan))),
            SlashCommand::ClearPlan => {
                journal.add_between_turns("Dropped the plan.", vec![Message::Note(prompts::PLAN_DROPPED.into())]);
                journal.update_agenda(|agenda| agenda.plan.clear());
                return done("Dropped the plan".into());
            }
            SlashCommand::ReadOnly(wanted) => {
                journal.claim()?;
                let read_only = wanted.unwrap_or(!journal.status().policy.read_only);
                self.tool_state(journal).set_read_only(read_only);
                if let Some(running) = &self.running {
                    running.tool_state.set_read_only(read_only);
                }
                journal.set_read_only(read_only);
                self.show_policy(journal);
                return done(if read_only { "Read-only is on" } else { "Read-only is off" }.into());
            }
            SlashCommand::HarnessRequest(harness_request) => self.begin_harness_request(journal, harness_request)?,
            SlashCommand::ListOpenCodeModels => self.begin_listing_opencode_models(journal),
            SlashCommand::SetOpenCodeModel(name) => return self.set_opencode_model(name).and_then(done),
            SlashCommand::Relay(slash_command) => return self.run_relay_command(slash_command),
            SlashCommand::Debug => {
                let result = self.model.tracer.toggle(journal.id());
                journal.update_status(|status| status.is_tracing = self.model.tracer.is_recording());
                return Ok(Some(reports::trace(result.map_err(|error| format!("{error:#}"))?)));
            }
            SlashCommand::Status => self.send_status(),
            SlashCommand::Cost => return Ok(Some(costs::report(&self.model, journal.header().accounting))),
            SlashCommand::Session => return Ok(Some(reports::session(&self.model, journal))),
            SlashCommand::Rename(mut title) => {
                self.environment.settings.keys.mask(&mut title);
                return journal.rename(&title).and_then(|()| done("Renamed the session".into()));
            }
        }
        Ok(None)
    }

    fn send_changes(&self, journal: &mut SessionState) {
        let snapshots = self.environment.snapshots(journal.id());
        let mut turns = turns(journal).unwrap_or_default();
        // The running turn is left out, as its latest call may be between its snapshots.
        turns.retain(|turn| Some(turn.id) != journal.turn());

        let is_idle = self.running.is_none() && journal.status().saving != Saving::Elsewhere;
        self.environment.journal.respond_later(off_thread(move || {
            if is_idle {
                // A step that cannot be closed counts as missing.
                let _ = snapshots.close_interrupted(&CancellationToken::new());
            }
            let response = snapshots.review().map(|mut review| {
                review.changes.caveats.extend(missing_snapshots(&turns, &review));
                if review.changes == Changes::default() {
                    Response::Done("This session has changed no files".into())
                } else {
                    Response::Changes(review.changes)
                }
            });
            response.map_err(|error| format!("The snapshots cannot be read: {error:#}"))
        }));
    }

    fn send_backups(&self, journal: &SessionState) {
        let snapshots = self.environment.snapshots(journal.id());
        self.environment.journal.respond_later(off_thread(move || {
            let backups = snapshots.backups().map_err(|error| format!("The snapshots cannot be read: {error:#}"))?;
            Ok(backup_list(&backups))
        }));
    }

    fn send_status(&self) {
        let journal = self.environment.journal.clone();
        let model = self.model.clone();
        self.environment.journal.respond_later(async move {
            let quota = tokio::time::timeout(REPORT_QUERY_TIMEOUT, model.provider.quota());
            // Before the first request, the server has yet to be asked about the model.
            let setup = tokio::time::timeout(REPORT_QUERY_TIMEOUT, model.setup());
            let (quota, _) = tokio::join!(quota, setup);
            model.show_context(&mut journal.lock());
            let quota = quota.ok().flatten();
            Ok(reports::status(&model, quota, &journal.lock()))
        });
    }

    fn send_context(&self) {
        let journal = self.environment.journal.clone();
        let model = self.model.clone();
        self.environment.journal.respond_later(async move {
            let setup = tokio::time::timeout(REPORT_QUERY_TIMEOUT, model.setup()).await.ok().and_then(Result::ok);
            Ok(reports::context(&model, setup.as_deref(), &journal.lock()))
        });
    }
}

fn turns(journal: &mut SessionState) -> Result<Vec<SavedTurn>, String> {
    let turns = journal.read(|database, session| database.turns(session)).filter(|turns| !turns.is_empty());
    turns.ok_or_else(|| "There is no turn to take back".to_owned())
}
