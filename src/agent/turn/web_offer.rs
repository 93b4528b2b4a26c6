//! Tells a model with a small window of `web_fetch` once the user has named a web address.

use super::context::TurnContext;
use crate::agent::models::active_model::RareTools;

/// Offers the tool if any request holds an address. Earlier requests count, so that a resumed session keeps the tool.
pub fn offer_if_named(cx: &TurnContext) {
    let has_address = |request: &str| request.contains("http://") || request.contains("https://");
    let web = cx.journal().lock().users_requests().any(has_address);
    cx.model.offer(RareTools { web, ..RareTools::default() });
}
