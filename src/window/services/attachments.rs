//! Decodes the pictures in view, and makes attachments of files and pasted pictures.

use std::panic::catch_unwind;
use std::sync::Arc;

use crate::picture::{self, Size};
use crate::protocol::Attachment;
use crate::ui::effect::{Attachable, PictureSource, Reply};
use crate::workspace::attachments::chosen_by_user;

pub fn decode((source, size): (PictureSource, Size)) -> Reply {
    let work = || match source {
        PictureSource::File(file) => picture::decode(&file).map(|bitmap| bitmap.scaled(size)),
        PictureSource::Pixels(bitmap) => Ok(Arc::unwrap_or_clone(bitmap).scaled(size)),
    };
    // The interface waits for a reply of this kind, and shows a failure in the picture's place.
    let result = catch_unwind(work).unwrap_or_else(|_| Err(picture::Error::Damaged("its decoder failed".to_owned())));
    Reply::Decoded(result.map(Arc::new).map_err(|error| format!("The picture {error}")))
}

pub fn attach(attachable: Attachable) -> Reply {
    let result = match attachable {
        Attachable::File(path) => chosen_by_user(&path).map_err(|error| format!("{error:#}")),
        Attachable::Picture(file) => {
            Attachment::picture("Picture", &file).map_err(|error| format!("What was pasted {error}"))
        }
    };
    result.map_or_else(Reply::Failed, Reply::Attached)
}
