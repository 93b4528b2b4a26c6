//! What comes before any work: the offer of a worktree, and making or restoring the one that the session works in.

use std::sync::Arc;

use anyhow::{Context as _, Result, bail};

use super::place::Location;
use super::{CLEAN_UP_WAIT, setup};
use crate::agent::session::SessionHandle;
use crate::agent::session::approver::Approver;
use crate::agent::turn::WorkResult;
use crate::protocol::*;
use crate::tools::{Approver as _, Context, Verdict};
use crate::util::blocking;
use crate::workspace::worktrees::{InUse, Untouched, Worktree};

const IN_CHECKOUT: &str = "No, here too";

/// Returns whether another session is changing the checkout.
pub(super) fn has_other_writer(session: &SessionHandle) -> bool {
    let own = session.journal.lock().id().clone();
    session.services.live.lock().iter().any(|other| other.writes_checkout && other.id != own)
}

/// Offers a worktree if another session is changing the checkout. Fails with the end of the work if it is stopped.
pub async fn offer_worktree(session: &SessionHandle, context: &Context) -> Result<(), WorkResult> {
    let SessionHandle { services, journal, place, .. } = session;
    let is_open = matches!(place.location(), Location::Checkout { has_declined: false });
    let is_possible = || services.worktrees().is_ok_and(|worktrees| worktrees.check(None).is_ok());
    if !(has_other_writer(session) && is_open && services.client_mode.is_interactive() && is_possible()) {
        return Ok(());
    }
    let option =
        |label: &str, description: &str| QuestionOption { label: label.into(), description: description.into() };
    let question = Question {
        text: "Another session is changing these files. Work in a worktree?".to_owned(),
        options: vec![
            option("Yes", "In a copy of the files as they are now; /merge applies the changes to the checkout"),
            option(IN_CHECKOUT, "The two may undo each other's work, and /undo cannot tell their commands apart"),
        ],
        recommended: Some(0),
        is_own: true,
    };
    let approver = Approver { session, cancel: &context.cancel };
    let stays = match approver.ask(ApprovalRequest::Questions(vec![question])).await {
        Verdict::Cancelled => return Err(WorkResult::Stopped),
        Verdict::Answered(ApprovalDecision::Given { answers, .. }) => answers == [IN_CHECKOUT],
        Verdict::Answered(_) | Verdict::NobodyToAsk => true,
    };
    if stays {
        place.move_to(Location::Checkout { has_declined: true });
    } else {
        place.want_worktree(None, None);
        let id = journal.lock().id().clone();
        place.save_wanted(&id, services);
        journal.lock().writes_checkout = false;
    }
    Ok(())
}

/// Gets the session's folder ready for a turn, and returns the context for working in it. Fails with the end of the work.
pub async fn enter(session: &SessionHandle, context: Context) -> Result<Context, WorkResult> {
    let context = enter_as_is(session, context, Untouched::Afresh).await?;
    if let Some(worktree) = session.place.worktree().filter(|worktree| !worktree.is_set_up()) {
        setup::run(worktree, session, &context).await;
    }
    if context.cancel.is_cancelled() { Err(WorkResult::Stopped) } else { Ok(context) }
}

/// Like [`enter`], for work that runs nothing in the folder, and so does without its set-up.
pub async fn enter_as_is(
    session: &SessionHandle,
    mut context: Context,
    untouched: Untouched,
) -> Result<Context, WorkResult> {
    if session.place.is_checkout() {
        return Ok(context);
    }
    let made = make_present(session, &context, untouched).await;
    context.workspace = session.place.workspace();
    session.place.show(&mut session.journal.lock());
    match made {
        _ if context.cancel.is_cancelled() => Err(WorkResult::Stopped),
        Err(error) => Err(WorkResult::Failed(format!("Nothing was done: {error:#}"))),
        Ok(()) => Ok(context),
    }
}

/// Makes or restores the session's worktree if it has no folder.
pub(super) async fn make_present(session: &SessionHandle, context: &Context, untouched: Untouched) -> Result<()> {
    let SessionHandle { services, journal, place, .. } = session;
    let said = match place.location() {
        Location::Checkout { .. } => return Ok(()),
        Location::Unknown(cause) => bail!("it is not known whether this session has a worktree: {cause}"),
        Location::Wanted { name, source } => {
            show_progress(session, "Making a worktree");
            let worktrees = services.worktrees()?.clone();
            let id = journal.lock().id().clone();
            let create = move || {
                let made = worktrees.create(&id.0, name.as_deref(), source.as_ref())?;
                worktrees.forget_wanted(&id.0);
                Ok(made)
            };
            let (worktree, lock) = blocking(create).await?;
            let said = format!(
                "This session works in the worktree {}, and /merge applies its changes to the checkout.\n{}",
                worktree.name(),
                worktree.root().display()
            );
            place.move_to(Location::Worktree { worktree, lock: Some(lock.into()) });
            said
        }
        Location::Worktree { .. } => {
            let (worktree, lock) = lock_worktree(session, context).await?;
            if worktree.is_present() {
                return Ok(());
            }
            show_progress(session, "Restoring the worktree");
            blocking(move || worktree.restore(&lock, untouched)).await?
                + " /merge resolve takes in what the checkout has changed since."
        }
    };
    journal.lock().add(Body::Notice(Notice::info(said)));
    Ok(())
}

/// Returns the session's worktree with its lock, which the session keeps from now on.
pub async fn lock_worktree(session: &SessionHandle, context: &Context) -> Result<(Worktree, Arc<InUse>)> {
    context.cancel.run_until_cancelled(take_lock(session)).await.context("it was stopped")?
}

/// Like [`lock_worktree`], outside any work that could be stopped.
pub async fn take_lock(session: &SessionHandle) -> Result<(Worktree, Arc<InUse>)> {
    let Location::Worktree { worktree, lock } = session.place.location() else { bail!("this session has no worktree") };
    if let Some(lock) = lock {
        return Ok((worktree, lock));
    }
    let wanted = worktree.clone();
    let lock = Arc::new(blocking(move || wanted.lock(CLEAN_UP_WAIT)).await?);
    session.place.move_to(Location::Worktree { worktree: worktree.clone(), lock: Some(lock.clone()) });
    Ok((worktree, lock))
}

pub(super) fn show_progress(session: &SessionHandle, title: &str) {
    let activity = Activity::Progress { title: title.to_owned(), detail: String::new(), bytes: None };
    session.journal.lock().emit(EventKind::Activity(activity));
}
