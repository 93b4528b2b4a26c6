//! The decoded pictures that are in view, and a bounded amount of those that lately were.

use std::sync::Arc;

use crate::picture::{Bitmap, Size};
use crate::protocol::AttachmentId;
use crate::util::take_room;

/// The most bytes that are kept of pictures out of view. That is some screens of thumbnails.
const MAX_UNUSED_BYTES: usize = 8 << 20;
/// What an entry counts for besides its pixels, so that tiny and failed ones are bounded too.
const ENTRY_BYTES: usize = 16 << 10;

struct Entry {
    id: AttachmentId,
    size: Size,
    result: Result<Arc<Bitmap>, String>,
    is_in_use: bool,
}

/// Pictures by their id and size, the one that was used last at the front.
#[derive(Default)]
pub struct Bitmaps(Vec<Entry>);

impl Bitmaps {
    pub fn get(&mut self, id: &AttachmentId, size: Size) -> Option<Result<Arc<Bitmap>, String>> {
        let entry = self.0.iter_mut().find(|entry| entry.id == *id && entry.size == size)?;
        entry.is_in_use = true;
        Some(entry.result.clone())
    }

    pub fn largest(&mut self, id: &AttachmentId) -> Option<Arc<Bitmap>> {
        let own = self.0.iter().filter(|entry| entry.id == *id && entry.result.is_ok());
        let size = own.map(|entry| entry.size).max()?;
        self.get(id, size)?.ok()
    }

    pub fn put(&mut self, id: AttachmentId, size: Size, result: Result<Arc<Bitmap>, String>) {
        self.0.insert(0, Entry { id, size, result, is_in_use: false });
    }

    pub fn forget_failures(&mut self) {
        self.0.retain(|entry| entry.result.is_ok());
    }

    pub fn end_frame(&mut self) {
        self.0.sort_by_key(|entry| !entry.is_in_use);
        let mut room = MAX_UNUSED_BYTES;
        self.0.retain_mut(|entry| {
            let bytes = ENTRY_BYTES + entry.result.as_ref().map_or(0, |bitmap| bitmap.byte_count());
            std::mem::take(&mut entry.is_in_use) || take_room(&mut room, bytes)
        });
    }
}
