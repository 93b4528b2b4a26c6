//! The routes by which a client takes a lane of its own, and gives it up.

use std::sync::Arc;

use axum::Extension;
use axum::body::Bytes;
use serde_json::json;

use super::HttpError;
use super::history::NO_SESSION;
use super::lanes::Lanes;
use super::link_routes::client_name;
use super::routes::RouteResult;
use super::transport::Json;
use crate::frontends::remote::flat::{FlatJson, session_id};
use crate::frontends::remote::link::LANE_PREFIX;
use crate::protocol::Op;

fn owner(body: &FlatJson) -> Result<String, HttpError> {
    let client = client_name(body.string("client")?)?;
    if client.starts_with(LANE_PREFIX) { Ok(client) } else { Err(format!("client starts with {LANE_PREFIX}").into()) }
}

/// Opens a lane in the session that the request names, or in a new one.
pub async fn open(Extension(lanes): Extension<Arc<Lanes>>, body: Bytes) -> RouteResult {
    let body = FlatJson::parse(&body)?;
    let client = owner(&body)?;
    let wanted = match body.string("session")? {
        "" => None,
        text => Some(session_id(text).ok_or("session is not the id of a session")?),
    };
    let lane = lanes.open(&client).await?;
    if let Some(session) = wanted
        && lane.call(Op::OpenSession(session)).await?.is_err()
    {
        lanes.close(&client).await;
        return Err(HttpError::missing(NO_SESSION));
    }
    Ok(Json(json!({"id": lane.state().agent.session})))
}

pub async fn close(Extension(lanes): Extension<Arc<Lanes>>, body: Bytes) -> RouteResult {
    lanes.close(&owner(&FlatJson::parse(&body)?)?).await;
    Ok(Json(json!({"ok": true})))
}
