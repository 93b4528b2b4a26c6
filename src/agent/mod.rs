//! The agent: takes ops, runs one turn at a time, and answers queries beside it.

mod batch;
mod exchange;
mod guards;
mod journal;
mod profile;
mod prompt;
mod queries;
mod turn;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use journal::Journal;
use profile::Model;
use queries::PathFinder;
use tokio::task::{AbortHandle, JoinError, JoinHandle};
use tokio_util::sync::CancellationToken;
use turn::{End, Turn};

use crate::config::Settings;
use crate::model::{self, Failure};
use crate::protocol::*;
use crate::store::{self, Store};
use crate::tools::Ledger;
use crate::workspace::{Workspace, git};

/// What stays the same for as long as the agent runs.
struct Environment {
    settings: Arc<Settings>,
    workspace: Workspace,
    journal: Journal,
    attended: bool,
}

struct Running {
    task: JoinHandle<(End, Usage)>,
    cancel: CancellationToken,
    began: Instant,
}

struct Agent {
    environment: Arc<Environment>,
    model: Arc<Model>,
    ledgers: HashMap<SessionId, Arc<Ledger>>,
    paths: PathFinder,
    running: Option<Running>,
    preparing: Option<AbortHandle>,
    listing: Option<AbortHandle>,
}

/// Serves one client until it hangs up. `attended` says that someone is there to answer approvals,
/// and to type while the model warms up.
pub async fn serve(settings: Settings, attended: bool, mut link: AgentEnd) -> store::Result<()> {
    let mut agent = Agent::new(settings, attended, link.events.clone())?;
    loop {
        let turn = async {
            match &mut agent.running {
                Some(running) => (&mut running.task).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            result = turn => agent.end_turn(result),
            op = link.next() => match op {
                Some(op) => agent.handle(op),
                None => break,
            },
        }
    }
    // A write in progress finishes, and a command's process group is killed.
    if let Some(running) = agent.running {
        running.cancel.cancel();
        let _ = running.task.await;
    }
    Ok(())
}

/// What a client can show before the agent has said anything.
pub fn initial_status(settings: &Settings) -> Status {
    Status {
        model: settings.model.clone(),
        server: settings.host.to_string(),
        project: settings.project(),
        policy: Ledger::new(settings).policy(),
        readiness: if settings.warmup { Readiness::WarmingUp } else { Readiness::Ready },
        capabilities: vec![Capability::ChooseModel, Capability::Sessions],
        ..Status::default()
    }
}

impl Agent {
    fn new(settings: Settings, attended: bool, events: EventSender) -> store::Result<Self> {
        let settings = Arc::new(settings);
        let workspace = Workspace::new(settings.workspace.clone(), settings.home.clone());
        let status = Status { branch: git::branch(&workspace), ..initial_status(&settings) };
        let journal = Journal::new(Store::in_memory()?, events, new_session_id(), status);
        let model = Model::new(settings.model.clone(), model::provider(&settings), settings.clone());
        let paths = PathFinder::start(workspace.clone(), journal.clone());
        let environment = Arc::new(Environment { settings, workspace, journal, attended });
        let mut agent =
            Self { environment, model, ledgers: HashMap::new(), paths, running: None, preparing: None, listing: None };
        agent.prepare_model();
        Ok(agent)
    }

    fn handle(&mut self, op: Op) {
        let journal = self.environment.journal.clone();
        match op {
            Op::Sync => journal.lock().sync(),
            Op::Cancel => self.running.iter().for_each(|running| running.cancel.cancel()),
            Op::Answer(id, answer) => journal.lock().answer(id, answer),
            Op::LoadPage(request) => journal.lock().send_page(request),
            Op::LoadDetail(entry) => journal.lock().send_detail(entry),
            Op::Export(folds) => journal.lock().survey(|entries| EventKind::Exported(export(entries, &folds))),
            Op::Find(query) => {
                journal.lock().survey(|entries| EventKind::Found { matches: find(entries.iter(), &query), query })
            }
            Op::FindPaths { query, rescan } => self.paths.find(query, rescan),
            Op::ReadDocument(path) => queries::send_document(self.environment.workspace.clone(), journal, path),
            Op::ListModels => self.list_models(),
            op if self.running.is_some() => {
                if let Op::Submit { text: request, .. } = op {
                    journal.lock().emit(EventKind::Returned(request));
                }
                journal.lock().emit(EventKind::Notice(Notice::warning("Still working; stop it first")));
            }
            Op::Submit { text, documents } => self.begin_turn(text, documents),
            Op::SelectModel(name) => {
                self.model = Model::new(name, self.model.provider.clone(), self.environment.settings.clone());
                self.prepare_model();
            }
            Op::NewSession => {
                let unused = std::iter::repeat_with(new_session_id).find(|id| !self.ledgers.contains_key(id));
                if let Some(id) = unused {
                    self.open_session(id);
                }
            }
            Op::OpenSession(id) if self.ledgers.contains_key(&id) => self.open_session(id),
            Op::OpenSession(id) => {
                journal.lock().emit(EventKind::Notice(Notice::error(format!("There is no session {}", id.0))))
            }
        }
    }

    /// What the user allowed belongs to one conversation.
    fn ledger(&mut self) -> Arc<Ledger> {
        let session = self.environment.journal.lock().session().clone();
        self.ledgers.entry(session).or_insert_with(|| Arc::new(Ledger::new(&self.environment.settings))).clone()
    }

    fn open_session(&mut self, id: SessionId) {
        self.environment.journal.lock().open(id);
        let policy = self.ledger().policy();
        self.environment.journal.lock().update_status(|status| status.policy = policy);
    }

    fn begin_turn(&mut self, request: String, documents: Vec<String>) {
        let (ledger, cancel) = (self.ledger(), CancellationToken::new());
        let mut journal = self.environment.journal.lock();
        journal.begin_turn(&request);
        let turn = Turn::new(self.environment.clone(), self.model.clone(), ledger, journal.history(), cancel.clone());
        self.running =
            Some(Running { task: tokio::spawn(turn.run(request, documents)), cancel, began: Instant::now() });
    }

    fn end_turn(&mut self, result: Result<(End, Usage), JoinError>) {
        let elapsed = self.running.take().map(|running| running.began.elapsed()).unwrap_or_default();
        let (end, usage) =
            result.unwrap_or_else(|error| (End::Failed(format!("The turn crashed: {error}")), Usage::default()));
        let branch = git::branch(&self.environment.workspace);
        let mut journal = self.environment.journal.lock();
        let (outcome, answer) = match end {
            End::Answered(outcome, answer) => (outcome, Some(answer)),
            End::Stopped => (Outcome::Stopped, None),
            End::Failed(reason) => {
                journal.add(Body::Notice(Notice::error(reason)));
                (Outcome::Failed, None)
            }
        };
        journal.update_status(|status| status.branch = branch);
        journal.end_turn(TurnSummary { outcome, elapsed, usage }, answer);
    }

    /// Learns about the model, and loads it while the user types. A request does not interrupt
    /// this, since Ollama abandons a load whose client has left.
    fn prepare_model(&mut self) {
        let (environment, model) = (self.environment.clone(), self.model.clone());
        let warm = environment.attended && environment.settings.warmup;
        self.preparing.take().inspect(AbortHandle::abort);
        environment.journal.lock().update_status(|status| {
            (status.model, status.context_window) = (model.name.clone(), None);
            status.readiness = if warm { Readiness::WarmingUp } else { Readiness::Ready };
        });
        let task = tokio::spawn(async move {
            let journal = &environment.journal;
            let prepared = async {
                let profile = model.profile().await?;
                journal.lock().update_status(|status| status.context_window = Some(profile.window));
                if !profile.facts.calls_tools {
                    let text = format!("No tools: {} can only chat, and cannot read or change files.", model.name);
                    journal.lock().emit(EventKind::Notice(Notice::warning(text)));
                }
                if warm && !profile.facts.in_cloud { model.warm_up(profile).await } else { Ok(()) }
            };
            let readiness = match prepared.await {
                // Eight tokens may well end inside a tool call.
                Err(error) if error.kind != Failure::MalformedCall => Readiness::Unavailable(error.message),
                _ => Readiness::Ready,
            };
            journal.lock().update_status(|status| {
                if status.model == model.name {
                    status.readiness = readiness;
                }
            });
        });
        self.preparing = Some(task.abort_handle());
    }

    fn list_models(&mut self) {
        let (journal, provider) = (self.environment.journal.clone(), self.model.provider.clone());
        let task = tokio::spawn(async move {
            let models = provider.models().await.map_err(|error| error.message);
            journal.lock().emit(EventKind::Models(models));
        });
        self.listing.replace(task.abort_handle()).inspect(AbortHandle::abort);
    }
}

/// Seconds since the epoch and a small number, the shape of zcoder's ids.
fn new_session_id() -> SessionId {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    SessionId(format!("{}_{}", now.as_secs(), (now.subsec_micros() ^ std::process::id()) % 32768))
}
