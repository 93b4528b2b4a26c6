//! The turn of a sub-agent or a verifier. It runs the usual loop with a history of its own, and shares the approvals,
//! snapshots and token counts of its parent. The user sees only one card for it.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use crate::agent::context::project::ForTools;
use crate::agent::models::active_model::{ActiveModel, Role, is_same_model, max_agent_prompt_bytes};
use crate::agent::session::SessionHandle;
use crate::agent::session::tool_card::Card;
use crate::agent::turn::context::TurnContext;
use crate::agent::turn::user_request::Expansion;
use crate::agent::turn::{Turn, TurnOptions, WorkResult};
use crate::protocol::*;
use crate::tools::{Context, Supervisor, ToolOutput};
use crate::util::counted;
use crate::workspace::process::live_command::Progress;
use crate::workspace::process::output::abridge;

const MAX_LINE_CHARS: usize = 300;
const MAX_TEXT_BYTES: usize = 16 << 10;
/// While it runs, the card has this much of the record, which is little enough to travel with it.
const LIVE_BYTES: usize = 6 << 10;

/// A task that runs with a history of its own, for a sub-agent or a goal's verifier.
pub struct SubAgent {
    pub role: Role,
    pub task: Content,
    /// How the task came about, if a command has made it.
    pub expansion: Option<Expansion>,
    /// The part of the task that has to outlast a compaction whole.
    pub pinned: Option<String>,
    pub options: TurnOptions,
}

impl SubAgent {
    pub async fn run(self, parent: &TurnContext, card: &Card<'_>) -> (WorkResult, Record) {
        let (watcher, own_end) = channel();
        let journal = parent.journal().for_sub_agent(own_end.events.clone());
        let model = self.model(parent).await;
        let hooks = parent.session.hooks.for_sub_agent();
        let session = SessionHandle { journal: journal.clone(), hooks, ..parent.session.clone() };
        let project_context = Arc::new(ForTools::new(model.clone(), journal.clone()));
        let context = Context { project_context: Some(project_context), ..parent.tool_context.clone() };
        let mut record = Record::new(&self);
        if self.role != Role::Verifier {
            journal.lock().tell_mode();
        }
        if let Some(text) = self.pinned {
            journal.lock().pin(text);
        }
        journal.lock().append(Message::User(self.task));

        let cx = TurnContext { session, model: model.clone(), tool_context: context, ..parent.clone() };
        let mut turn = pin!(Turn::new(cx, self.options).expanded(self.expansion).run());
        let mut end = loop {
            tokio::select! {
                biased;
                Some(messages) = watcher.receive() => record.follow(messages, parent, card),
                end = &mut turn => break end,
            }
        };
        record.follow(watcher.drain(), parent, card);
        record.usage = journal.lock().header().accounting.total;
        if matches!(end, WorkResult::Answered(..)) && !model.known_setup().is_some_and(|setup| setup.info.calls_tools) {
            end = WorkResult::Failed("The model could call no tools, and so has seen nothing.".into());
        }
        if let (WorkResult::Answered(_, report), Role::SubAgent(_)) = (&mut end, &self.role) {
            *report = with_earlier_answers(report, &journal.lock().history());
            if record.report_is_answer {
                record.leave_out(report);
            }
        }
        (end, record)
    }

    /// Returns the model that the agent's file names, or else the parent's. The user hears of what the agent has to do
    /// without.
    async fn model(&self, parent: &TurnContext) -> Arc<ActiveModel> {
        let inherited = || parent.model.for_sub_agent(self.role.clone());
        let Role::SubAgent(agent) = &self.role else { return inherited() };
        let warn = |text| parent.journal().lock().warn(format!("The agent {} {text}", agent.name));
        let mut other = None;
        if let Some(name) = agent.model.as_ref().filter(|name| !is_same_model(name, &parent.model.name)) {
            let asking = parent.model.other_for_sub_agent(self.role.clone(), name);
            match parent.tool_context.cancel.run_until_cancelled(asking).await {
                Some(Ok(model)) => other = Some(model),
                Some(Err(cause)) => warn(format!("runs on {}, not on {name:.100}: {cause}", parent.model.name)),
                None => {}
            }
        }
        let model = other.unwrap_or_else(inherited);
        let room = model.known_setup().map_or(usize::MAX, |setup| max_agent_prompt_bytes(setup.window));
        if agent.prompt.len() > room {
            warn(format!("gets only the first {room} bytes of its prompt, to fit the context window."));
        }
        model
    }
}

/// Puts a sub-agent's earlier answers before its last, since an answer that was sent back is seldom given in full
/// again.
fn with_earlier_answers(report: &str, history: &History) -> String {
    let earlier = history.messages.iter().filter_map(|message| match message {
        Message::Assistant { text, calls, .. } if calls.is_empty() && text != report => Some(text.as_str()),
        _ => None,
    });
    earlier.chain([report]).collect::<Vec<_>>().join("\n\n")
}

/// What a sub-agent has done.
pub struct Record {
    who: String,
    began: Instant,
    preface: String,
    /// The user's command has started the sub-agent, so its report is shown as the turn's answer, apart from the card.
    report_is_answer: bool,
    lines: BTreeMap<EntryId, String>,
    /// The whole text of each line that is a reply.
    replies: BTreeMap<EntryId, String>,
    calls: usize,
    diffs: Vec<FileDiff>,
    usage: Usage,
}

impl Record {
    fn new(SubAgent { role, task, expansion, .. }: &SubAgent) -> Self {
        let preface = if *role == Role::Verifier {
            String::new()
        } else {
            format!("› {}\n", abridge(task.typed(), MAX_TEXT_BYTES))
        };

        Self {
            who: role.name().to_owned(),
            began: Instant::now(),
            preface,
            report_is_answer: expansion.is_some(),
            lines: BTreeMap::new(),
            replies: BTreeMap::new(),
            calls: 0,
            diffs: Vec::new(),
            usage: Usage::default(),
        }
    }

    fn follow(&mut self, messages: impl IntoIterator<Item = AgentMessage>, parent: &TurnContext, card: &Card) {
        let mut doing = None;
        let mut has_grown = false;
        for message in messages {
            let AgentMessage::Event(event) = message else { continue };
            match event.kind {
                EventKind::Entry(Entry { id, body, .. }) if let Some(line) = self.line(&body) => {
                    let is_new = self.lines.insert(id, line.clone()).as_ref() != Some(&line);
                    has_grown |= is_new;
                    if let Body::Reply(reply) = &body {
                        self.replies.insert(id, reply.text.trim().to_owned());
                    }
                    // A printed line cannot be taken back, and any reply may turn out to be the report.
                    let may_be_answer = self.report_is_answer && self.replies.contains_key(&id);
                    if is_new && !body.is_in_progress() && !may_be_answer {
                        let mut line = line.trim_end().to_owned();
                        parent.tool_context.exec_policy.keys.mask(&mut line);
                        parent.journal().lock().emit(EventKind::SubAgentDid { who: self.who.clone(), line });
                    }
                }
                EventKind::Activity(Activity::Tool(name)) => doing = Some(name),
                EventKind::Activity(Activity::Compacting) => doing = Some("compacting its history".to_owned()),
                EventKind::Activity(Activity::Retrying(retry)) => doing = Some(format!("retrying: {}", retry.reason)),
                EventKind::Activity(Activity::Model(_)) => doing = Some("waiting for the model".to_owned()),
                _ => {}
            }
        }
        if has_grown {
            let mut text = self.text();
            parent.tool_context.exec_policy.keys.mask(&mut text);
            let printed = StyledOutput::plain(abridge(&text, LIVE_BYTES));
            card.progress(Progress { printed, elapsed: self.began.elapsed(), wanted: None });
        }
        if let Some(doing) = doing {
            parent.journal().lock().emit(EventKind::Activity(Activity::SubAgent { who: self.who.clone(), doing }));
        }
    }

    fn line(&mut self, body: &Body) -> Option<String> {
        match body {
            Body::Tool(card) => {
                let call: String = card.headline().trim().replace('\n', " ␤ ").chars().take(MAX_LINE_CHARS).collect();
                if body.is_in_progress() {
                    return Some(format!("● {call}\n"));
                }
                let is_done = card.state == ToolState::Done;
                self.calls += 1;
                self.diffs.extend(card.detail.iter().filter(|_| is_done).flat_map(|detail| detail.diffs.clone()));
                Some(format!("{} {call} → {}\n", if is_done { "✓" } else { "✗" }, card.outcome))
            }
            Body::Reply(reply) if reply.state == ReplyState::Complete && !reply.text.is_empty() => {
                Some(format!("{}\n", abridge(reply.text.trim(), MAX_TEXT_BYTES)))
            }
            Body::Notice(notice) if notice.level == Level::Info => Some(format!("{}\n", notice.text)),
            Body::Notice(notice) => Some(format!("⚠ {}\n", notice.text)),
            _ => None,
        }
    }

    /// Removes the replies of which the report is made.
    fn leave_out(&mut self, report: &str) {
        self.lines.retain(|id, _| !self.replies.get(id).is_some_and(|reply| report.contains(reply)));
    }

    fn text(&self) -> String {
        self.lines.values().fold(self.preface.clone(), |text, line| text + line).trim_end().to_owned()
    }

    pub fn edits(&self) -> Vec<&str> {
        self.diffs.iter().map(|diff| diff.path.as_str()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Turns the record into the output of the call. `text` is what the model is told.
    pub fn report(self, end: &WorkResult, outcome: &str, text: String) -> ToolOutput {
        let calls = counted(self.calls, "call");
        let tokens = self.usage.input_tokens.saturating_add(self.usage.output_tokens);
        let failure = if let WorkResult::Failed(reason) = end { format!("\n✗ {reason}") } else { String::new() };
        ToolOutput {
            succeeded: matches!(end, WorkResult::Answered(Outcome::Complete, _)),
            text,
            outcome: format!("{outcome} · {calls} · {tokens} tokens"),
            shown: Some(StyledOutput::plain((self.text() + &failure).trim())),
            elapsed: Some(self.began.elapsed()),
            diffs: self.diffs,
            ..ToolOutput::default()
        }
    }
}
