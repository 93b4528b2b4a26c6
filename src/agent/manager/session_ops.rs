//! The ops that concern one session, and change no client's selection by themselves.

use std::sync::Arc;

use tokio::task::AbortHandle;

use super::named_inputs;
use super::saved_sessions::SavedSessions;
use crate::agent::commands::{self, Handoff};
use crate::agent::delegation::peers;
use crate::agent::models::selection::LoadReason;
use crate::agent::panic_guard::reply_later;
use crate::agent::queries::documents::{self, SecretAccess};
use crate::agent::queries::paths::PathFinder;
use crate::agent::queries::sessions::Lookups;
use crate::agent::services::{ClientMode, SharedServices};
use crate::agent::session::Session;
use crate::agent::session::journal::JournalState;
use crate::protocol::*;
use crate::workspace::editor;

/// Carries out ops in a session, and runs the queries that are answered later.
pub struct SessionOps {
    paths: PathFinder,
    lookups: Lookups,
    model_listing: Option<AbortHandle>,
}

impl SessionOps {
    pub fn new(services: &Arc<SharedServices>) -> Self {
        let lookups = Lookups::new(services.store.clone());
        Self { paths: PathFinder::start(services.clone()), lookups, model_listing: None }
    }

    /// Carries out an op. All that it does at once is one transaction. A command that leads to another session is left
    /// for the manager to finish.
    pub fn handle(
        &mut self,
        op: Op,
        responder: Responder,
        session: &mut Session,
        saved: &SavedSessions,
    ) -> Option<Handoff> {
        let journal = session.journal.clone();
        let journal = &mut *journal.lock();
        let is_adapter = session.services.client_mode == ClientMode::Adapter;
        // An adapter's user may have no way to ask for a reload. Files that are unchanged cost no cache.
        if is_adapter && !session.is_working() && op.is_stopped_by(AfterCancel::Hold) {
            session.project_context().refresh(journal);
        }
        if let Op::Command(invocation) = op {
            return commands::run(&invocation, session, journal, responder);
        }
        self.carry_out(op, responder, session, journal, saved);
        None
    }

    fn carry_out(
        &mut self,
        op: Op,
        responder: Responder,
        session: &mut Session,
        journal: &mut JournalState,
        saved: &SavedSessions,
    ) {
        let result = match op {
            Op::SetKey(key) => return commands::set_key(key, session, journal, responder),
            Op::Export => return self.lookups.export(journal.defer(responder), journal),
            Op::Find(query) => return self.lookups.find(query, journal.defer(responder), journal),
            Op::SearchSessions(query) => return self.lookups.search(query, journal.defer(responder), journal),
            Op::FindPaths { query, rescan } => {
                return self.paths.find(query, rescan, session, journal.defer(responder));
            }
            Op::ReadDocument(path) => {
                let access = match journal.status().policy.secrets {
                    Permission::Allow => SecretAccess::Allowed,
                    Permission::Ask if session.services.client_mode.is_interactive() => SecretAccess::OnRequest,
                    _ => SecretAccess::Denied,
                };
                let workspace = session.workspace();
                return session.documents.send(
                    path,
                    workspace,
                    access,
                    session.journal.clone(),
                    journal.defer(responder),
                );
            }
            Op::OpenEditor { path, line } => {
                let workspace = session.workspace();
                let chosen = session.services.settings.editor.clone();
                let opening =
                    async move { Ok(editor::open(&workspace, &path, line, chosen).await.map(|()| OpOutput::Done)?) };
                reply_later(journal.defer(responder), opening);
                return;
            }
            Op::ReadPicture(path) => {
                return documents::send_picture(path, session.workspace(), journal.defer(responder));
            }
            Op::ListModels => return self.list_models(session, false, journal.defer(responder)),
            Op::ListModelsThatSee => return self.list_models(session, true, journal.defer(responder)),
            Op::Attach(attachment) => attach(attachment, session, journal),
            Op::LoadAttachment(id) => {
                journal.attachment(&id).map(OpOutput::Attachment).ok_or("It is no longer stored".into())
            }
            Op::Submit { text, documents, delivery } => Ok(session.submit(journal, text, documents, delivery)),
            Op::Input(request) => Ok(OpOutput::Receipt(named_inputs::handle(request, session, journal, saved))),
            Op::LoadPage(request) => Ok(OpOutput::Page(journal.page(request))),
            Op::LoadDetail(entry) => Ok(OpOutput::Detail(journal.large_detail(entry))),
            Op::ReadEntries { session, after } => {
                journal.save_reply();
                let records = saved.read(&session, journal, |database| database.records(&session, after));
                records.map(OpOutput::Entries).map_err(OpError::from)
            }
            op => {
                apply(op, session, journal);
                Ok(OpOutput::Done)
            }
        };
        journal.respond(responder, result);
    }

    /// Lists the provider's models for a picker. Only the latest listing is worth finishing.
    fn list_models(&mut self, session: &Session, needs_vision: bool, responder: Responder) {
        let provider = session.model.active.provider.clone();
        let models = async move {
            let listed = if needs_vision { provider.models_that_see().await } else { provider.models().await };
            Ok(OpOutput::Models(listed.map_err(|error| error.message)?))
        };
        if let Some(earlier) = self.model_listing.replace(reply_later(responder, models)) {
            earlier.abort();
        }
    }
}

/// Takes a client's attachment. Other sessions trust that its id is that of its content.
fn attach(mut attachment: Attachment, session: &Session, journal: &mut JournalState) -> OpResult {
    if !attachment.is_fit_for_model() {
        return Err(format!("{} is damaged, or past the limits for an attachment", attachment.chip()).into());
    }
    if !attachment.is_picture() {
        let mut text = attachment.text().into_owned();
        session.services.settings.keys.mask(&mut text);
        attachment.replace_text(text);
    }
    journal.stage(attachment);
    Ok(OpOutput::Done)
}

/// Carries out an op that has nothing to return.
fn apply(op: Op, session: &mut Session, journal: &mut JournalState) {
    match op {
        Op::Cancel(after) => {
            if session.services.client_mode == ClientMode::Adapter {
                journal.emit(EventKind::Stopping);
            }
            session.cancel(after);
            if after == AfterCancel::Hold {
                peers::hold_relayed_tasks(&session.services, journal);
            }
        }
        Op::Answer(id, answer) => journal.answer(id, answer),
        Op::SaveView(id, view) if id == session.id => journal.save_view(view),
        Op::WarmUp | Op::CheckModel if session.is_working() || journal.status().readiness == Readiness::WarmingUp => {}
        Op::CheckModel => session.model.prepare(journal, LoadReason::Check),
        Op::WarmUp if !session.model.active.is_resident() => session.model.prepare(journal, LoadReason::Start),
        Op::RevealSecret(path) => session.documents.reveal(path),
        Op::OutputWidth(columns) => session.services.exec_policy.set_columns(columns),
        Op::StartShell(terminal) => session.services.shells.start(terminal, &session.id, session.handle()),
        Op::Presenting(is_presenting) => {
            if let Ok(relay) = &session.services.relay {
                relay.inbox().is_presenting = is_presenting;
            }
        }
        _ => {}
    }
}
