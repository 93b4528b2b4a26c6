//! Requests that only read, and so are answered beside a running turn.

pub(super) mod documents;
pub(super) mod paths;
pub(super) mod sessions;
