//! The table of routes, and those that are about the server, its model and its documents.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::Uri;
use axum::routing::{get, post};
use axum::{Extension, Router};
use serde_json::{Value, json};

use super::lane::Lane;
use super::lanes::Lanes;
use super::transport::{Json, guard, no_route};
use super::{HttpError, history, lane_routes, link_routes, turns};
use crate::frontends::remote::flat::FlatJson;
use crate::frontends::remote::link::LINK_VERSION;
use crate::protocol::*;

/// The result of a route: a JSON body, or an error with its status.
pub type RouteResult = Result<Json, HttpError>;

/// Returns the routes. Their state is the shared lane, and those of the link look up their client's.
pub fn router(lanes: Arc<Lanes>) -> Router {
    let shared = lanes.shared.clone();
    let input = |action| post(move |lane, body| turns::input(lane, body, action));
    Router::new()
        .route("/v1/hello", get(hello))
        .route("/v1/model", get(async |State(lane): State<Arc<Lane>>| Json(model(&lane))))
        .route("/v1/model/ensure", post(async |State(lane): State<Arc<Lane>>| check_model(&lane).await.map(Json)))
        .route("/v1/document", post(document))
        .route("/v1/turn", post(turns::begin))
        .route("/v1/events", get(turns::event))
        .route("/v1/approval", post(turns::approve))
        .route("/v1/cancel", post(turns::cancel))
        .route("/v1/input", input("submit"))
        .route("/v1/input/status", input("status"))
        .route("/v1/input/drop", input("drop"))
        .route("/v1/input/list", input("list"))
        .route("/v1/sessions", get(history::row))
        .route("/v1/session", get(history::entry))
        .route("/v1/session/new", post(history::create))
        .route("/v1/session/select", post(history::select))
        .route("/v1/stream", get(link_routes::stream))
        .route("/v1/op", post(link_routes::op))
        .route("/v1/lane/open", post(lane_routes::open))
        .route("/v1/lane/close", post(lane_routes::close))
        .fallback(no_route)
        .method_not_allowed_fallback(no_route)
        .layer(DefaultBodyLimit::disable())
        .layer(axum::middleware::from_fn_with_state(shared.clone(), guard))
        .layer(Extension(lanes))
        .with_state(shared)
}

/// Returns the values of exactly these query parameters, in this order and undecoded. The last takes whatever is left
/// over.
pub fn parameters<'a, const N: usize>(uri: &'a Uri, names: [&str; N]) -> Result<[&'a str; N], HttpError> {
    let pairs = uri.query().unwrap_or_default().splitn(N, '&').zip(names);
    let values: Vec<_> = pairs.filter_map(|(pair, name)| pair.strip_prefix(name)?.strip_prefix('=')).collect();
    values.try_into().map_err(|_| HttpError::missing(format!("the route takes {}, in this order", names.join(", "))))
}

pub fn decimal(text: &str) -> Result<u64, HttpError> {
    Ok(text.parse().ok().filter(|_| !text.starts_with('+')).ok_or("a cursor is a whole number")?)
}

fn model(lane: &Lane) -> Value {
    let git = (lane.context.server.git)();
    let state = lane.state();
    let (status, error) = match &state.agent.status.readiness {
        Readiness::Unavailable(reason) => ("error", reason.as_str()),
        Readiness::Ready if state.has_checked_model => ("ready", ""),
        // Clients take no fourth value, so this also stands for a model that nobody has asked about.
        Readiness::Ready | Readiness::WarmingUp => ("warming", ""),
    };
    json!({"model_status": status, "model_error": error, "git_status": git})
}

async fn check_model(lane: &Lane) -> Result<Value, HttpError> {
    lane.call(Op::CheckModel).await??;
    lane.state().has_checked_model = true;
    Ok(model(lane))
}

async fn hello(State(lane): State<Arc<Lane>>) -> RouteResult {
    let readiness = check_model(&lane).await?;
    let status = lane.state().agent.status.clone();
    let policy = match status.policy.commands {
        _ if status.policy.read_only => "deny",
        Permission::Ask => "ask",
        Permission::Allow => "allow",
        Permission::Deny => "deny",
    };
    let harnesses: Vec<_> = status.harnesses.iter().map(|harness| harness.name()).collect();
    Ok(Json(json!({
        "protocol": 1, "server_name": lane.context.server.name, "workspace": status.workspace, "model": status.model,
        "profile": lane.context.server.settings.profile.name(), "command_policy": policy,
        "harnesses": harnesses.join(","),
        "model_status": readiness["model_status"], "model_error": readiness["model_error"],
        "git_status": readiness["git_status"],
        "sessions": true, "goals": true, "input_queue": true, "documents": true, "document_context": true,
        "link": LINK_VERSION, "lanes": true, "attachments": true,
    })))
}

async fn document(State(lane): State<Arc<Lane>>, body: Bytes) -> RouteResult {
    let path = FlatJson::parse(&body)?.string("path")?.to_owned();
    match lane.call(Op::ReadDocument(path)).await?? {
        OpOutput::Document(Document { path, text, .. }) if is_markdown(&path) => {
            Ok(Json(json!({"path": path, "text": text})))
        }
        OpOutput::Document(Document { path, .. }) => Err(format!("{path} is not a .md or .markdown file").into()),
        _ => Err("the document was not read".into()),
    }
}
