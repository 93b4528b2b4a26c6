//! The model's side of the journal: turns, the history, and taking them back.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::{JournalState, TurnLog};
use crate::agent::context::prompts;
use crate::protocol::*;
use crate::store::{Change, Direction};
use crate::tools::SeenFiles;

impl JournalState {
    pub fn turn(&self) -> Option<TurnId> {
        self.turn.map(|(id, _)| id)
    }

    pub fn is_working(&self) -> bool {
        self.work.is_some()
    }

    pub fn work(&self) -> Option<&WorkId> {
        self.work.as_ref()
    }

    /// Announces that work has begun, unless some is running, and returns its id. To a client, all that runs without a
    /// pause is one turn.
    pub fn begin_work(&mut self) -> WorkId {
        if let Some(work) = &self.work {
            return work.clone();
        }
        let work = self.work.insert(WorkId(fresh_id())).clone();
        self.set_setup_prompt(None);
        self.emit(EventKind::WorkStarted(work.clone()));
        work
    }

    pub fn end_work(&mut self, outcome: Outcome, answer: Option<String>) {
        self.work = None;
        self.activity = None;
        self.writes_checkout = false;
        self.unread = (self.exists() && !self.is_watched()).then_some(outcome);
        self.seat.leave();
        self.hold_queue();
        self.retry_saving();
        self.emit(EventKind::WorkEnded { outcome, answer });
    }

    /// Begins a turn, whose first entry has to be added before the lock is released. `subject` titles a session that
    /// has no title.
    pub fn begin_turn(&mut self, subject: &str) -> TurnId {
        let id = TurnId(self.next_entry().0);
        self.turn = Some((id, Usage::default()));
        self.log = TurnLog::beginning();
        self.begin_work();
        self.touch();
        let History { checkpoint, messages } = &*self.conversation.history;
        let is_fresh = checkpoint.is_none() && messages.iter().all(|message| matches!(message, Message::Note(_)));
        if is_fresh || self.header().title.is_empty() {
            self.title_after(subject);
        }
        self.unsaved.push(Change::BeginTurn(id));
        id
    }

    /// Records something that the user has done between turns. An empty session is saved only if there is something for
    /// the model.
    pub fn add_between_turns(&mut self, text: &str, for_model: Vec<Message>) {
        if !for_model.is_empty() {
            self.touch();
            if self.header().title.is_empty() {
                self.title_after(text);
            }
        }
        self.unsaved.push(Change::ForgetUndone);
        self.add(Body::Notice(Notice::info(text)));
        for message in for_model {
            self.append(message);
        }
        self.refresh_sessions();
    }

    pub fn end_turn(&mut self, outcome: Outcome, elapsed: Duration) {
        self.end_reply(ReplyState::Broken);
        self.withdraw_approval();
        for call in self.history().unanswered() {
            self.append(call.result(prompts::INTERRUPTED_CALL.to_owned(), true));
        }
        self.suspend_goal(GoalState::Paused);
        if let Some((_, usage)) = self.turn {
            let record = (outcome != Outcome::Interrupted).then(|| std::mem::take(&mut self.log).record);
            self.add(Body::Summary(TurnSummary { outcome, elapsed, usage, record }));
        }
        self.turn = None;
    }

    /// Ends whatever was running when the session's last process died.
    pub(super) fn close_interrupted_work(&mut self) {
        let since_summary = |entries: &mut dyn Iterator<Item = Entry>| {
            entries.take_while(|entry| !matches!(entry.body, Body::Summary(_))).collect::<Vec<_>>()
        };
        let last = self.read(|database, session| database.read_entries(session, Direction::NewestFirst, since_summary));
        for mut entry in last.unwrap_or_default() {
            self.turn = self.turn.or(entry.turn.map(|turn| (turn, Usage::default())));
            if entry.body.interrupt() {
                self.unsaved.push(Change::Entry(entry));
            }
        }
        // Clients get all this with the session's first page.
        let announced = self.audience.unsent.len();
        self.end_turn(Outcome::Interrupted, Duration::ZERO);
        self.audience.unsent.truncate(announced);
    }

    pub fn seen_files(&self) -> Arc<SeenFiles> {
        self.conversation.seen_files.clone()
    }

    pub fn history(&self) -> Arc<History> {
        self.conversation.history.clone()
    }

    /// Returns what the user has asked for, oldest first: the requests that the checkpoint quotes, those in the history,
    /// and the running goal.
    pub fn users_requests(&self) -> impl DoubleEndedIterator<Item = &str> {
        let History { checkpoint, messages } = &*self.conversation.history;
        let condensed = checkpoint.iter().flat_map(|checkpoint| &checkpoint.requests).map(String::as_str);
        let kept = messages.iter().filter_map(|message| match message {
            Message::User(content) => Some(content.typed()),
            _ => None,
        });
        condensed.chain(kept).chain(self.running_goal().map(|goal| goal.objective.as_str()))
    }

    pub(super) fn newest_entry(&self) -> EntryId {
        EntryId(self.conversation.next_entry.saturating_sub(1))
    }

    /// Adds a message to the history. In a turn that makes every undo final, as a changing call does. A turn that does
    /// neither, such as a refused merge, leaves `/redo` possible.
    pub fn append(&mut self, message: Message) {
        if self.turn.is_some() {
            self.unsaved.push(Change::ForgetUndone);
        }
        self.unsaved.push(Change::Message(self.newest_entry(), message.clone()));
        Arc::make_mut(&mut self.conversation.history).messages.push(message);
    }

    pub fn append_note(&mut self, note: Note) {
        self.append(Message::Note(note));
    }

    /// Puts a note before the request that the model is about to answer, as a small model heeds best what comes last.
    pub fn introduce_request(&mut self, note: Note) {
        let request =
            self.conversation.history.messages.last().filter(|last| matches!(last, Message::User(_))).cloned();
        let request = request.filter(|request| self.retract(request));
        self.append_note(note);
        if let Some(request) = request {
            self.append(request);
        }
    }

    /// Takes all that has followed the latest request out of the history.
    pub fn return_to_request(&mut self) {
        let messages = &mut Arc::make_mut(&mut self.conversation.history).messages;
        let Some(request) = messages.iter().rposition(|message| matches!(message, Message::User(_))) else { return };
        self.unsaved.extend(messages.drain(request + 1..).map(|_| Change::RetractLastMessage));
    }

    /// Gives each call an id that no other has.
    pub fn name_calls(&self, calls: &mut [ToolCall]) {
        let earlier = self.conversation.history.messages.iter().filter_map(|message| match message {
            Message::ToolResult { call_id, .. } => Some(call_id.clone()),
            _ => None,
        });
        let mut taken: HashSet<_> = earlier.chain([String::new()]).collect();
        for (card, call) in (self.next_entry().0..).zip(calls) {
            let mut spare = (card..).map(|number| format!("call_{number}"));
            while !taken.insert(call.id.clone()) {
                call.id = spare.next().unwrap_or_default();
            }
        }
    }

    /// Takes the request out of the history if nothing has followed it, and says whether it did.
    pub fn retract(&mut self, request: &Message) -> bool {
        let retracted = Arc::make_mut(&mut self.conversation.history).messages.pop_if(|last| last == request).is_some();
        self.unsaved.extend(retracted.then_some(Change::RetractLastMessage));
        retracted
    }

    pub fn replace_history(&mut self, checkpoint: Checkpoint, messages: Vec<Message>) {
        self.unsaved.extend([Change::ForgetUndone, Change::Checkpoint(self.newest_entry(), checkpoint.clone())]);
        self.conversation.history = Arc::new(History { checkpoint: Some(checkpoint), messages: Vec::new() });
        self.conversation.seen_files = Arc::default();
        for message in messages {
            self.append(message);
        }
    }

    pub fn spend(&mut self, usage: Usage) {
        self.account(|accounting| accounting.total += usage);
        if let Some((_, spent)) = &mut self.turn {
            *spent += usage;
        }
        self.update_running_goal(|goal| {
            goal.tokens = goal.tokens.saturating_add(usage.input_tokens).saturating_add(usage.output_tokens)
        });
        if let Some(parent) = &self.parent {
            parent.lock().spend(usage);
        }
        self.touch();
    }

    pub fn count_changing_call(&mut self, turn: TurnId) {
        self.unsaved.extend([Change::ForgetUndone, Change::ChangingCall(turn)]);
    }

    /// Returns what the user has said in a turn: its request and any steering.
    pub fn requests_of(&mut self, turn: TurnId) -> Vec<String> {
        let requests = |entries: &mut dyn Iterator<Item = Entry>| {
            let own = entries.take_while(|entry| entry.id.0 >= turn.0).filter(|entry| entry.turn == Some(turn));
            own.filter_map(|entry| if let Body::Request(text) = entry.body { Some(text) } else { None }).collect()
        };
        let read = self.read(|database, session| database.read_entries(session, Direction::NewestFirst, requests));
        let mut requests: Vec<_> = read.unwrap_or_default();
        requests.reverse();
        requests
    }

    /// Stores an undo or a redo, and reads the session again as that leaves it.
    pub fn apply_undo(&mut self, change: Change) {
        self.touch();
        self.account(|accounting| accounting.floor = 0);
        self.unsaved.push(change);
        if let Some(contents) = self.read(|database, session| database.contents(session)) {
            self.conversation.history = Arc::new(contents.history);
            self.conversation.agenda = contents.agenda;
        }
        self.conversation.seen_files = Arc::default();
        self.conversation.view.selected = None;
        self.show_session();
        self.refresh_sessions();
    }
}
