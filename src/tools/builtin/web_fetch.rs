//! The `web_fetch` tool, which reads a web page.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::protocol::ToolKind;
use crate::tools::{BuiltinTool, Context, Needs, PageRequest, Plan};
use crate::web::WebUrl;

pub const WEB_FETCH: &str = "web_fetch";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebFetch {
    url: String,
    /// Which part of a long page; default 1
    part: Option<usize>,
}

impl BuiltinTool for WebFetch {
    const NAME: &str = WEB_FETCH;
    const KIND: ToolKind = ToolKind::Fetch;
    const NEEDS: Needs = Needs::Web;
    const DESCRIPTION: &str = "Read an http(s) page as Markdown.";

    fn plan(self, context: &Context) -> Result<Plan> {
        let url = WebUrl::parse(&self.url, &context.exec_policy.keys)?;
        Ok(Plan::Fetch(PageRequest { url, part: self.part.unwrap_or(1).max(1) }))
    }
}
