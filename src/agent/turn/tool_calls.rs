//! Runs the calls of one reply in order, or one command that the user has typed.

use serde_json::Value;

use super::WorkResult;
use super::context::TurnContext;
use super::intent::{Intent, asks_for_removal};
use crate::agent::context::prompts;
use crate::agent::session::journal::JournalState;
use crate::agent::session::tool_card::Card;
use crate::protocol::*;
use crate::tools::{self, RUN_COMMAND, ToolOutput, ToolRegistry};

/// How many of the latest requests say what an edit may remove.
const RECENT_REQUESTS: usize = 3;

/// Runs tool calls one after another, each with a card in the transcript.
pub struct Batch {
    cx: TurnContext,
}

impl Batch {
    pub fn new(cx: &TurnContext) -> Self {
        let mut context = cx.model.fit(cx.tool_context.clone());
        let journal = cx.journal().lock();
        context.removal_requests = removal_requests(&journal).into();
        context.seen_files = journal.seen_files();
        context.seen_files.settle();
        Self { cx: TurnContext { tool_context: context, ..cx.clone() } }
    }

    /// Runs a call that the agent makes by itself. It has a card, and no place in the history.
    pub async fn run_own(&self, name: &str, arguments: Value) -> ToolOutput {
        let call = ToolCall { id: String::new(), name: name.to_owned(), arguments };
        let tool_registry = ToolRegistry::for_agent().restricted(self.cx.model.role.tool_filter());
        let Some(card) = self.cards(&tool_registry, std::slice::from_ref(&call)).pop() else {
            return ToolOutput::cancelled();
        };
        card.announce(&call.arguments);
        let tool_output = tool_registry.call(&call, true, &self.cx.tool_context, &card).await;
        card.close(&tool_output, &mut self.cx.journal().lock());
        tool_output
    }

    /// Runs the calls in order. Every call gets exactly one result, whatever is cancelled.
    pub async fn run(&self, tool_registry: &ToolRegistry, calls: &[ToolCall]) -> Vec<ToolOutput> {
        let mut tool_outputs = Vec::new();
        for (call, card) in calls.iter().zip(self.cards(tool_registry, calls)) {
            let tool_output =
                match self.cx.tool_context.cancel.run_until_cancelled(self.cx.journal().wait_for_capacity()).await {
                    Some(()) => {
                        card.announce(&call.arguments);
                        tool_registry.call(call, calls.len() == 1, &self.cx.tool_context, &card).await
                    }
                    None => ToolOutput::cancelled(),
                };
            self.close(card, &tool_output, tool_output.to_message(call));
            tool_outputs.push(tool_output);
        }
        tool_outputs
    }

    /// Answers the calls without running them.
    pub fn decline(&self, tool_registry: &ToolRegistry, calls: &[ToolCall], reason: &str) {
        let tool_output = ToolOutput::failure("not run", reason);
        for (call, card) in calls.iter().zip(self.cards(tool_registry, calls)) {
            self.close(card, &tool_output, tool_output.to_message(call));
        }
    }

    /// Runs a command that the user has typed. Its result joins the history, and the model is not asked.
    pub async fn run_typed(&self, line: String) -> WorkResult {
        let card = ToolCard { by_user: true, ..ToolCard::new(RUN_COMMAND, line.clone()).of_kind(ToolKind::Execute) };
        let card = Card::add(&self.cx, card);
        card.announce(&line.as_str().into());
        let tool_output = tools::users_command(
            line.clone(),
            tools::Author::User,
            self.cx.services().client_mode.is_interactive(),
            &self.cx.tool_context,
            &card,
        )
        .await;
        self.close(card, &tool_output, Message::Note(Note::fact(prompts::typed_command(&line, &tool_output.text))));
        match tool_output.shown.map(|printed| printed.text).unwrap_or_default() {
            _ if self.cx.tool_context.cancel.is_cancelled() => WorkResult::Stopped,
            output => {
                WorkResult::Answered(if tool_output.succeeded { Outcome::Complete } else { Outcome::Failed }, output)
            }
        }
    }

    fn cards(&self, tool_registry: &ToolRegistry, calls: &[ToolCall]) -> Vec<Card<'_>> {
        let mut journal = self.cx.journal().lock();
        let open = |call: &ToolCall| {
            let tools::Summary { subject, others } = tools::summarise(call);
            let card = ToolCard {
                arguments: others,
                declared_kind: tool_registry.kind_of(&call.name),
                ..ToolCard::new(&call.name, subject)
            };
            Card::new(&self.cx, journal.add_call(card.clone(), call), card)
        };
        calls.iter().map(open).collect()
    }

    fn close(&self, card: Card, tool_output: &ToolOutput, message: Message) {
        let mut journal = self.cx.journal().lock();
        card.close(tool_output, &mut journal);
        journal.append(message);
    }
}

/// Returns those of the latest requests that may ask for a removal. Naming a definition is not enough: in "add a
/// median, the mean of the middle two", `mean` is plainly not to be removed.
fn removal_requests(journal: &JournalState) -> String {
    let may_remove = |request: &&str| asks_for_removal(request) || Intent::of(request) == Intent::Unclear;
    let requests: Vec<_> = journal.users_requests().rev().take(RECENT_REQUESTS).filter(may_remove).collect();
    requests.join("\n")
}
