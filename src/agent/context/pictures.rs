//! Which pictures stay in the history. Taking one out costs the server's cache, so it is done rarely, and for many.

use crate::protocol::*;
use crate::util::take_room;

/// Anthropic takes 32 MB in a request, and base64 adds a third.
const MAX_BYTES: usize = 20_000_000;
const KEPT_PICTURES: &str = "[These pictures came with an earlier request of mine.]";

pub fn tokens(messages: &[Message]) -> u32 {
    pictures(messages).map(Attachment::picture_tokens).fold(0, u32::saturating_add)
}

pub fn pictures(messages: &[Message]) -> impl DoubleEndedIterator<Item = &Attachment> {
    messages.iter().flat_map(Message::attachments).filter(|attachment| attachment.is_picture())
}

/// Returns how many of the latest pictures are within both limits.
fn count_within(messages: &[Message], max_count: usize, mut room: usize) -> usize {
    let fits = |picture: &&Attachment| take_room(&mut room, picture.content.len());
    pictures(messages).rev().take(max_count).take_while(fits).count()
}

/// Returns the messages without their oldest pictures, or `None` if a request may hold them all.
pub fn within_limits(messages: &[Message]) -> Option<Vec<Message>> {
    let count = pictures(messages).count();
    let allowed = count_within(messages, MAX_PICTURES, MAX_BYTES);
    if allowed == count {
        return None;
    }
    let last_reply = messages.iter().rposition(|message| matches!(message, Message::Assistant { .. }));
    let unseen = pictures(&messages[last_reply.unwrap_or(0)..]).count();
    let mut surplus = count - count_within(messages, MAX_PICTURES / 2, MAX_BYTES / 2).max(unseen.min(allowed));
    let mut messages = messages.to_vec();
    for message in &mut messages {
        message.remove_pictures(|_| take_room(&mut surplus, 1));
        message.drop_replay();
    }
    Some(messages)
}

/// Returns a note with the pictures that the user has sent last, as far as they fit in `max_tokens`. Work on a mock-up
/// may well outlast a compaction.
pub fn of_latest_request(messages: &[Message], max_tokens: u32) -> Option<Message> {
    let is_users = |message: &&Message| {
        matches!(message, Message::User(_) | Message::Note(Note { kind: NoteKind::UsersPictures, .. }))
    };
    let latest = messages.iter().filter(is_users).rfind(|message| message.attachments().any(Attachment::is_picture))?;
    let mut room = max_tokens as usize;
    let fits = |picture: &&Attachment| take_room(&mut room, picture.picture_tokens() as usize);
    let attachments: Vec<_> = pictures(std::slice::from_ref(latest)).take_while(fits).cloned().collect();
    let note = Note { attachments, ..Note::new(NoteKind::UsersPictures, KEPT_PICTURES) };
    (!note.attachments.is_empty()).then_some(Message::Note(note))
}
