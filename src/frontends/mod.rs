//! The clients and servers that drive the agent without a window.

pub mod acp;
pub mod headless;
pub mod remote;
