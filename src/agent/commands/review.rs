//! The commands that show changes, and revert, stage or commit them.

use super::undo::turns;
use super::{CommandContext, CommandResult, Parsed, at_once, when_idle};
use crate::agent::review::{ChangeSource, commit as committing, revert as reverting, stage as staging};
use crate::agent::session::tool_card::Card;
use crate::agent::turn::WorkResult;
use crate::agent::turn::context::{Origin, TurnContext};
use crate::protocol::*;
use crate::store::SavedTurn;
use crate::tools::RUN_COMMAND;
use crate::util::blocking;

pub fn diff(scope: &str) -> Parsed {
    let scope = if scope.is_empty() { Some(DiffScope::Session) } else { DiffScope::named(scope) };
    let scope = scope.ok_or("turn, session or uncommitted")?;
    at_once(move |cx| {
        let source = source(cx, scope)?;
        cx.output_later(async move { Ok(blocking(move || source.describe()).await?) })
    })
}

pub fn revert(argument: &str) -> Parsed {
    let selection = ChangeSelection::parse(argument)?;
    if selection.path.is_none() {
        return Err("the path of a changed file");
    }
    when_idle(move |cx| {
        require_writable(cx)?;
        let source = source(cx, selection.scope.unwrap_or(DiffScope::Session))?;
        let card = ToolCard::new("revert", selection.label()).of_kind(ToolKind::Edit);
        begin(cx, card, async move |cx, id, card| {
            reverting::revert(&cx, Card::new(&cx, id, card), source, selection).await
        })
    })
}

pub fn stage(argument: &str) -> Parsed {
    set_staged(ChangeSelection::parse(argument)?, true)
}

pub fn unstage(argument: &str) -> Parsed {
    set_staged(ChangeSelection::parse(argument)?, false)
}

fn set_staged(selection: ChangeSelection, stages: bool) -> Parsed {
    when_idle(move |cx| {
        require_writable(cx)?;
        let source = source(cx, selection.scope.unwrap_or(DiffScope::Uncommitted))?;
        let change = move || staging::set_staged(&source, &selection, stages);
        cx.output_later(async move { Ok(CommandOutput::Done(blocking(change).await?)) })
    })
}

pub fn commit(message: &str) -> Parsed {
    if message.is_empty() {
        return when_idle(|cx| {
            require_unmerged(cx)?;
            let model = cx.session.model.active.clone();
            cx.session.start_work(cx.journal, |session, context| committing::draft_message(session, context, model));
            Ok(None)
        });
    }
    let line = format!("git commit -m {}", shlex::try_quote(message).or(Err("a message without NUL characters"))?);
    when_idle(move |cx| {
        require_writable(cx)?;
        require_unmerged(cx)?;
        let card = ToolCard::new(RUN_COMMAND, line.clone()).of_kind(ToolKind::Execute);
        begin(cx, card, async move |cx, id, card| committing::commit(&cx, Card::new(&cx, id, card), line).await)
    })
}

/// Fails right after a merge, when a commit in the worktree would look like the user's next step and reach no branch.
fn require_unmerged(cx: &mut CommandContext) -> Result<(), OpError> {
    let Some(worktree) = cx.session.place.worktree() else { return Ok(()) };
    let merges = worktree.merge_turns()?;
    let turns = turns(cx.journal).unwrap_or_default();
    if turns.iter().rfind(|turn| !turn.has_done_nothing()).is_some_and(|turn| merges.contains(&turn.id.0)) {
        return Err("This work is merged. Commit it in the checkout: /new, then /diff uncommitted".into());
    }
    Ok(())
}

fn require_writable(cx: &CommandContext) -> Result<(), &'static str> {
    match cx.journal.status().policy {
        Policy { read_only: true, .. } => Err("The session is read-only"),
        Policy { edits: Permission::Deny, .. } => Err("Edits are denied"),
        _ => Ok(()),
    }
}

/// Starts a turn that has only this card, so that `/undo` takes back just that.
fn begin<Work>(
    cx: &mut CommandContext,
    card: ToolCard,
    work: impl FnOnce(TurnContext, EntryId, ToolCard) -> Work + Send + 'static,
) -> CommandResult
where
    Work: Future<Output = WorkResult> + Send + 'static,
{
    let card = ToolCard { by_user: true, ..card };
    let title = Some(&cx.journal.header().title).filter(|title| !title.is_empty()).cloned();
    let turn = cx.session.open_turn(cx.journal, title.as_deref().unwrap_or("Review"));
    let id = cx.journal.add(Body::Tool(card.clone()));
    cx.session.start_turn(cx.journal, turn, Origin::User, move |cx| work(cx, id, card)).takes_steering = false;
    Ok(None)
}

fn source(cx: &mut CommandContext, scope: DiffScope) -> Result<ChangeSource, OpError> {
    let mut turns = turns(cx.journal).unwrap_or_default();
    // A merge has changed another folder.
    let merges = cx.session.place.worktree().map(|worktree| worktree.merge_turns()).transpose()?.unwrap_or_default();
    turns.retain(|turn| !merges.contains(&turn.id.0));
    let is_models_work = |turn: &&SavedTurn| !turn.is_users_own && !turn.has_done_nothing();
    let last_request = turns.iter().rfind(is_models_work).filter(|_| scope == DiffScope::Turn);
    let first = last_request.map_or(TurnId(0), |turn| turn.id);
    // The running turn is not held to its snapshots, as its latest call may be between them.
    turns.retain(|turn| turn.id.0 >= first.0 && Some(turn.id) != cx.journal.turn());
    Ok(ChangeSource {
        scope,
        workspace: cx.session.workspace(),
        worktree: cx.session.place.worktree(),
        snapshots: cx.session.snapshots(),
        keys: cx.session.services.settings.keys.clone(),
        first,
        turns,
        is_idle: !cx.session.is_working() && cx.journal.status().saving != Saving::Elsewhere,
    })
}
