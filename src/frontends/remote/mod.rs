//! Remote protocol 1 from both sides, and the link that our own client and server add to it.

pub mod client;
mod flat;
pub mod link;
mod message;
pub mod server;
mod tls;
mod token;

pub use token::Token;
