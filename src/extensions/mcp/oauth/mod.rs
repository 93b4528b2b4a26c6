//! OAuth for HTTP servers: logging in and out, and keeping the tokens fresh and private.

mod callback;
mod client;
mod login;
mod store;
mod tokens;

pub use login::{Login, LoginOptions, Logout, logout};
pub use store::mask_all;
pub(super) use tokens::Tokens;
