//! What the sessions that are out of view are doing, in the words of the sidebar, the header and the dialogs.

use crate::protocol::{ClientState, LiveSession, LiveState, SessionId};
use crate::text::style::Role;

/// Returns the sidebar's word for a live session.
pub fn mark(session: &LiveSession) -> (String, Role) {
    let (word, role) = match session.state {
        LiveState::Working => ("working".to_owned(), Role::Accent),
        LiveState::Queued(place) => (format!("queued {place}"), Role::Muted),
        LiveState::NeedsUser => ("needs you".to_owned(), Role::Warning),
        LiveState::Unread { is_complete: true } => ("done".to_owned(), Role::Success),
        LiveState::Unread { is_complete: false } => ("stopped".to_owned(), Role::Error),
        LiveState::Idle => ("task runs".to_owned(), Role::Muted),
    };
    (if session.is_elsewhere { format!("{word}↗") } else { word }, role)
}

/// Returns the live sessions of this window, without the one in view.
pub fn others(state: &ClientState) -> impl Iterator<Item = &LiveSession> {
    state.live.iter().filter(|session| !session.is_elsewhere && session.id != state.session)
}

pub fn title_of<'a>(id: &SessionId, state: &'a ClientState) -> &'a str {
    state.sessions.iter().find(|session| session.id == *id).map_or("New session", |session| &session.title)
}

/// How much a session wants the user. The most urgent sorts lowest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    NeedsUser,
    Unread,
    Working,
}

fn urgency(session: &LiveSession) -> Urgency {
    match session.state {
        LiveState::NeedsUser => Urgency::NeedsUser,
        LiveState::Unread { .. } => Urgency::Unread,
        LiveState::Working | LiveState::Queued(_) | LiveState::Idle => Urgency::Working,
    }
}

/// Returns the session to go to next. Among equals they take turns, in the order of their ids.
pub fn next_among<'a>(live: &'a [LiveSession], in_view: &SessionId) -> Option<&'a SessionId> {
    let others = live.iter().filter(|session| !session.is_elsewhere && session.id != *in_view);
    let next = others.min_by_key(|session| (urgency(session), session.id.0 < in_view.0, &session.id.0));
    next.map(|session| &session.id)
}

/// Counts the most urgent kind of session out of view, as in `2 need you`. The flag says whether they want the user.
pub fn summary(state: &ClientState) -> Option<(String, Role, bool)> {
    let most_urgent = others(state).map(urgency).min()?;
    let count = others(state).filter(|session| urgency(session) == most_urgent).count();
    Some(match (most_urgent, count) {
        (Urgency::NeedsUser, 1) => ("1 needs you".to_owned(), Role::Warning, true),
        (Urgency::NeedsUser, _) => (format!("{count} need you"), Role::Warning, true),
        (Urgency::Unread, _) => (format!("{count} unread"), Role::Success, true),
        (Urgency::Working, _) => (format!("{count} more working"), Role::Accent, false),
    })
}
