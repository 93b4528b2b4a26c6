//! The model in use: choosing it, loading it, and what is remembered of it.

pub(super) mod active_model;
pub(super) mod costs;
pub(super) mod edit_format;
pub(super) mod health_check;
mod load_state;
pub mod onboarding;
mod preparation;
pub(super) mod provider_registry;
pub mod scheduler;
pub mod selection;
