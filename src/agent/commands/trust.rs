//! `/trust` and `/untrust`.

use super::{Parsed, done, not_done, when_idle};
use crate::agent::session::approver::Approver;
use crate::agent::trust::{self, Review, Subject};
use crate::agent::turn::WorkResult;
use crate::protocol::*;
use crate::util::blocking;

fn subject(argument: &str) -> Result<Subject, &'static str> {
    match argument {
        "" => Ok(Subject::Project),
        "user" => Ok(Subject::UsersHooks),
        _ => Err("user, or nothing"),
    }
}

pub fn trust(argument: &str) -> Parsed {
    let subject = subject(argument)?;
    when_idle(move |cx| {
        if !cx.session.services.client_mode.can_ask() {
            return Err(not_done("nobody can be asked; run `zcoder-gui trust`").into());
        }
        let project_context = cx.session.model.active.project_context.clone();
        let responder = cx.defer();
        cx.session.start_work(cx.journal, move |session, context| async move {
            let settings = session.services.settings.clone();
            let reviewed = async {
                let review = blocking(move || Ok(Review::new(subject, &settings))).await?;
                for problem in &review.problems {
                    session.journal.lock().warn(problem);
                }
                match review.nothing() {
                    Some(said) => Ok(Some(said)),
                    None => trust::ask(review, &Approver { session: &session, cancel: &context.cancel }).await,
                }
            };
            match reviewed.await {
                Ok(Some(said)) => {
                    project_context.refresh(&mut session.journal.lock());
                    responder.respond(Ok(OpOutput::Command(CommandOutput::Done(said.to_owned()))));
                    WorkResult::Answered(Outcome::Complete, String::new())
                }
                Ok(None) => WorkResult::Stopped,
                Err(error) => WorkResult::Failed(not_done(error)),
            }
        });
        Ok(None)
    })
}

pub fn untrust(argument: &str) -> Parsed {
    let subject = subject(argument)?;
    when_idle(move |cx| {
        let said = subject.untrust(&cx.session.services.settings).map_err(not_done)?;
        cx.session.project_context().refresh(cx.journal);
        cx.session.hooks.set(Default::default());
        done(said)
    })
}
