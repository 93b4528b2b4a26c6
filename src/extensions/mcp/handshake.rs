//! Finds out which era of the protocol a server speaks: `initialize`, or `server/discover` from 2026-07-28 on.

use std::time::Duration;

use rmcp::model::{ErrorCode, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, serve_client_with_lifecycle_and_ct as serve};
use tokio::time::timeout;

use super::handler::{Handler, Session};
use super::program::Program;
use super::{errors, http};

/// A server that has answered `initialize` gets this long to answer `server/discover` too.
const UPGRADE_TIMEOUT: Duration = Duration::from_secs(3);

/// The first request that a program gets.
#[derive(Clone, Copy, PartialEq)]
pub enum Greeting {
    Discover,
    Initialize,
}

fn modern_versions() -> Vec<ProtocolVersion> {
    vec![ProtocolVersion::V_2026_07_28]
}

fn discover() -> ClientLifecycleMode {
    ClientLifecycleMode::Discover { preferred_versions: modern_versions() }
}

pub async fn over_stdio(program: &Program, greeting: Greeting, handler: &Handler) -> Result<Session, String> {
    let attempt = async |mode| {
        let pipes = program.pipes(matches!(mode, ClientLifecycleMode::Auto { .. })).await;
        serve(handler.clone(), pipes, mode, handler.flooded.child_token()).await
    };
    let first = match greeting {
        Greeting::Discover => ClientLifecycleMode::Auto { preferred_versions: modern_versions(), legacy_version: None },
        Greeting::Initialize => ClientLifecycleMode::Initialize,
    };
    let mut opened = attempt(first).await;
    if let Some(mode) = opened.as_ref().err().and_then(second_try) {
        opened = attempt(mode).await;
    }
    opened.map_err(errors::opening_cause)
}

/// Returns how to greet the same process again after this error, if that can work. rmcp falls back by itself after a
/// proper error reply, or after ten seconds; these are the other cases.
fn second_try(error: &ClientInitializeError) -> Option<ClientLifecycleMode> {
    use ClientInitializeError::*;
    match error {
        NoCompatibleProtocolVersion { .. }
        | ExpectedInitResult(_)
        | ResponseDecode { .. }
        | UncorrelatedErrorResponse { .. } => Some(ClientLifecycleMode::Initialize),
        // It is a newer server that was slow to start.
        JsonRpcError(error) if error.code == ErrorCode::UNSUPPORTED_PROTOCOL_VERSION => Some(discover()),
        _ => None,
    }
}

/// Opens a session over HTTP. `initialize` goes first here, because we cannot start a web server again: one
/// `server/discover` takes down a stateless server on Python's `mcp` 1.9.3, for all of its users. Only a server that
/// knows the last version with a handshake, or refuses the handshake, is asked for a newer one.
pub async fn over_http(client: &http::Client, handler: &Handler) -> Result<Session, String> {
    let attempt = async |mode| serve(handler.clone(), client.transport(), mode, handler.flooded.child_token()).await;
    match attempt(ClientLifecycleMode::Initialize).await {
        Ok(legacy) => {
            let is_recent =
                legacy.peer_info().is_some_and(|info| info.protocol_version == ProtocolVersion::V_2025_11_25);
            if is_recent && let Ok(Ok(modern)) = timeout(UPGRADE_TIMEOUT, attempt(discover())).await {
                // Dropping the first session ends it on the server too.
                return Ok(modern);
            }
            Ok(legacy)
        }
        Err(error) if may_be_modern(&error) => attempt(discover()).await.map_err(|_| errors::opening_cause(error)),
        Err(error) => Err(errors::opening_cause(error)),
    }
}

/// Returns whether the server has read `initialize` and turned it down, as one without a handshake does.
fn may_be_modern(error: &ClientInitializeError) -> bool {
    match error {
        ClientInitializeError::TransportError { error, .. } => {
            matches!(error.error.downcast_ref(), Some(http::Error::UnexpectedServerResponse(_)))
        }
        _ => true,
    }
}
