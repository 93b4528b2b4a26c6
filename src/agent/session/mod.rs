//! The state of a session, and the work that changes it: its journal, approvals, undo and background tasks.

pub(super) mod active_task;
pub(super) mod approver;
pub(super) mod background_tasks;
pub mod deletion;
pub(super) mod journal;
mod named_inputs;
mod permissions;
pub mod redaction;
pub(super) mod snapshot_recorder;
pub(super) mod switching;
pub(super) mod tool_card;
pub(super) mod undo;
