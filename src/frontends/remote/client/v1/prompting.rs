//! Getting a prompt to the server: into the right session, once the model is ready, and never twice.

use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep};

use super::V1Client;
use super::turn::Stage;
use crate::frontends::remote::client::event_forwarder::{OTHER_SESSION, SWITCH_FAILED};
use crate::frontends::remote::client::http::RequestError;
use crate::frontends::remote::flat::{FlatJson, session_id};
use crate::frontends::remote::link::LinkCommand;
use crate::protocol::*;

pub const MAY_HAVE_ARRIVED: &str = "It may have reached the server, and is not sent again.";
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// How long a refused prompt is retried. A server may still call itself busy just after it has told of a turn's end.
const BUSY_RETRY_TIMEOUT: Duration = Duration::from_secs(1);

/// The text that starts a turn on a server of protocol 1.
pub struct Prompt {
    pub text: String,
    documents: Vec<String>,
    /// The text is the user's words, and so belongs in the transcript.
    pub is_request: bool,
}

impl Prompt {
    /// Returns the prompt for an op, or `None` if the op starts no turn on this server.
    pub fn of(op: &Op, hello: &FlatJson) -> Option<Self> {
        if let Op::Submit { text, documents, .. } = op {
            return Some(Self { text: text.clone(), documents: documents.clone(), is_request: true });
        }
        let (text, is_request) = match LinkCommand::in_op(op)? {
            LinkCommand::ResumeQueue if hello.is_set("input_queue") => ("/queue resume".to_owned(), false),
            LinkCommand::Goal(command) if hello.is_set("goals") => {
                let is_request = matches!(command, GoalCommand::Start { .. } | GoalCommand::Resume(_));
                (format!("/goal {}", command.argument()).trim_end().to_owned(), is_request)
            }
            _ => return None,
        };
        Some(Self { text, documents: Vec::new(), is_request })
    }
}

fn requests(records: &[Record]) -> impl Iterator<Item = &String> {
    records.iter().filter_map(|record| if let Body::Request(text) = &record.entry.body { Some(text) } else { None })
}

impl V1Client<'_> {
    /// Sends a prompt, and returns the turn's id, which is empty if the receipt was lost.
    pub(super) async fn send_prompt(&self, prompt: &Prompt) -> Result<WorkId, String> {
        let mut switches = self.switches.subscribe();
        let unsent = |error| format!("Not sent. {error}");
        let failed_before = switches.borrow().failed;
        if !switches.wait_for(|switches| switches.pending == 0).await.is_ok_and(|now| now.failed == failed_before) {
            return Err(SWITCH_FAILED.into());
        }
        self.await_model().await.map_err(unsent)?;
        let mut body = json!({"prompt": prompt.text, "structured_events": true});
        self.name_documents(&mut body, &prompt.documents);
        let began = Instant::now();
        loop {
            let posted = match self.confirm_session().await {
                Ok(true) => {
                    self.stage.send_replace(Stage::Posting);
                    self.client.http.post("/v1/turn", body.clone()).await
                }
                Ok(false) => return Err(OTHER_SESSION.into()),
                Err(RequestError::Unknown(error)) => Err(RequestError::Unsent(error)),
                Err(error) => Err(error),
            };
            match posted {
                Ok(receipt) => return Ok(WorkId(receipt.text("turn_id").to_owned())),
                Err(RequestError::Unknown(error)) => {
                    return self.find_lost_turn(prompt).await.ok_or_else(|| format!("{MAY_HAVE_ARRIVED} {error}"));
                }
                Err(RequestError::Refused(409, _)) if began.elapsed() < BUSY_RETRY_TIMEOUT => {
                    self.stage.send_replace(Stage::Preparing)
                }
                Err(error) => return Err(unsent(error)),
            };
            sleep(RETRY_PAUSE).await;
        }
    }

    /// Makes sure that the server is in our session: a turn names none, and another client may have selected another.
    /// Returns `false` if the window has moved to that one instead.
    async fn confirm_session(&self) -> Result<bool, RequestError> {
        let http = &self.client.http;
        let ours = self.session();
        if !self.has("sessions") || (session_id(&ours.0).is_none() && !self.client.is_window) {
            return Ok(true);
        }
        match http.selected_session().await? {
            Some(selected) if selected == ours => {}
            Some(selected) if self.client.is_window => return self.load(selected).await.map(|()| false),
            None if session_id(&ours.0).is_none() => return Ok(true),
            // An empty session may not be listed, so the server's may be ours or anyone's.
            _ => _ = http.post("/v1/session/select", json!({"id": ours})).await?,
        }
        if self.session_cache().may_be_stale {
            self.load(ours).await?;
        }
        Ok(true)
    }

    async fn await_model(&self) -> Result<(), RequestError> {
        if !self.client.hello.has("model_status") {
            return Ok(());
        }
        let mut reply = self.client.http.post("/v1/model/ensure", json!({})).await?;
        loop {
            self.show_model(&reply);
            match reply.text("model_status") {
                "warming" => sleep(RETRY_PAUSE).await,
                "error" => {
                    return Err(RequestError::Unsent(format!(
                        "The server's model fails: {}",
                        reply.text("model_error")
                    )));
                }
                _ => return Ok(()),
            }
            reply = self.client.http.get("/v1/model").await?;
        }
    }

    /// Looks for the turn of a prompt whose receipt is lost, for as long as the server may come back.
    pub(super) async fn find_lost_turn(&self, prompt: &Prompt) -> Option<WorkId> {
        self.session_cache().may_be_stale = true;
        let session = self.session();
        let began = Instant::now();
        while self.has("sessions") && began.elapsed() < self.client.outage_timeout() {
            let looked = async { Ok((self.open_turn().await?, self.client.http.transcript(&session).await?)) }.await;
            self.show_reachability(&looked);
            let Ok((open, records)) = looked else {
                sleep(5 * RETRY_PAUSE).await;
                continue;
            };
            let known = requests(&self.session_cache().records).count();
            let work = open.unwrap_or_default();
            return match requests(&records).skip(known).last() {
                Some(gained) => (*gained == prompt.text).then_some(work),
                // A turn that waits for the model has written nothing yet.
                None => Some(work).filter(|work| !work.0.is_empty()),
            };
        }
        None
    }

    /// Returns the id of the turn that takes input, which is empty if none does, or `None` if the server cannot tell.
    pub(super) async fn open_turn(&self) -> Result<Option<WorkId>, RequestError> {
        if !self.has("input_queue") {
            return Ok(None);
        }
        match self.input(&self.session(), InputAction::List).await {
            Ok(InputAnswer::List { turn_id, .. }) => Ok(Some(turn_id)),
            Ok(_) | Err(RequestError::Refused(..)) => Ok(Some(WorkId::default())),
            Err(error) => Err(error),
        }
    }
}
