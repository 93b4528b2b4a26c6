//! Getting a prompt to the server: into the right session, once the model is ready, and never twice.

use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep};

use super::Plain;
use super::turn::Stage;
use crate::protocol::*;
use crate::remote::client::http::Trouble;
use crate::remote::flat::{Flat, session_id};

const PAUSE: Duration = Duration::from_millis(100);
/// A server may still call itself busy just after it has told of a turn's end.
const BUSY_FOR: Duration = Duration::from_secs(1);

pub struct Prompt {
    pub text: String,
    documents: Vec<String>,
    /// It is the user's words, and so belongs in the transcript.
    pub is_request: bool,
}

impl Prompt {
    /// `None` if the op starts no turn on this server.
    pub fn of(op: &Op, hello: &Flat) -> Option<Self> {
        let budget = |tokens: &Option<u64>| tokens.map(|tokens| format!(" --tokens {tokens}")).unwrap_or_default();
        let (text, is_request) = match op {
            Op::Submit { text, documents, .. } => {
                return Some(Self { text: text.clone(), documents: documents.clone(), is_request: true });
            }
            Op::Order(Order::ResumeQueue) if hello.is_set("input_queue") => ("/queue resume".to_owned(), false),
            Op::Order(Order::Goal(order)) if hello.is_set("goals") => match order {
                GoalOrder::Start { objective, budget: tokens } => {
                    (format!("/goal{} {objective}", budget(tokens)), true)
                }
                GoalOrder::Resume(tokens) => (format!("/goal resume{}", budget(tokens)), true),
                GoalOrder::Status => ("/goal".to_owned(), false),
                GoalOrder::Pause => ("/goal pause".to_owned(), false),
                GoalOrder::Clear => ("/goal clear".to_owned(), false),
            },
            _ => return None,
        };
        Some(Self { text, documents: Vec::new(), is_request })
    }
}

impl Plain<'_> {
    /// Returns the turn's id, which is empty if the receipt was lost.
    pub(super) async fn send_prompt(&self, prompt: &Prompt) -> Result<WorkId, String> {
        let _ = self.switches.subscribe().wait_for(|pending| *pending == 0).await;
        self.confirm_session().await.map_err(|trouble| format!("Not sent. {trouble}"))?;
        self.await_model().await.map_err(|trouble| format!("Not sent. {trouble}"))?;
        let mut body = json!({"prompt": prompt.text, "structured_events": true});
        self.name_documents(&mut body, &prompt.documents);
        let began = Instant::now();
        let work = loop {
            self.stage.send_replace(Stage::Posting);
            match self.client.http.post("/v1/turn", body.clone()).await {
                Ok(receipt) => break WorkId(receipt.text("turn_id").to_owned()),
                Err(Trouble::Unknown(trouble)) => return self.find_out(prompt, trouble).await,
                Err(Trouble::Refused(409, _)) if began.elapsed() < BUSY_FOR => {
                    self.stage.send_replace(Stage::Preparing)
                }
                Err(trouble) => return Err(trouble.to_string()),
            };
            sleep(PAUSE).await;
        };
        if prompt.is_request {
            self.mirror().add(Body::Request(prompt.text.clone()), &self.client.outlet);
        }
        Ok(work)
    }

    /// A turn names no session, and another client may have selected another.
    async fn confirm_session(&self) -> Result<(), Trouble> {
        let (http, ours) = (&self.client.http, self.session());
        if !self.has("sessions") {
            return Ok(());
        }
        match http.selected_session().await? {
            Some(selected) if selected != ours => {
                self.load(selected).await?;
                return Err(Trouble::Unsent("The server has selected this other session. Have a look first.".into()));
            }
            // The server is in an empty one, which it does not name.
            None if self.mirror().may_not_be_selected() && session_id(&ours.0).is_some() => {
                http.post("/v1/session/select", json!({"id": ours})).await?;
            }
            _ => {}
        }
        let is_in_doubt = self.mirror().is_in_doubt;
        if is_in_doubt && session_id(&ours.0).is_some() { self.load(ours).await } else { Ok(()) }
    }

    async fn await_model(&self) -> Result<(), Trouble> {
        if !self.client.hello.has("model_status") {
            return Ok(());
        }
        let mut reply = self.client.http.post("/v1/model/ensure", json!({})).await?;
        loop {
            self.show_model(&reply);
            match reply.text("model_status") {
                "warming" => sleep(PAUSE).await,
                "error" => {
                    return Err(Trouble::Unsent(format!("The server's model fails: {}", reply.text("model_error"))));
                }
                _ => return Ok(()),
            }
            reply = self.client.http.get("/v1/model").await?;
        }
    }

    /// The receipt is lost. If the session has gained the prompt, or a turn waits to start, that turn is ours.
    async fn find_out(&self, prompt: &Prompt, trouble: String) -> Result<WorkId, String> {
        self.mirror().is_in_doubt = true;
        let (session, outlet, began) = (self.session(), &self.client.outlet, Instant::now());
        while self.has("sessions") && began.elapsed() < self.client.patience() {
            let looked = async { Ok((self.open_turn().await?, self.client.http.transcript(&session).await?)) }.await;
            self.show_reach(&looked);
            let Ok((open, records)) = looked else {
                sleep(5 * PAUSE).await;
                continue;
            };
            let is_ours = |record: &&Record| matches!(&record.entry.body, Body::Request(text) if *text == prompt.text);
            let has_gained =
                records.iter().filter(is_ours).count() > self.mirror().records.iter().filter(is_ours).count();
            if !has_gained && open.as_ref().is_none_or(|work| work.0.is_empty()) {
                break;
            }
            self.mirror().add(Body::Request(prompt.text.clone()), outlet);
            return Ok(open.unwrap_or_default());
        }
        Err(format!("It may have reached the server, and is not sent again. {trouble}"))
    }

    /// The one that takes input, or an empty id. `None` if the server cannot tell.
    pub(super) async fn open_turn(&self) -> Result<Option<WorkId>, Trouble> {
        if !self.has("input_queue") {
            return Ok(None);
        }
        match self.input(&self.session(), InputAction::List).await {
            Ok(InputAnswer::List { turn_id, .. }) => Ok(Some(turn_id)),
            Ok(_) | Err(Trouble::Refused(..)) => Ok(Some(WorkId::default())),
            Err(trouble) => Err(trouble),
        }
    }
}
