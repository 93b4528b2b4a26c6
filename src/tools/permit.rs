//! The approval gate. Anything but a clear yes is a no.

use async_trait::async_trait;

use super::{Context, Refusal, Report};
use crate::protocol::{Answer, Permission, Policy, Subject};

#[async_trait]
pub trait Approver: Sync {
    async fn ask(&self, subject: Subject) -> Verdict;
}

pub enum Verdict {
    Answered(Answer),
    NobodyToAsk,
    Cancelled,
}

pub async fn permit(subject: Subject, context: &Context, approver: &dyn Approver) -> Result<(), Report> {
    let mut policy = context.ledger.policy();
    let permission: Option<fn(&mut Policy) -> &mut Permission> = match subject {
        Subject::Edit(_) | Subject::Restore { .. } => Some(|policy| &mut policy.edits),
        Subject::Command { .. } => Some(|policy| &mut policy.commands),
        Subject::Secret(_) => Some(|policy| &mut policy.secrets),
        Subject::External { .. } | Subject::Questions(_) => None,
    };
    if policy.read_only && !matches!(subject, Subject::Secret(_)) {
        return Err(Report::read_only());
    }
    let (offers_always, offers_rules) = (policy.offers_always(&subject), !subject.rules().is_empty());
    let overwrites_unread = matches!(subject, Subject::Edit(_)) && subject.needs_own_answer();
    let refused = |refusal, outcome, reason: &str| {
        Report::refusal(refusal, outcome, &format!("{reason} Nothing was done. Do not try it again or work around it."))
    };
    let verdict = match permission.map_or(Permission::Ask, |permission| *permission(&mut policy)) {
        Permission::Deny => return Err(refused(Refusal::Unasked, "denied", "the user's settings deny this.")),
        Permission::Allow if !subject.needs_own_answer() => Verdict::Answered(Answer::Once),
        _ => approver.ask(subject).await,
    };
    match verdict {
        _ if context.cancel.is_cancelled() => Err(Report::cancelled()),
        Verdict::Cancelled => Err(Report::cancelled()),
        Verdict::NobodyToAsk if overwrites_unread => Err(Report::failure(
            "refused: not read",
            "this would replace what you have not read, so nothing was done. Use replace_text, or read all of the file first.",
        )),
        Verdict::NobodyToAsk => Err(refused(
            Refusal::Unasked,
            "refused: nobody to ask",
            "this needs approval and nobody is there to give it.",
        )),
        Verdict::Answered(Answer::Once) => Ok(()),
        Verdict::Answered(Answer::SaveRules) if offers_rules => Ok(()),
        Verdict::Answered(Answer::Always) if offers_always && let Some(permission) = permission => {
            *permission(&mut context.ledger.records().policy) = Permission::Allow;
            Ok(())
        }
        Verdict::Answered(Answer::Refuse(note)) if !note.is_empty() => {
            let reason = format!("the user refused, so nothing was done, and says: {note}");
            Err(Report::refusal(Refusal::WithNote, &format!("refused: {note}"), &reason))
        }
        Verdict::Answered(_) => Err(refused(Refusal::Plain, "refused", "the user refused.")),
    }
}
