//! Tells the editor all of a saved session, as `session/load` has to.

use agent_client_protocol_schema::v1 as acp;

use super::channel::Channel;
use super::prompt;
use super::rpc::{Output, failed};
use super::updates::{self, Updates};
use crate::protocol::{Op, OpOutput, Record};

/// Sends the entries, the title, the usage and the plan of the channel's selected session.
pub async fn replay(channel: &Channel, output: &Output) -> Result<(), acp::Error> {
    let session = channel.state().session.clone();
    let mut updates = Updates::new(&channel.state().status, Vec::new());
    let mut after = None;
    loop {
        let read = channel.ask(Op::ReadEntries { session: session.clone(), after }).await?;
        let OpOutput::Entries(records) = read.map_err(|failure| failed(failure.to_string()))? else {
            return Err(failed("The session was not read"));
        };
        let Some(last) = records.last() else { break };
        after = Some(last.entry.id);
        for Record { mut entry, arguments, .. } in records {
            entry.body.interrupt();
            for picture in entry.attachments.iter_mut().filter(|attachment| attachment.is_picture()) {
                if let Ok(OpOutput::Attachment(loaded)) = channel.ask(Op::LoadAttachment(picture.id.clone())).await? {
                    picture.content = loaded.content;
                }
            }
            updates.calls.expect(entry.id, arguments.unwrap_or_default());
            updates.entry(&entry);
            prompt::send(&session, updates.take(), output);
        }
    }
    let state = channel.state();
    updates.status(&state.status);
    prompt::send(&session, updates.take(), output);
    let plan = (!state.agenda.plan.is_empty()).then(|| updates::plan(&state.agenda.plan));
    prompt::send(&session, plan, output);
    Ok(())
}
