//! Gets a web page and turns it into text. Whether a page may be fetched is for `tools` to decide.

pub mod address_guard;
mod html;
mod http;
mod links;
mod page;
mod resolver;
mod web_url;

pub use http::{Body, Reply, Route, get, proxy_for};
pub use page::Page;
pub use resolver::Resolver;
pub use web_url::WebUrl;
