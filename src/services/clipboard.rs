//! The system clipboard, which can keep a caller waiting for seconds.

use arboard::{Clipboard, Error};

use crate::ui::effect::{Board, Reply};

const NO_TEXT: &str = "There is no text to paste";

pub enum Job {
    Copy(Board, String),
    Paste(Board),
}

pub fn worker() -> impl FnMut(Job) -> Reply {
    // On Linux, copied text is offered only while this lives.
    let mut kept = None;
    move |job| {
        let result = kept.take().map_or_else(Clipboard::new, Ok).and_then(|clipboard| run(kept.insert(clipboard), job));
        result.unwrap_or_else(|error| match error {
            Error::ContentNotAvailable => Reply::Failed(NO_TEXT.to_owned()),
            // How arboard reports a picture on X11.
            Error::Unknown { description } if description.contains("incorrect type") => {
                Reply::Failed(NO_TEXT.to_owned())
            }
            error => Reply::Failed(format!("The clipboard failed: {error}")),
        })
    }
}

#[cfg(not(target_os = "macos"))]
fn run(clipboard: &mut Clipboard, job: Job) -> Result<Reply, Error> {
    use arboard::{GetExtLinux, LinuxClipboardKind, SetExtLinux};
    let kind =
        |board| if board == Board::Primary { LinuxClipboardKind::Primary } else { LinuxClipboardKind::Clipboard };
    match job {
        Job::Copy(board, text) => clipboard.set().clipboard(kind(board)).text(text).map(|()| Reply::Done),
        Job::Paste(board) => clipboard.get().clipboard(kind(board)).text().map(Reply::Pasted),
    }
}

/// A Mac has no primary selection.
#[cfg(target_os = "macos")]
fn run(clipboard: &mut Clipboard, job: Job) -> Result<Reply, Error> {
    match job {
        Job::Copy(Board::Primary, _) => Ok(Reply::Done),
        Job::Copy(Board::Clipboard, text) => clipboard.set_text(text).map(|()| Reply::Done),
        Job::Paste(_) => clipboard.get_text().map(Reply::Pasted),
    }
}
