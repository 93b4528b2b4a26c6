//! Carries out the slash commands that belong to the agent.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::background::off_thread;
use super::journal::State;
use super::models::Occasion;
use super::onboarding::{self, errands::Errand};
use super::travel::{Journey, backup_list, missing_snapshots};
use super::{Agent, checks, costs, prompt, reports};
use crate::config::{Kind, WINDOWS};
use crate::protocol::*;
use crate::store::SavedTurn;
use crate::tools::counted;

/// After this, a report does without the server.
const PATIENCE: Duration = Duration::from_secs(2);

impl Agent {
    /// `None` if work has begun, or the response will follow.
    pub(super) fn obey(&mut self, journal: &mut State, order: Order) -> Result<Option<Response>, String> {
        if order.needs_idle() {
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
        match order {
            Order::Choose(choice) => self.choose(journal, choice, Occasion::Order)?,
            Order::ListModels => self.list_models(true),
            Order::ListProviders => {
                return Ok(Some(Response::Offer(onboarding::providers(
                    &self.servers,
                    &self.environment.settings,
                    &self.model.server.name,
                ))));
            }
            Order::ShowHost => return done(self.model.server.host.argument()),
            Order::Pull(_) if self.model.server.kind != Kind::Ollama => {
                return Err("Only Ollama can pull models; see /provider".into());
            }
            Order::Pull(name) => self.begin_errand(journal, Errand::Pull(name)),
            Order::SetUp(step) => self.begin_errand(journal, self.errand_for(&step)?),
            Order::Undo => {
                let last = turns(journal)?.len();
                return self.obey(journal, Order::Rewind(last));
            }
            Order::ListTurns => {
                return Ok(Some(Response::Turns(turns(journal)?.into_iter().map(|turn| turn.request).collect())));
            }
            Order::Rewind(number) => {
                let mut all = turns(journal)?;
                let index = number.checked_sub(1).filter(|index| *index < all.len());
                let turns = all.split_off(
                    index.ok_or_else(|| format!("There is no turn {number}; they go from 1 to {}", all.len()))?,
                );
                self.begin_travel(journal, Journey::Back { first: turns[0].id, turns });
            }
            Order::Redo => {
                let undo = journal.read(|database, session| database.last_undo(session)).flatten();
                self.begin_travel(journal, Journey::Forward(undo.ok_or("There is nothing to redo")?));
            }
            Order::ListBackups => self.send_backups(journal),
            Order::Recover { backup, path } => self.begin_travel(journal, Journey::Recover { backup, path }),
            Order::Diff => self.send_changes(journal),
            Order::ListQueue | Order::ResumeQueue | Order::DropQueued(_) if journal.queue().is_empty() => {
                return done("No message is waiting".into());
            }
            Order::ListQueue => return Ok(Some(reports::queue(journal.queue()))),
            Order::ResumeQueue => {
                journal.resume_queue();
                self.begin_queued_turn(journal);
            }
            Order::DropQueued(id) => {
                journal.claim()?;
                return match journal.discard(|input| input.id == id || id == "all") {
                    0 => Err(format!("No message {id} is waiting; see /queue")),
                    count => done(format!("Dropped {}", counted(count, "message", "messages"))),
                };
            }
            Order::Context => self.send_context(),
            Order::SetWindow(Some(tokens)) if !WINDOWS.contains(&tokens) => {
                return Err(format!("A context window has from {} to {} tokens", WINDOWS.start(), WINDOWS.end()));
            }
            Order::SetWindow(tokens) => return self.set_window(journal, tokens).and_then(done),
            Order::Compact => self.begin_compaction(journal),
            Order::ListTasks => return Ok(Some(self.environment.tasks.report(journal.id()))),
            Order::CancelTask(id) => {
                return match self.environment.tasks.cancel(&id) {
                    0 => Err("No such task is running; see /tasks".into()),
                    count => done(format!("Stopping {}", counted(count, "task", "tasks"))),
                };
            }
            Order::Check(command) => return checks::set(&self.environment.settings, &command).and_then(done),
            Order::ListPermissions => return self.environment.permissions(journal).map(Some),
            Order::RemoveRule(which) => {
                let mut ledgers = vec![self.ledger(journal)];
                ledgers.extend(self.running.as_ref().map(|running| running.ledger.clone()));
                return self.environment.remove_permission(journal, &ledgers, &which).map(Some);
            }
            Order::Knowledge(order) => {
                return self.consult(journal, order).map_err(|error| format!("Not done: {error:#}"));
            }
            Order::Goal(order) => return self.steer_goal(journal, order),
            Order::ShowPlan | Order::ClearPlan if journal.agenda().plan.is_empty() => {
                return done("There is no plan".into());
            }
            Order::ShowPlan => return Ok(Some(reports::plan(&journal.agenda().plan))),
            Order::ClearPlan => {
                journal.add_aside("Dropped the plan.", vec![Message::Note(prompt::PLAN_DROPPED.into())]);
                journal.update_agenda(|agenda| agenda.plan.clear());
                return done("Dropped the plan".into());
            }
            Order::ReadOnly(wanted) => {
                journal.claim()?;
                let read_only = wanted.unwrap_or(!journal.status().policy.read_only);
                self.ledger(journal).set_read_only(read_only);
                self.running.iter().for_each(|running| running.ledger.set_read_only(read_only));
                journal.set_read_only(read_only);
                self.show_policy(journal);
                return done(if read_only { "Read-only is on" } else { "Read-only is off" }.into());
            }
            Order::Commission(commission) => self.begin_commission(journal, commission)?,
            Order::ListOpenCodeModels => self.begin_listing_opencode_models(journal),
            Order::SetOpenCodeModel(name) => return self.set_opencode_model(name).and_then(done),
            Order::Relay(order) => return self.steer_relay(order),
            Order::Debug => {
                let result = self.model.tracer.toggle(journal.id());
                journal.update_status(|status| status.is_tracing = self.model.tracer.is_recording());
                return Ok(Some(reports::trace(result.map_err(|error| format!("{error:#}"))?)));
            }
            Order::Status => self.send_status(),
            Order::Cost => return Ok(Some(costs::report(&self.model, journal.header().accounting))),
            Order::Session => return Ok(Some(reports::session(&self.model, journal))),
            Order::Rename(mut title) => {
                self.environment.settings.keys.mask(&mut title);
                return journal.rename(&title).and_then(|()| done("Renamed the session".into()));
            }
        }
        Ok(None)
    }

    fn send_changes(&self, journal: &mut State) {
        let snapshots = self.environment.snapshots(journal.id());
        let mut turns = turns(journal).unwrap_or_default();
        // Its latest call may be between its snapshots.
        turns.retain(|turn| Some(turn.id) != journal.turn());

        let is_idle = self.running.is_none() && journal.status().saving != Saving::Elsewhere;
        self.environment.journal.respond_later(off_thread(move || {
            if is_idle {
                // A step that cannot be closed counts as missing.
                let _ = snapshots.close_interrupted(&CancellationToken::new());
            }
            let response = snapshots.review().map(|mut review| {
                review.changes.caveats.extend(missing_snapshots(&turns, &review));
                match review.changes == Changes::default() {
                    true => Response::Done("This session has changed no files".into()),
                    false => Response::Changes(review.changes),
                }
            });
            response.map_err(|error| format!("The snapshots cannot be read: {error:#}"))
        }));
    }

    fn send_backups(&self, journal: &State) {
        let snapshots = self.environment.snapshots(journal.id());
        self.environment.journal.respond_later(off_thread(move || {
            let backups = snapshots.backups().map_err(|error| format!("The snapshots cannot be read: {error:#}"))?;
            Ok(backup_list(&backups))
        }));
    }

    fn send_status(&self) {
        let (journal, model) = (self.environment.journal.clone(), self.model.clone());
        self.environment.journal.respond_later(async move {
            let quota = tokio::time::timeout(PATIENCE, model.provider.quota()).await.ok().flatten();
            Ok(reports::status(&model, quota, &journal.lock()))
        });
    }

    fn send_context(&self) {
        let (journal, model) = (self.environment.journal.clone(), self.model.clone());
        self.environment.journal.respond_later(async move {
            let setup = tokio::time::timeout(PATIENCE, model.setup()).await.ok().and_then(Result::ok);
            Ok(reports::context(&model, setup.as_deref(), &journal.lock()))
        });
    }
}

fn turns(journal: &mut State) -> Result<Vec<SavedTurn>, String> {
    let turns = journal.read(|database, session| database.turns(session)).filter(|turns| !turns.is_empty());
    turns.ok_or_else(|| "There is no turn to take back".to_owned())
}
