//! The workers that read and write a window's files, without the window.

use std::sync::mpsc;

use zcoder_gui::ui::effect::{Reply, Request, RequestId};
use zcoder_gui::window::services::Services;

use super::project::Project;

/// Starts one window's services, and returns their reply to each request in turn.
pub fn replies(project: &Project, requests: impl IntoIterator<Item = Request>) -> Vec<Reply> {
    let (sender, replies) = mpsc::channel();
    let mut services =
        Services::new(&project.settings("127.0.0.1:1", &[]), None, move |_, reply| sender.send(reply).unwrap());
    let ask = |request| {
        services.request(RequestId(1), request);
        replies.recv().unwrap()
    };
    requests.into_iter().map(ask).collect()
}
