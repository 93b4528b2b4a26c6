//! The system clipboard, which can keep a caller waiting for seconds.

use arboard::{Clipboard, Error};

use crate::ui::effect::Reply;

pub enum Job {
    Copy(String),
    Paste,
}

pub fn worker() -> impl FnMut(Job) -> Reply {
    // On Linux, copied text is offered only while this lives.
    let mut kept = None;
    move |job| {
        let result = kept.take().map_or_else(Clipboard::new, Ok).and_then(|clipboard| {
            let clipboard = kept.insert(clipboard);
            match job {
                Job::Copy(text) => clipboard.set_text(text).map(|()| Reply::Copied),
                Job::Paste => clipboard.get_text().map(Reply::Pasted),
            }
        });
        result.unwrap_or_else(|error| match error {
            Error::ContentNotAvailable => Reply::Failed("The clipboard holds no text".to_owned()),
            error => Reply::Failed(format!("The clipboard failed: {error}")),
        })
    }
}
