//! Files on their way into tabs. A path that names no file may be the end of one that does, as `signer.py` often is.

use crate::picture::has_picture_name;
use crate::protocol::{Attachment, Document, Op, OpId, OpOutput, OpReply};
use crate::ui::context::Outbox;
use crate::ui::views::FilePlace;

/// A file that has been asked for.
struct Opening {
    op: OpId,
    place: FilePlace,
    /// The `/open` that has asked for it, which goes back to the prompt if it fails.
    command: Option<String>,
    /// Why the path as given could not be read.
    problem: Option<String>,
}

/// What has become of a file that was asked for.
pub enum Opened {
    /// Another op is on its way.
    NotYet,
    Document(Document, Option<usize>),
    Picture(Attachment),
    /// The user has to agree first.
    Secret(FilePlace),
    /// Several files end in this path.
    Ambiguous(FilePlace),
    Failed {
        reason: String,
        command: Option<String>,
    },
}

/// The files that have been asked for and have not come.
#[derive(Default)]
pub struct Openings(Vec<Opening>);

impl Openings {
    pub fn start(&mut self, place: FilePlace, outbox: &mut Outbox) {
        let op = outbox.send(read(&place.path));
        self.0.push(Opening { op, place, command: None, problem: None });
    }

    /// Notes that the latest file was asked for by this typed command.
    pub fn set_command(&mut self, command: String) {
        if let Some(opening) = self.0.last_mut() {
            opening.command = Some(command);
        }
    }

    /// Takes the reply to an op, and returns `None` if it is not about an opening.
    pub fn reply(&mut self, reply: &OpReply, outbox: &mut Outbox) -> Option<Opened> {
        let mut opening = self.0.extract_if(.., |opening| opening.op == reply.id).next()?;
        let ending = ending_of(&opening.place.path).to_owned();
        let next = match (&reply.result, &opening.problem) {
            (Ok(OpOutput::Document(document)), _) => {
                return Some(Opened::Document(document.clone(), opening.place.line));
            }
            (Ok(OpOutput::Attachment(picture)), _) => return Some(Opened::Picture(picture.clone())),
            (Ok(OpOutput::Secret(path)), _) => {
                return Some(Opened::Secret(FilePlace { path: path.clone(), ..opening.place }));
            }
            (Ok(OpOutput::Paths(paths)), _) if !paths.contains(&opening.place.path) => {
                // In running text, a name with spaces can only be told by its last word.
                let is_whole = |start: &str| start.is_empty() || start.ends_with(['/', ' ']);
                let found: Vec<_> =
                    paths.iter().filter(|path| path.strip_suffix(&ending).is_some_and(is_whole)).collect();
                match found[..] {
                    [] => None,
                    [path] => Some(read(path)),
                    _ => return Some(Opened::Ambiguous(FilePlace { path: ending, ..opening.place })),
                }
            }
            (Err(error), earlier) => {
                let is_first = earlier.is_none();
                opening.problem = Some(error.to_string());
                is_first.then_some(Op::FindPaths { query: ending, rescan: true })
            }
            _ => None,
        };
        let Some(next) = next else {
            return Some(Opened::Failed { reason: opening.problem.unwrap_or_default(), command: opening.command });
        };
        self.0.push(Opening { op: outbox.send(next), ..opening });
        Some(Opened::NotYet)
    }
}

fn read(path: &str) -> Op {
    if has_picture_name(path) { Op::ReadPicture(path.to_owned()) } else { Op::ReadDocument(path.to_owned()) }
}

/// Returns a path without what tools put before it, such as the `a/` of a diff.
fn ending_of(path: &str) -> &str {
    ["./", "a/", "b/"].iter().find_map(|start| path.strip_prefix(start)).unwrap_or(path)
}
