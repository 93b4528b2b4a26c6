//! The requests beside a turn, one at a time: sessions, documents and the queue.

use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;

use super::V1Client;
use super::turn::Stage;
use crate::frontends::remote::client::event_forwarder::NOT_OFFERED;
use crate::frontends::remote::client::http::RequestError;
use crate::frontends::remote::flat::session_id;
use crate::frontends::remote::link::LinkCommand;
use crate::protocol::*;

fn refusal(reason: &str) -> RequestError {
    RequestError::Unsent(reason.to_owned())
}

impl V1Client<'_> {
    pub(crate) async fn run_side_requests(&self, mut ops: UnboundedReceiver<ReceivedOp>) {
        let forwarder = &self.client.forwarder;
        if let Err(error) = self.load_first_session().await {
            self.session_cache().may_be_stale = true;
            forwarder.notify(Notice::error(format!("The session cannot be loaded. {error}")));
        }
        forwarder.show_connection(None);
        self.switches.send_modify(|switches| switches.pending -= 1);
        while let Some(received) = ops.recv().await {
            let done = self.run_side_request(received.op.clone()).await;
            if matches!(received.op, Op::NewSession | Op::OpenSession(_)) {
                self.switches.send_modify(|switches| {
                    switches.pending -= 1;
                    switches.failed += usize::from(done.is_err());
                });
            }
            match done {
                Ok(output) => received.responder.respond(Ok(output)),
                Err(error) => forwarder.fail(received, error),
            }
        }
    }

    async fn load_first_session(&self) -> Result<(), RequestError> {
        let chosen = session_id(&self.session().0);
        match chosen {
            Some(session) => self.load(session).await,
            None if self.has("sessions")
                && let Some(session) = self.client.http.selected_session().await? =>
            {
                self.load(session).await
            }
            None => Ok(()),
        }
    }

    pub(crate) fn session(&self) -> SessionId {
        self.client.forwarder.shown().state.session.clone()
    }

    /// Loads a session. What is on show stays until all of the new transcript has come.
    pub(crate) async fn load(&self, session: SessionId) -> Result<(), RequestError> {
        let records = self.client.http.transcript(&session).await?;
        self.session_cache().replace(session, records, &self.client.forwarder);
        Ok(())
    }

    pub(crate) async fn list_sessions(&self) -> Result<(), RequestError> {
        let rows = self.client.http.sessions(|_| false).await?;
        let sessions: Vec<_> = rows.into_iter().filter(|row| !row.is_empty).map(|row| row.summary).collect();
        self.session_cache().titles =
            sessions.iter().map(|session| (session.id.clone(), session.title.clone())).collect();
        self.session_cache().show_title(&self.client.forwarder);
        self.client.forwarder.emit(EventKind::Sessions(sessions));
        Ok(())
    }

    async fn run_side_request(&self, op: Op) -> Result<OpOutput, RequestError> {
        let http = &self.client.http;
        let forwarder = &self.client.forwarder;
        match op {
            Op::Sync => self.session_cache().show(forwarder),
            Op::ListSessions if self.has("sessions") => {
                // The badge says so if the server is out of reach.
                let _ = self.list_sessions().await;
            }
            Op::WarmUp | Op::CheckModel if self.client.hello.has("model_status") && self.is_idle() => {
                if let Ok(reply) = &http.post("/v1/model/ensure", json!({})).await {
                    self.show_model(reply);
                }
            }
            Op::ListSessions | Op::WarmUp | Op::CheckModel => {}
            Op::NewSession if self.has("sessions") => self.switch(None).await?,
            // A server without sessions has one conversation, under whatever name.
            Op::NewSession if self.session_cache().records.is_empty() => {
                forwarder.shown().state.session = SessionId(fresh_id())
            }
            Op::OpenSession(id) if self.has("sessions") => self.switch(Some(id)).await?,
            Op::ReadEntries { session, after } if session == self.session() => {
                let first = after.map_or(0, |last| last.0 as usize + 1);
                return Ok(OpOutput::Entries(self.session_cache().records.get(first..).unwrap_or_default().to_vec()));
            }
            Op::ReadDocument(path) if self.has("documents") => {
                let read = http.post("/v1/document", json!({"path": path})).await?;
                return Ok(OpOutput::Document(Document {
                    is_secret: false,
                    changes: Vec::new(),
                    path: read.text("path").into(),
                    text: read.text("text").into(),
                }));
            }
            Op::Submit { text, documents, delivery } => {
                self.steer(text, documents, delivery.unwrap_or(Delivery::Steer)).await?
            }
            Op::Input(InputRequest { session, action }) => {
                let answer = self.input(&session, action).await.map_err(|error| match error {
                    RequestError::Refused(404, reason) => InputRefusal::NoSession(reason),
                    error => InputRefusal::Conflict(error.to_string()),
                });
                return Ok(OpOutput::Receipt(answer));
            }
            Op::Command(invocation) => return self.run_queue_command(&invocation).await.map(OpOutput::Command),
            _ => return Err(refusal(NOT_OFFERED)),
        }
        Ok(OpOutput::Done)
    }

    async fn run_queue_command(&self, invocation: &Invocation) -> Result<CommandOutput, RequestError> {
        match LinkCommand::of(invocation) {
            Some(LinkCommand::ListQueue) => Ok(match self.input(&self.session(), InputAction::List).await? {
                InputAnswer::List { pending, .. } if !pending.is_empty() => CommandOutput::sheet(
                    "Queue",
                    vec![("Waiting messages", vec![InfoRow::new("", pending.trim_end())])],
                ),
                _ => CommandOutput::Done("No message is waiting".into()),
            }),
            Some(LinkCommand::DropQueued(id)) => {
                let own = self.session_cache().queue.iter().map(|input| input.id.clone()).collect();
                for id in if id == "all" { own } else { vec![id] } {
                    self.input(&self.session(), InputAction::Drop(id.clone())).await?;
                    self.session_cache()
                        .change_queue(&self.client.forwarder, |queue| queue.retain(|input| input.id != id));
                }
                Ok(CommandOutput::Done("Dropped".into()))
            }
            _ => Err(refusal(NOT_OFFERED)),
        }
    }

    /// Changes to the `wanted` session, or to a new one for `None`.
    async fn switch(&self, wanted: Option<SessionId>) -> Result<(), RequestError> {
        let http = &self.client.http;
        let switch = async {
            let session = match wanted
                .map(|id| session_id(&id.0).ok_or(refusal("That is not the id of a session")))
                .transpose()?
            {
                Some(id) => http.post("/v1/session/select", json!({"id": id})).await.map(|_| id)?,
                None => http.create_session().await?,
            };
            self.load(session).await
        };
        switch.await.inspect_err(|_| self.session_cache().may_be_stale = true)
    }

    pub(crate) async fn input(&self, session: &SessionId, action: InputAction) -> Result<InputAnswer, RequestError> {
        if !self.has("input_queue") {
            return Err(refusal("The server takes no messages during a turn"));
        }
        let mut body = json!({"session_id": session, "turn_id": "", "message_id": "", "text": "", "mode": ""});
        let path = match action {
            InputAction::Submit(input) => {
                let NamedInput { work, id, text, mode, documents } = *input;
                body = json!({"session_id": session, "turn_id": work, "message_id": id, "text": text, "mode": mode});
                self.name_documents(&mut body, &documents);
                "/v1/input"
            }
            InputAction::Status(id) => {
                body["message_id"] = id.into();
                "/v1/input/status"
            }
            InputAction::Drop(id) => {
                body["message_id"] = id.into();
                "/v1/input/drop"
            }
            InputAction::List => "/v1/input/list",
        };
        let reply = self.client.http.post(path, body).await?;
        serde_json::from_value(Value::Object(reply.0))
            .map_err(|_| RequestError::Unknown("The server has sent no receipt".into()))
    }

    pub(crate) fn name_documents(&self, body: &mut Value, documents: &[String]) {
        // The server would refuse the whole request over a file that is not Markdown.
        let documents: Vec<_> = documents.iter().filter(|path| is_markdown(path)).collect();
        if self.has("document_context") && !documents.is_empty() {
            body["open_documents"] = json!(documents).to_string().into();
        }
    }

    async fn steer(&self, text: String, documents: Vec<String>, delivery: Delivery) -> Result<(), RequestError> {
        let mut stage = self.stage.subscribe();
        let settled =
            stage.wait_for(|stage| matches!(stage, Stage::Idle | Stage::Running(_))).await.map(|stage| stage.clone());
        let Ok(Stage::Running(work)) = settled else {
            return Err(refusal("The turn has ended before this could be sent"));
        };
        let session = self.session();
        let id = fastrand::u32(100_000..1_000_000).to_string();
        let input = NamedInput {
            work,
            id: id.clone(),
            text: text.clone(),
            mode: delivery.name().into(),
            documents: documents.clone(),
        };
        // The message may be consumed before its receipt is here.
        let queued = Queued { id: id.clone(), delivery, text, documents, due: true, fingerprint: String::new() };
        let forwarder = &self.client.forwarder;
        self.session_cache().change_queue(forwarder, |queue| queue.push(queued));
        let sent = match self.input(&session, InputAction::Submit(input.into())).await {
            Err(RequestError::Unknown(error)) => {
                self.input(&session, InputAction::Status(id.clone())).await.map_err(|_| {
                    RequestError::Unknown(format!("It is not sent again; /queue shows whether it has arrived. {error}"))
                })
            }
            sent => sent,
        };
        sent.map(drop)
            .inspect_err(|_| self.session_cache().change_queue(forwarder, |queue| queue.retain(|input| input.id != id)))
    }
}
