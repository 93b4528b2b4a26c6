//! The pictures in view. Their files come from the agent and are decoded on a worker, one at a time and only while a
//! frame wants them, so scrolling past many costs nothing.

mod bitmaps;
mod thumbnails;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use bitmaps::Bitmaps;
pub use thumbnails::{Thumbnail, Thumbnails};

use super::context::Outbox;
use super::effect::{PictureSource, Request, RequestId};
use crate::picture::{Bitmap, Size};
use crate::protocol::{Attachment, AttachmentId, Op, OpId, OpOutput, OpReply};

/// A picture or an attached file that can be shown in a tab.
#[derive(Clone, Debug, PartialEq)]
pub struct Viewable {
    pub attachment: Attachment,
    /// It is the file of the workspace that its name leads to, and may change. Otherwise it has its content, or the
    /// session does.
    pub is_in_workspace: bool,
}

impl Viewable {
    pub fn attached(attachment: Attachment) -> Self {
        Self { attachment, is_in_workspace: false }
    }

    /// Returns what stays the same about it, even if a file changes.
    pub fn identity(&self) -> &str {
        if self.is_in_workspace { &self.attachment.name } else { &self.attachment.id.0 }
    }
}

/// What is known of the workspace's pictures, by path: each without its content, or why it cannot be shown.
pub type Files = Arc<HashMap<String, Result<Viewable, String>>>;

/// The one thing that is being waited for.
enum Awaited {
    File(OpId, String),
    Content(OpId, AttachmentId, Size),
    Pixels(RequestId, AttachmentId, Size),
}

/// What the window knows of pictures, and what it has yet to get.
#[derive(Default)]
pub struct Pictures {
    files: Files,
    /// The files that have been read since any could last have changed.
    fresh_files: HashSet<String>,
    bitmaps: Bitmaps,
    /// The picture that was loaded last, with its content.
    loaded: Option<Attachment>,
    /// The first bitmap that the frame being painted lacks.
    wanted_bitmap: Option<(Viewable, Size)>,
    /// The path of the first file that it lacks.
    wanted_file: Option<String>,
    awaited: Option<Awaited>,
    /// While presenting, the identities of the pictures that may be seen.
    uncovered: Option<HashSet<String>>,
    /// What the last frame has shown. A click's target is an index into it.
    pub painted: Vec<Viewable>,
}

impl Pictures {
    pub fn files(&self) -> &Files {
        &self.files
    }

    /// Has a file of the workspace read, unless what is known of it still holds.
    pub fn want_file(&mut self, path: &str) {
        if self.wanted_file.is_none() && !self.fresh_files.contains(path) {
            self.wanted_file = Some(path.to_owned());
        }
    }

    pub fn files_may_have_changed(&mut self) {
        self.fresh_files.clear();
    }

    /// Forgets what holds only for the session that is left, which may work in another folder.
    pub fn leave_session(&mut self) {
        self.files = Files::default();
        self.fresh_files.clear();
        self.bitmaps.forget_failures();
    }

    /// Returns a picture's pixels at a size, or why there are none. Until they come, those of another size stand in.
    pub fn bitmap(&mut self, picture: &Viewable, size: Size) -> Option<Result<Arc<Bitmap>, String>> {
        if picture.is_in_workspace {
            self.want_file(&picture.attachment.name);
        }
        let id = &picture.attachment.id;
        self.bitmaps.get(id, size).or_else(|| {
            self.wanted_bitmap.get_or_insert_with(|| (picture.clone(), size));
            self.bitmaps.largest(id).map(Ok)
        })
    }

    /// Notes that the frame shows something, and returns its index in `painted`.
    pub fn note_painted(&mut self, viewable: &Viewable) -> usize {
        let is_same = |other: &Viewable| other.identity() == viewable.identity();
        self.painted.iter().position(is_same).unwrap_or_else(|| {
            self.painted.push(viewable.clone());
            self.painted.len() - 1
        })
    }

    /// Covers all the pictures that there are so far, or stops covering any.
    pub fn set_presenting(&mut self, is_presenting: bool) {
        self.uncovered = is_presenting.then(|| self.uncovered.take().unwrap_or_default());
    }

    pub fn is_covered(&self, viewable: &Viewable) -> bool {
        let is_covered = |uncovered: &HashSet<_>| !uncovered.contains(viewable.identity());
        viewable.attachment.is_picture() && self.uncovered.as_ref().is_some_and(is_covered)
    }

    pub fn uncover(&mut self, viewable: &Viewable) {
        self.uncover_file(viewable.identity().to_owned());
    }

    pub fn uncover_file(&mut self, path: String) {
        if let Some(uncovered) = &mut self.uncovered {
            uncovered.insert(path);
        }
    }

    pub fn begin_frame(&mut self) {
        self.painted.clear();
    }

    /// Asks for the next thing that the frame has lacked.
    pub fn end_frame(&mut self, outbox: &mut Outbox) {
        self.bitmaps.end_frame();
        let bitmap = self.wanted_bitmap.take();
        let file = self.wanted_file.take();
        if self.awaited.is_some() {
            return;
        }
        self.awaited = match (bitmap, file) {
            (Some((picture, size)), _) => Some(self.ask_for_pixels(picture, size, outbox)),
            (None, Some(path)) => Some(self.ask_for_file(path, outbox)),
            (None, None) => {
                self.loaded = None;
                None
            }
        };
    }

    fn ask_for_file(&mut self, path: String, outbox: &mut Outbox) -> Awaited {
        self.fresh_files.insert(path.clone());
        Awaited::File(outbox.send(Op::ReadPicture(path.clone())), path)
    }

    fn ask_for_pixels(&mut self, picture: Viewable, size: Size, outbox: &mut Outbox) -> Awaited {
        let Viewable { attachment, is_in_workspace } = picture;
        let whole =
            self.bitmaps.largest(&attachment.id).filter(|bitmap| Some(bitmap.size()) == attachment.picture_size());
        let loaded = self.loaded.as_ref().filter(|loaded| loaded.id == attachment.id);
        let file = Some(loaded.unwrap_or(&attachment).content.clone()).filter(|file| !file.is_empty());
        match whole.map(PictureSource::Pixels).or(file.map(PictureSource::File)) {
            Some(source) => Awaited::Pixels(outbox.request(Request::Decode(source, size)), attachment.id, size),
            None if is_in_workspace => self.ask_for_file(attachment.name, outbox),
            None => Awaited::Content(outbox.send(Op::LoadAttachment(attachment.id.clone())), attachment.id, size),
        }
    }

    /// Takes the reply to an op, and returns `false` if the op was not about a picture in view.
    pub fn op_reply(&mut self, reply: &OpReply) -> bool {
        let is_own = |awaited: &mut Awaited| matches!(awaited, Awaited::File(op, _) | Awaited::Content(op, ..) if *op == reply.id);
        let Some(awaited) = self.awaited.take_if(is_own) else { return false };
        let result = match &reply.result {
            Ok(OpOutput::Attachment(picture)) if picture.is_picture() && !picture.content.is_empty() => Ok(picture),
            Ok(_) => Err("It did not come".to_owned()),
            Err(error) => Err(error.to_string()),
        };
        match (awaited, result) {
            (Awaited::File(_, path), result) => self.note_file(path, result),
            (Awaited::Content(_, id, _), Ok(picture)) if picture.id == id => self.loaded = Some(picture.clone()),
            (Awaited::Content(_, id, size), result) => {
                self.bitmaps.put(id, size, Err(result.err().unwrap_or_default()))
            }
            (Awaited::Pixels(..), _) => {}
        }
        true
    }

    /// Notes what has been read at a path of the workspace.
    pub fn note_file(&mut self, path: String, result: Result<&Attachment, String>) {
        self.loaded = result.as_ref().ok().copied().cloned();
        let described = result.map(|picture| Viewable {
            attachment: Attachment { name: path.clone(), ..picture.without_content() },
            is_in_workspace: true,
        });
        // Views lay out again when the map is another, so it stays the same one if it can.
        if self.files.get(&path) != Some(&described) {
            let mut files = HashMap::clone(&self.files);
            files.insert(path, described);
            self.files = files.into();
        }
    }

    /// Takes the decoder's reply.
    pub fn decoded(&mut self, id: RequestId, result: Result<Arc<Bitmap>, String>) {
        let is_own = |awaited: &mut Awaited| matches!(awaited, Awaited::Pixels(request, ..) if *request == id);
        if let Some(Awaited::Pixels(_, picture, size)) = self.awaited.take_if(is_own) {
            self.bitmaps.put(picture, size, result);
        }
    }
}
