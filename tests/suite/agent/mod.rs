//! The agent: turns, context, delegation and undo.

mod context;
mod custom_commands;
mod first_run;
mod goals;
mod harnesses;
mod init;
mod instructions;
mod local_models;
mod named_agents;
mod ops;
mod plans;
mod questions;
mod read_only;
mod real_models;
mod relay;
mod skills;
mod steering;
mod sub_agents;
mod tracing;
mod turn_loop;
mod undo;
