//! The short messages that show for a while: at most one error, and one notice of any other level.

use std::time::{Duration, Instant};

use crate::protocol::{Level, Notice};

/// A notice with what decides how long it shows.
pub struct Shown {
    pub notice: Notice,
    pub expiry: Instant,
    /// The transcript has the same text as an entry.
    pub is_in_transcript: bool,
    /// It is an error, which must outlast a user's absence.
    awaits_user: bool,
    /// It means nothing once the work is over.
    ends_with_work: bool,
    /// A screen reader has been told of it.
    is_announced: bool,
}

/// The notices of the moment. A warning that follows an error does not displace it, and is not lost either.
#[derive(Default)]
pub struct Notices {
    error: Option<Shown>,
    other: Option<Shown>,
}

impl Notices {
    pub fn show(&mut self, notice: Notice, now: Instant) -> &mut Shown {
        let is_error = notice.level == Level::Error;
        let expiry = now + Duration::from_secs(if notice.level == Level::Info { 3 } else { 6 });
        let slot = if is_error { &mut self.error } else { &mut self.other };
        slot.insert(Shown {
            notice,
            expiry,
            is_in_transcript: false,
            awaits_user: is_error,
            ends_with_work: false,
            is_announced: false,
        })
    }

    /// Shows a notice of the transcript's, for a user who is looking at something else.
    pub fn echo(&mut self, notice: Notice, now: Instant) {
        let shown = self.show(notice, now);
        shown.awaits_user = false;
        shown.is_in_transcript = true;
    }

    pub fn say_busy(&mut self, now: Instant) {
        self.show(Notice::warning("Still working. Wait, or stop it with Esc."), now).ends_with_work = true;
    }

    pub fn work_ended(&mut self) {
        self.other.take_if(|shown| shown.ends_with_work);
    }

    /// Returns the notices that have yet to expire, the error first.
    pub fn current(&self, now: Instant) -> impl Iterator<Item = &Shown> {
        self.error.iter().chain(&self.other).filter(move |shown| shown.awaits_user || shown.expiry > now)
    }

    /// Returns the current notices of which a screen reader has yet to be told.
    pub fn take_unannounced(&mut self, now: Instant) -> Vec<Notice> {
        let mut notices = Vec::new();
        for shown in self.error.iter_mut().chain(&mut self.other) {
            if !std::mem::replace(&mut shown.is_announced, true) && (shown.awaits_user || shown.expiry > now) {
                notices.push(shown.notice.clone());
            }
        }
        notices
    }

    /// Notes that the user is there, so that an error may expire.
    pub fn user_is_present(&mut self) {
        if let Some(error) = &mut self.error {
            error.awaits_user = false;
        }
    }

    /// Takes away a warning, such as why an earlier answer was not taken, and leaves an error.
    pub fn clear_warning(&mut self) {
        self.other.take_if(|shown| shown.notice.level == Level::Warning);
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }
}
