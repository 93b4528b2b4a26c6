//! Messages that another program has named, so that it can ask after them and repeat them safely.

use super::journal::SessionState;
use crate::agent::Agent;
use crate::protocol::*;

impl Agent {
    pub(crate) fn take_input(
        &self,
        journal: &mut SessionState,
        request: InputRequest,
    ) -> Result<InputAnswer, InputRefusal> {
        let InputRequest { session, action } = request;
        let waiting = journal.waiting_in(&session).map_err(InputRefusal::NoSession)?;
        let work = journal.work().filter(|_| session == *journal.id()).cloned();
        let mut state_of = |id: &str| match journal.receipt(&session, id)? {
            Some((state, _)) => Ok(state),
            None => Err("There is no message with this id".to_owned()),
        };
        let (state, message_id) = match action {
            InputAction::List => return Ok(InputAnswer::list(work.unwrap_or_default(), &waiting)),
            InputAction::Status(id) => (state_of(&id)?, id),
            InputAction::Drop(id) if state_of(&id)? != InputState::Accepted => {
                return Err("The message is no longer waiting".to_owned().into());
            }
            InputAction::Drop(id) => (journal.discard_in(&session, &id).map(|()| InputState::Discarded)?, id),
            InputAction::Submit(input) => (self.admit(journal, &session, work, (*input).clone())?, input.id),
        };
        Ok(InputAnswer::Receipt { message_id, state })
    }

    /// Queues a named message, unless it is a repeat, and returns its state. `open` is the work that takes input in
    /// this session.
    fn admit(
        &self,
        journal: &mut SessionState,
        session: &SessionId,
        open: Option<WorkId>,
        input: NamedInput,
    ) -> Result<InputState, String> {
        let asked = input.delivery()?;
        let NamedInput { work, id, mut text, documents, .. } = input;
        let whole = serde_json::json!([work, asked, text, documents]).to_string();
        let fingerprint = blake3::hash(whole.as_bytes()).to_string();
        match journal.receipt(session, &id)? {
            Some((state, earlier)) if earlier.fingerprint == fingerprint => return Ok(state),
            Some(_) => return Err("This id has been used for another message".into()),
            None if open != Some(work) => return Err("That turn takes no more input".into()),
            None => {}
        }
        self.environment.settings.keys.mask(&mut text);
        let delivery = self.running.as_ref().map_or(Delivery::FollowUp, |running| running.delivery(asked));
        journal.admit(Queued { id, delivery, text, documents, due: true, fingerprint }).map(|()| InputState::Accepted)
    }
}
