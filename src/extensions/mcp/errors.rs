//! Puts rmcp's errors into words for the user and the model.

use std::error::Error;

use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;

use super::http::{self, Rejection};

pub fn opening_cause(error: ClientInitializeError) -> String {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => opening_cause(*fallback),
        ClientInitializeError::ExpectedInitResult(_) | ClientInitializeError::ExpectedInitResponse(_) => {
            "its first answer was not that of an MCP server".to_owned()
        }
        ClientInitializeError::TransportError { error, .. } => root_cause(&*error.error),
        error => error.to_string(),
    }
}

pub fn request_cause(error: ServiceError) -> String {
    match error {
        ServiceError::TransportSend(error) => root_cause(&*error.error),
        ServiceError::TransportClosed => "the connection closed".to_owned(),
        ServiceError::ResponseTooLarge { max_line_length } => {
            format!("its reply has more than {} MiB", max_line_length >> 20)
        }
        error => error.to_string(),
    }
}

pub fn rejection(error: &ServiceError) -> Option<&Rejection> {
    let ServiceError::TransportSend(error) = error else { return None };
    let Some(http::Error::Io(error)) = error.error.downcast_ref() else { return None };
    error.get_ref()?.downcast_ref()
}

/// Returns the message of the innermost error, as the outer ones only name the libraries' own types.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    match error.downcast_ref::<http::Error>() {
        Some(http::Error::UnexpectedContentType(kind)) => {
            format!("it answers with {}, which is not MCP", kind.as_deref().unwrap_or("no content type"))
        }
        Some(http::Error::Client(inner)) => root_cause(inner),
        _ => error.source().map_or_else(|| error.to_string(), root_cause),
    }
}
