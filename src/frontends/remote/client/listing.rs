//! Sessions through the routes of protocol 1, which give one item for each request.

use std::collections::HashSet;

use serde_json::json;

use super::http::{Http, RequestError};
use crate::frontends::remote::flat::{FlatJson, session_id};
use crate::frontends::remote::message;
use crate::protocol::*;

/// The most items in a list. A server that never comes to an end must not fill our memory.
const MAX_ITEMS: usize = 1_000_000;
const MAX_BYTES: usize = 256 << 20;

/// One session in a server's list.
pub struct Row {
    pub summary: SessionSummary,
    pub is_current: bool,
    /// Some servers list a session before it has any content.
    pub is_empty: bool,
}

impl Http {
    pub async fn create_session(&self) -> Result<SessionId, RequestError> {
        let created = self.post("/v1/session/new", json!({})).await?;
        session_id(created.text("id")).ok_or(RequestError::Unknown("The server has not named the new session".into()))
    }

    /// Fetches a list, up to the first item that `is_enough`. `target` lacks only its cursor.
    async fn items(&self, target: &str, is_enough: impl Fn(&FlatJson) -> bool) -> Result<Vec<FlatJson>, RequestError> {
        let mut items = Vec::new();
        let mut cursor = 0;
        let mut bytes = 0;
        while !items.last().is_some_and(&is_enough) {
            let item = self.get(&format!("{target}after={cursor}")).await?;
            bytes += json!(item.0).to_string().len();
            cursor = match item.number("seq") {
                _ if item.text("event") == "none" => break,
                Some(next) if next > cursor && items.len() < MAX_ITEMS && bytes < MAX_BYTES => next,
                _ => return Err(RequestError::Unknown("The server's list does not come to an end".into())),
            };
            items.push(item);
        }
        Ok(items)
    }

    /// Lists the server's sessions, latest first.
    pub async fn sessions(&self, is_enough: impl Fn(&FlatJson) -> bool) -> Result<Vec<Row>, RequestError> {
        let row = |item: &FlatJson| {
            let id = session_id(item.text("id"))?;
            let title = shown_title(item.text("title")).to_owned();
            Some(Row {
                summary: SessionSummary { id, title, model: item.text("model").into(), in_worktree: false },
                is_current: item.is_set("current"),
                is_empty: item.is_set("empty"),
            })
        };
        let items = self.items("/v1/sessions?", is_enough).await?;
        let mut seen = HashSet::new();
        // The order can shift between two requests.
        Ok(items.iter().filter_map(row).filter(|row| seen.insert(row.summary.id.clone())).collect())
    }

    /// Returns the session that the server has selected, or `None` if it is an empty one and the server does not list
    /// those.
    pub async fn selected_session(&self) -> Result<Option<SessionId>, RequestError> {
        let rows = self.sessions(|item| item.is_set("current")).await?;
        Ok(rows.into_iter().find(|row| row.is_current).map(|row| row.summary.id))
    }

    pub async fn transcript(&self, session: &SessionId) -> Result<Vec<Record>, RequestError> {
        let items = self.items(&format!("/v1/session?id={session}&"), |_| false).await?;
        Ok((0..).zip(&items).map(|(index, item)| message::to_record(EntryId(index), item)).collect())
    }
}
