//! Whether and when a failed request is sent again.

use std::time::Duration;

use crate::config::Guards;
use crate::model::{Failure, ModelError};
use crate::protocol::Retry;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// The first pause after a rate limit. Four pauses that double from this outlast a per-minute quota.
const FIRST_LONG_PAUSE: Duration = Duration::from_secs(5);
/// The longest pause that is waited out, since a server can ask for days.
const MAX_PAUSE: Duration = Duration::from_secs(120);

/// Counts failures in a row.
#[derive(Default, PartialEq)]
pub struct Retries {
    broken: u32,
    busy: u32,
}

impl Retries {
    /// Counts a failure, and returns the retry to make, or else the message that the turn fails with.
    pub fn after(&mut self, error: &ModelError, guards: Guards) -> Result<Retry, String> {
        let (count, limit) = match error.kind {
            Failure::Unreachable | Failure::Transport => (&mut self.broken, guards.transport_retries),
            Failure::Busy | Failure::RateLimit | Failure::Loading => (&mut self.busy, guards.busy_retries),
            _ => return Err(error.message.clone()),
        };
        let pause = match error.retry_after {
            Some(pause) if pause > MAX_PAUSE => {
                let minutes = pause.as_secs().div_ceil(60);
                return Err(format!(
                    "{} It asks for a wait of {minutes} minutes; try again then, or use another model.",
                    error.sentence()
                ));
            }
            _ if *count >= limit => return Err(error.message.clone()),
            Some(pause) => pause,
            None => {
                let is_slow = matches!(error.kind, Failure::RateLimit | Failure::Loading);
                let first = if is_slow { FIRST_LONG_PAUSE } else { FIRST_PAUSE };
                let pause = (first * (1 << (*count).min(6))).min(MAX_PAUSE / 2);
                // Clients that were refused together should not come back together.
                pause.mul_f64(1.0 + fastrand::f64() / 4.0)
            }
        };
        *count += 1;
        Ok(Retry { reason: error.message.clone(), attempt: *count, limit, pause })
    }
}
