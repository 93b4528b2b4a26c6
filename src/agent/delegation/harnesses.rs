//! Turns in which another harness does the work.

use serde_json::json;

use crate::agent::Agent;
use crate::agent::context::prompts;
use crate::agent::session::journal::SessionState;
use crate::agent::session::tool_card::Card;
use crate::agent::turn::End;
use crate::agent::turn::context::{Origin, TurnContext};
use crate::config::Settings;
use crate::extensions::harness::{self, Run};
use crate::protocol::*;
use crate::store::lists;
use crate::tools::{Supervisor, ToolOutput};
use crate::workspace::process::output::abridge_characters;
use crate::workspace::snapshots::ChangeScope;

pub fn installed(settings: &Settings) -> Vec<Harness> {
    Harness::ALL.into_iter().filter(|harness| harness::program(*harness, settings).is_ok()).collect()
}

impl Agent {
    /// Starts a turn in which another harness does the work. A request that cannot start goes back to the draft.
    pub(crate) fn begin_harness_request(
        &mut self,
        journal: &mut SessionState,
        mut harness_request: HarnessRequest,
    ) -> Result<(), String> {
        self.environment.settings.keys.mask(&mut harness_request.request);
        let (run, model) = self
            .prepare(&harness_request, journal.status().policy)
            .inspect_err(|_| journal.emit(EventKind::Returned(harness_request.line())))?;
        let recorder = self.open_turn(journal, &harness_request.request);
        journal.add(Body::Request(harness_request.line()));
        // The note is stored before the worker starts, so that the model hears of it after a crash too.
        if harness_request.is_worker {
            journal.append(Message::Note(prompts::worker_began(harness_request.harness)));
        }
        self.begin_turn_task(journal, recorder, Origin::User, |cx| carry_out(cx, harness_request, run, model))
            .takes_steering = false;
        Ok(())
    }

    fn prepare(&self, harness_request: &HarnessRequest, policy: Policy) -> Result<(Run, String), String> {
        let settings = &self.environment.settings;
        let harness = harness_request.harness;
        let objection = match policy {
            Policy { each_command: true, .. } => Some("the sysadmin profile asks before each command"),
            Policy { read_only: true, .. } => Some("the session is read-only"),
            Policy { edits: Permission::Deny, .. } => Some("edits are denied"),
            Policy { commands: Permission::Deny, .. } => Some("commands are denied"),
            _ => None,
        };
        if let Some(reason) = objection.filter(|_| harness_request.is_worker) {
            return Err(format!("No worker can run, as {reason}. /{} consults without the !", harness.name()));
        }
        harness::program(harness, settings).map_err(|error| {
            let others: Vec<_> = installed(settings).iter().map(|other| format!("/{}", other.name())).collect();
            if others.is_empty() { error.to_string() } else { format!("{error}. Installed: {}", others.join(", ")) }
        })?;
        let model = match harness {
            Harness::OpenCode => {
                self.opencode_model()?.ok_or("OpenCode has no model yet. /opencode alone lets you choose one")?
            }
            _ => harness::choice(harness, settings).model.clone(),
        };
        Ok((Run::new(harness_request, &model, settings).map_err(|error| format!("{error:#}"))?, model))
    }

    /// Returns OpenCode's model: the one chosen in this run, else the one in the settings, else the one last chosen in
    /// the workspace.
    fn opencode_model(&self) -> Result<Option<String>, String> {
        let Settings { home, workspace, team, .. } = &*self.environment.settings;
        let named =
            self.opencode_model.clone().or(Some(team.harnesses.opencode.model.clone()).filter(|name| !name.is_empty()));
        match (named, home) {
            (None, Some(home)) => {
                Ok(lists::load(home, lists::OPENCODE_MODEL, workspace).map_err(|error| error.to_string())?.pop())
            }
            (named, _) => Ok(named),
        }
    }

    pub(crate) fn set_opencode_model(&mut self, name: String) -> Result<String, String> {
        if !harness::is_opencode_model(&name) {
            return Err("/opencode-model takes PROVIDER/MODEL, as `opencode models` lists them".into());
        }
        let Settings { home, workspace, .. } = &*self.environment.settings;
        self.opencode_model = Some(name.clone());
        let saved = home
            .as_ref()
            .map(|home| lists::change(home, lists::OPENCODE_MODEL, workspace, |list| *list = vec![name.clone()]));
        saved
            .transpose()
            .map_err(|error| format!("The choice holds for this run, and cannot be remembered. {error}"))?;
        Ok(format!("OpenCode will use {name}"))
    }

    pub(crate) fn begin_listing_opencode_models(&mut self, journal: &mut SessionState) {
        let in_use = self.opencode_model().ok().flatten();
        self.start(journal, |agent, context| {
            let environment = agent.environment.clone();
            async move {
                let doing = "listing its models".to_owned();
                environment
                    .journal
                    .lock()
                    .emit(EventKind::Activity(Activity::SubAgent { who: Harness::OpenCode.title().into(), doing }));
                let names = match harness::opencode_models(&environment.settings, &context.cancel).await {
                    Ok(Some(names)) => names,
                    Ok(None) => return End::Stopped,
                    Err(error) => return End::Failed(format!("{error:#}")),
                };
                let way = |name: &String| {
                    SetupOption::new(
                        name,
                        if in_use.as_ref() == Some(name) { "in use" } else { "" },
                        format!("/opencode-model {name}"),
                    )
                };
                let offer = SetupPrompt {
                    title: "Choose OpenCode's model".into(),
                    text: String::new(),
                    options: names.iter().map(way).collect(),
                };
                environment.journal.lock().emit(EventKind::Response(Ok(Response::SetupPrompt(offer))));
                End::Answered(Outcome::Complete, String::new())
            }
        });
    }
}

async fn carry_out(cx: TurnContext, harness_request: HarnessRequest, run: Run, model: String) -> End {
    let HarnessRequest { harness, is_worker, request } = &harness_request;
    let settings = &cx.environment.settings;
    let (role, doing) =
        if *is_worker { (QuoteRole::Worker, "working") } else { (QuoteRole::Consultation, "consulting, read-only") };
    let card = ToolCard {
        by_user: true,
        arguments: vec![("model".into(), model)],
        ..ToolCard::new(harness.name(), doing.into())
    };
    let card = Card::add(&cx, card);
    let began = std::time::Instant::now();
    card.announce(&json!({"request": request}));
    card.starting(is_worker.then_some(ChangeScope::Everything)).await;
    cx.journal()
        .lock()
        .emit(EventKind::Activity(Activity::SubAgent { who: harness.title().into(), doing: doing.into() }));
    let result = if cx.tool_context.cancel.is_cancelled() {
        Ok(None)
    } else {
        run.answer(&|elapsed| card.progress(StyledOutput::default(), elapsed), &cx.tool_context.cancel).await
    };
    card.finished().await;

    let has_answered = matches!(result, Ok(Some(_)));
    let limits = &settings.team.harnesses;
    let (outcome, mut text, mut complaint) = match result {
        Ok(Some((answer, complaint))) => ("answered", answer, complaint),
        Ok(None) => ("stopped", "Stopped before it had answered.".to_owned(), String::new()),
        Err(error) => ("failed", format!("{error:#}"), String::new()),
    };
    for text in [&mut text, &mut complaint] {
        settings.keys.mask(text);
    }
    let text = abridge_characters(&text, limits.max_output);
    let mut journal = cx.journal().lock();
    let hint = if *is_worker { "; /diff shows what it changed, and /undo takes that back" } else { "" };
    let report = ToolOutput {
        succeeded: has_answered,
        elapsed: Some(began.elapsed()),
        shown: Some(StyledOutput::plain(complaint)),
        ..ToolOutput::success(format!("{outcome}{hint}"), text.clone())
    };
    card.close(&report, &mut journal);
    // How far a worker has come matters even if it has failed.
    if has_answered || *is_worker {
        let [request, result] = [(request, limits.max_request), (&text, limits.max_history)]
            .map(|(text, most)| abridge_characters(text, most));
        journal.append(Message::Note(prompts::harness_result(&harness_request, &request, &result)));
    }
    if has_answered {
        let heading = format!("{} {} · untrusted", harness.title(), if *is_worker { "reports" } else { "advises" });
        journal.add(Body::Quote(Quote { role, heading, text: text.clone() }));
        End::Answered(Outcome::Complete, text)
    } else if cx.tool_context.cancel.is_cancelled() {
        End::Stopped
    } else {
        End::Failed(text)
    }
}
