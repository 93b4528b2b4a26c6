//! Carries out a `web_fetch`: who may be asked for a page, the requests, and the parts that the model gets.

mod fetch;
mod host_policy;
mod page_cache;
mod parts;

use std::sync::Arc;

use anyhow::Result;
use fetch::{Failure, Fetch};
pub use host_policy::{HostDecision, HostPolicy};
pub(super) use page_cache::PageCache;

use super::builtin::web_fetch::WEB_FETCH;
use super::{ApprovalNeed, Context, Decision, Supervisor, ToolOutput};
use crate::web::WebUrl;

/// The plan of a `web_fetch`.
pub struct PageRequest {
    pub url: WebUrl,
    /// The part to return, counted from 1.
    pub part: usize,
}

pub(super) async fn call(request: PageRequest, context: &Context, supervisor: &dyn Supervisor) -> Result<ToolOutput> {
    let PageRequest { url, part } = request;
    let policy = context.tool_state.policy();
    if let Decision::Refuse(reason) = context.exec_policy.decide_tool(WEB_FETCH, ApprovalNeed::Never, policy) {
        return Ok(ToolOutput::blocked(&reason));
    }
    // The first part is always fetched anew, since the page may be one that the model has just changed.
    let kept = context.tool_state.records().pages.get(&url).filter(|_| part > 1);
    let page = match kept {
        Some(page) => page,
        None => match Fetch::new(context, supervisor).run(url.clone()).await {
            Ok(page) => {
                let page = Arc::new(page);
                context.tool_state.records().pages.insert(url, page.clone());
                page
            }
            Err(Failure::Declined(output)) => return Ok(*output),
            Err(Failure::Status { summary, text }) => return Ok(parts::error(&summary, &text, context.output_limit)),
            Err(Failure::Error(error)) => return Err(error),
        },
    };
    Ok(parts::output(&page, part, context.output_limit)
        .unwrap_or_else(|error| ToolOutput::model_mistake(error, context)))
}
