//! `--acp`: the Agent Client Protocol, version 1, for editors. Stdout carries nothing else.

mod calls;
mod content;
mod prompt;
mod rpc;
mod sessions;
mod updates;

use std::path::PathBuf;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{self as acp, ErrorCode};
use anyhow::{Context, Result};
use prompt::Prompt;
use rpc::{Incoming, Output, error, failed, invalid, parse};
use serde_json::Value;
use sessions::Sessions;
pub use sessions::{Launcher, Place};
use updates::Updates;

use crate::protocol::*;

/// The schema has given zcoder's -32000 to "authentication required", which an editor would act on.
fn busy() -> acp::Error {
    error(ErrorCode::InvalidRequest, "Another prompt is running. Wait for it, or cancel it.")
}

struct Connection {
    output: Output,
    sessions: Sessions,
    /// For a session that is prompted without having been loaded.
    last_place: Place,
    has_input_queue: bool,
    is_initialized: bool,
    /// The index of the post whose events are followed as they come.
    current: Option<usize>,
    prompt: Option<Prompt>,
}

/// Serves until stdin ends.
pub async fn serve(launcher: Box<dyn Launcher>, workspace: PathBuf, has_input_queue: bool) -> Result<()> {
    let mut incoming = rpc::incoming();
    let mut connection = Connection {
        output: Output::default(),
        sessions: Sessions::new(launcher),
        last_place: Place { workspace, servers: Vec::new() },
        has_input_queue,
        is_initialized: false,
        current: None,
        prompt: None,
    };
    while connection.output.failure.is_none() {
        let events = async {
            match connection.current {
                Some(index) => (index, connection.sessions.posts[index].link.receive().await),
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            message = incoming.recv() => match message {
                Some(message) => connection.take(message).await,
                None => return Ok(()),
            },
            (index, events) = events => connection.follow(index, events),
        }
    }
    connection.output.failure.map_or(Ok(()), Err).context("cannot write to stdout")
}

impl Connection {
    fn follow(&mut self, index: usize, events: Option<impl IntoIterator<Item = Event>>) {
        let Some(events) = events else {
            self.current = None;
            return self
                .prompt
                .take()
                .into_iter()
                .for_each(|prompt| self.output.refuse(prompt.request, failed("The agent has ended")));
        };
        for event in events {
            let post = &mut self.sessions.posts[index];
            post.follow(&event, &mut self.output);
            let result = self.prompt.as_mut().and_then(|prompt| prompt.follow(&event.kind, post, &mut self.output));
            if let Some(result) = result
                && let Some(prompt) = self.prompt.take()
            {
                self.output.reply(prompt.request, result);
            }
        }
    }

    async fn take(&mut self, message: Incoming) {
        let running = self.prompt.as_mut().zip(self.current.map(|index| &self.sessions.posts[index]));
        match message {
            Incoming::Unreadable(problem) => self.output.refuse(Value::Null, error(ErrorCode::ParseError, problem)),
            Incoming::Reply { id, result } => _ = running.map(|(prompt, post)| prompt.answer(&id, result, post)),
            Incoming::Call { id, method, params } if method == "session/cancel" => {
                let meant = running.filter(|(prompt, _)| params["sessionId"] == prompt.session.0);
                meant.into_iter().for_each(|(prompt, post)| prompt.cancel(post));
                id.into_iter().for_each(|id| self.output.reply(id, Ok(())));
            }
            Incoming::Call { id: None, .. } => {}
            Incoming::Call { id: Some(id), method, params } => {
                if let Err(error) = self.call(id.clone(), &method, params).await {
                    self.output.refuse(id, error);
                }
            }
        }
    }

    /// Unless it fails, it has replied, or has seen to it that a reply follows.
    async fn call(&mut self, id: Value, method: &str, params: Value) -> Result<(), acp::Error> {
        let is_about_session = ["session/new", "session/load", "session/prompt"].contains(&method);
        match method {
            "initialize" => self.initialize(id, &params),
            _ if !is_about_session && method != "_zcoder/input" => {
                Err(error(ErrorCode::MethodNotFound, "No such method"))
            }
            _ if !self.is_initialized => Err(error(ErrorCode::InvalidRequest, "initialize has to come first")),
            _ if is_about_session && self.prompt.is_some() => Err(busy()),
            "session/new" => {
                let acp::NewSessionRequest { cwd, mcp_servers, .. } = parse(content::with_lists(params))?;
                let index =
                    self.open(Place { workspace: cwd, servers: content::forwarded(mcp_servers)? }, None).await?;
                let post = &self.sessions.posts[index];
                self.output.reply(id, Ok(acp::NewSessionResponse::new(post.session.0.clone())));
                prompt::send(&post.session, [updates::commands(&post.status)], &mut self.output);
                Ok(())
            }
            "session/load" => {
                let acp::LoadSessionRequest { cwd, mcp_servers, session_id, .. } = parse(content::with_lists(params))?;
                let place = Place { workspace: cwd, servers: content::forwarded(mcp_servers)? };
                let index = self.open(place, Some(&SessionId(session_id.to_string()))).await?;
                self.replay(index).await?;
                self.output.reply(id, Ok(acp::LoadSessionResponse::new()));
                Ok(())
            }
            "session/prompt" => self.start_prompt(id, parse(params)?).await,
            _ => self.input(id, content::input_request(&params)?).await,
        }
    }

    fn initialize(&mut self, id: Value, params: &Value) -> Result<(), acp::Error> {
        let version = params["protocolVersion"].as_u64().filter(|version| *version > 0);
        version.ok_or_else(|| invalid("protocolVersion is a positive integer"))?;
        let capabilities = acp::AgentCapabilities::new()
            .load_session(true)
            .prompt_capabilities(acp::PromptCapabilities::new().embedded_context(true))
            .meta(acp::Meta::from_iter([("zcoder/inputQueue".to_owned(), self.has_input_queue.into())]));
        let about = acp::Implementation::new("zcoder-gui", env!("CARGO_PKG_VERSION")).title("zcoder");
        self.is_initialized = true;
        self.output.reply(
            id,
            Ok(acp::InitializeResponse::new(ProtocolVersion::V1).agent_capabilities(capabilities).agent_info(about)),
        );
        Ok(())
    }

    /// `None` is a new session. Returns the index of its post.
    async fn open(&mut self, place: Place, wanted: Option<&SessionId>) -> Result<usize, acp::Error> {
        let index = self.sessions.post_for(place.clone())?;
        if let Some(session) = wanted {
            self.sessions.release(session, index, &mut self.output).await?;
        }
        self.enter(index, wanted).await?;
        self.sessions.known.insert(self.sessions.posts[index].session.clone(), index);
        self.last_place = place;
        Ok(index)
    }

    async fn enter(&mut self, index: usize, wanted: Option<&SessionId>) -> Result<(), acp::Error> {
        // A receipt that it owes would otherwise wait until it is followed again.
        if let Some(left) = self.current.replace(index).filter(|left| !self.sessions.posts[*left].inputs.is_empty()) {
            self.sessions.posts[left].call(None, &mut self.output).await?;
        }
        self.sessions.posts[index].enter(wanted, &mut self.output).await
    }

    async fn replay(&mut self, index: usize) -> Result<(), acp::Error> {
        let post = &mut self.sessions.posts[index];
        let (session, mut updates, mut after) = (post.session.clone(), Updates::new(&post.status, Vec::new()), None);
        loop {
            let happened = post.call(Some(Op::Recount { session: session.clone(), after }), &mut self.output).await?;
            let read = happened
                .into_iter()
                .find_map(|kind| if let EventKind::Recounted(read) = kind { Some(read) } else { None });
            let records = read.unwrap_or(Err("The session was not read".into())).map_err(failed)?;
            let Some(last) = records.last() else { break };
            after = Some(last.entry.id);
            for Record { mut entry, arguments, .. } in records {
                entry.body.interrupt();
                updates.calls.expect(entry.id, arguments.unwrap_or_default());
                updates.entry(&entry);
            }
            prompt::send(&session, updates.take(), &mut self.output);
        }
        let plan = (!post.plan.is_empty()).then(|| updates::plan(&post.plan));
        prompt::send(&session, plan.into_iter().chain([updates::commands(&post.status)]), &mut self.output);
        Ok(())
    }

    async fn start_prompt(&mut self, id: Value, request: acp::PromptRequest) -> Result<(), acp::Error> {
        let ((op, text), session) = (content::prompt(&request.prompt)?, SessionId(request.session_id.to_string()));
        let index = match self.sessions.known.get(&session).copied() {
            Some(index) => self.enter(index, Some(&session)).await.map(|()| index)?,
            None => self.open(self.last_place.clone(), Some(&session)).await?,
        };
        self.prompt = Some(Prompt::start(id, op, &text, &self.sessions.posts[index], &mut self.output)?);
        Ok(())
    }

    async fn input(&mut self, id: Value, request: InputRequest) -> Result<(), acp::Error> {
        let index = self.sessions.known.get(&request.session).copied();
        let index = index.ok_or_else(|| invalid("The session has not been created or loaded on this connection"))?;
        let post = &mut self.sessions.posts[index];
        post.send(Op::Input(request))?;
        post.inputs.push_back(id);
        if self.current != Some(index) {
            // The receipt is sent as it passes.
            let _ = post.call(None, &mut self.output).await;
        }
        Ok(())
    }
}
