//! Work in which others have a part: sub-agents, a goal's verifier, other harnesses and other instances.

pub(super) mod goal;
pub(super) mod harnesses;
pub(super) mod named;
pub(super) mod peers;
pub(super) mod sub_agent;
