//! Model servers and their wire formats.

mod contract;
mod providers;
mod servers;
pub mod wire;
