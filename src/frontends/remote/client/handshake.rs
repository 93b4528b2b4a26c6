//! Tells the user why no TLS connection has come about, and what to do. In each case the request was never sent.

use std::error::Error;
use std::io::{self, ErrorKind};

use rustls::InvalidMessage;

use crate::config::Host;

/// Explains a failed TLS handshake. Returns `None` if the failure came before the handshake, as a refused connection
/// does.
pub fn explain_failure(server: &Host, error: &reqwest::Error) -> Option<String> {
    if error.is_timeout() {
        return Some(format!("Cannot reach {server}: the connection or its TLS handshake has timed out"));
    }
    for cause in std::iter::successors(error.source(), |cause| next_cause(*cause)) {
        if let Some(error) = cause.downcast_ref::<rustls::Error>() {
            return Some(explain_tls_error(server, error));
        }
        if cause.downcast_ref::<io::Error>().is_some_and(is_hang_up) {
            return Some(format!(
                "The TLS handshake with {server} was cut off. \
                 The link may have broken, or the server may be down, full, or one without TLS."
            ));
        }
    }
    None
}

fn explain_tls_error(server: &Host, error: &rustls::Error) -> String {
    match error {
        rustls::Error::InvalidCertificate(_) => format!(
            "{server} has not proved that it has your token, and was sent nothing. \
             It is the wrong server, or its token has been replaced. Both sides need the same token file."
        ),
        rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType) => format!(
            "{server} does not speak TLS, and was sent nothing. If it is an older zcoder-gui, update it. \
             Otherwise use an SSH tunnel with --connect localhost, or --plain-http on a network that you trust."
        ),
        _ => format!("The TLS handshake with {server} has failed, and it may be the wrong server: {error}"),
    }
}

fn is_hang_up(error: &io::Error) -> bool {
    use ErrorKind::*;
    matches!(error.kind(), UnexpectedEof | ConnectionReset | ConnectionAborted | BrokenPipe)
}

/// Returns an error's cause. `source` alone would miss rustls's error, because an `io::Error` does not count what it
/// wraps as a source.
fn next_cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    }
}
