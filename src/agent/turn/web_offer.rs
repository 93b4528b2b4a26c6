//! Tells a model with a small window of `web_fetch` once the user has named a web address.

use super::context::TurnContext;
use crate::agent::models::active_model::RareTools;
use crate::protocol::Message;

/// Offers the tool if any request holds an address. Earlier requests count, so that a resumed session keeps the tool.
pub fn offer_if_named(cx: &TurnContext) {
    let web = {
        let journal = cx.journal().lock();
        let history = journal.history();
        let condensed = history.checkpoint.iter().flat_map(|checkpoint| &checkpoint.requests).map(String::as_str);
        let kept = history.messages.iter().filter_map(|message| match message {
            Message::User(content) => Some(content.typed()),
            _ => None,
        });
        let goal = journal.running_goal().map(|goal| goal.objective.as_str());
        condensed.chain(kept).chain(goal).any(|request| request.contains("http://") || request.contains("https://"))
    };
    cx.model.offer(RareTools { web, ..RareTools::default() });
}
