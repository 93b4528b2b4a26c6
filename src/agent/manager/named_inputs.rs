//! Messages that another program has named, so that it can ask after them and repeat them safely.

use super::saved_sessions::SavedSessions;
use crate::agent::session::Session;
use crate::agent::session::journal::JournalState;
use crate::protocol::*;

/// Carries out a request to the queue of any session. Only the `open` one can take a new message.
pub fn handle(
    InputRequest { session, action }: InputRequest,
    open: &Session,
    journal: &mut JournalState,
    saved: &SavedSessions,
) -> Result<InputAnswer, InputRefusal> {
    let waiting = saved.read(&session, journal, |database| database.waiting(&session));
    let waiting = waiting.map_err(InputRefusal::NoSession)?;
    let work = journal.work().filter(|_| session == open.id).cloned();
    let message_id = match &action {
        InputAction::List => return Ok(InputAnswer::list(work.unwrap_or_default(), &waiting)),
        InputAction::Status(id) | InputAction::Drop(id) => id.clone(),
        InputAction::Submit(input) => input.id.clone(),
    };
    let receipt = saved.read(&session, journal, |database| database.receipt(&session, &message_id))?;
    let state = match (action, receipt) {
        (InputAction::Submit(input), earlier) => admit(*input, earlier, work, open, journal)?,
        (_, None) => return Err("There is no message with this id".to_owned().into()),
        (InputAction::Drop(id), Some((InputState::Accepted, _))) => {
            if session == open.id {
                journal.claim()?;
                journal.discard(|input| input.id == id);
            } else {
                saved.discard_input(&session, &id)?;
            }
            InputState::Discarded
        }
        (InputAction::Drop(_), _) => return Err("The message is no longer waiting".to_owned().into()),
        (_, Some((state, _))) => state,
    };
    Ok(InputAnswer::Receipt { message_id, state })
}

/// Queues a named message, unless it repeats the `earlier` one of its id, and returns its state. `running` is the work
/// that takes input in the message's session.
fn admit(
    input: NamedInput,
    earlier: Option<(InputState, Queued)>,
    running: Option<WorkId>,
    open: &Session,
    journal: &mut JournalState,
) -> Result<InputState, String> {
    let asked = input.delivery()?;
    let NamedInput { work, id, mut text, documents, .. } = input;
    let whole = serde_json::json!([work, asked, text, documents]).to_string();
    let fingerprint = blake3::hash(whole.as_bytes()).to_string();
    match earlier {
        Some((state, earlier)) if earlier.fingerprint == fingerprint => return Ok(state),
        Some(_) => return Err("This id has been used for another message".into()),
        None if running != Some(work) => return Err("That turn takes no more input".into()),
        None => {}
    }
    open.services.settings.keys.mask(&mut text);
    journal.admit(Queued { id, delivery: open.delivery(asked), text, documents, due: true, fingerprint })?;
    Ok(InputState::Accepted)
}
