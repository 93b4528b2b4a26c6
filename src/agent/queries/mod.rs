//! Requests that only read, and so are answered beside a running turn.

pub(super) mod sessions;
pub(super) mod workspace;
