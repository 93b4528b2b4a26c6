//! The approval gate. Anything but a clear yes is a no.

use std::collections::BTreeSet;

use async_trait::async_trait;

use super::{Context, Refusal, ToolOutput};
use crate::protocol::{ApprovalDecision, ApprovalRequest, EditPart, Permission, Policy};

/// Puts a request for approval to the user, and waits for the answer.
#[async_trait]
pub trait Approver: Sync {
    async fn ask(&self, subject: ApprovalRequest) -> Verdict;
}

/// What has come of asking for approval.
pub enum Verdict {
    Answered(ApprovalDecision),
    NobodyToAsk,
    Cancelled,
}

impl Verdict {
    /// Returns the result of a call that has not got a yes.
    pub fn into_refusal(self) -> ToolOutput {
        match self {
            Self::Cancelled => ToolOutput::cancelled(),
            Self::Answered(ApprovalDecision::Refuse(note)) if !note.is_empty() => {
                let reason = format!("the user refused, so nothing was done, and says: {note}");
                ToolOutput::refusal(Refusal::WithNote, &format!("refused: {note}"), &reason)
            }
            _ => ToolOutput::refused(),
        }
    }
}

pub async fn permit(subject: ApprovalRequest, context: &Context, approver: &dyn Approver) -> Result<(), ToolOutput> {
    permit_parts(subject, context, approver).await.map(drop)
}

/// Like [`permit`], for an edit that may have optional parts. Returns those that the user has left out.
pub(super) async fn permit_parts(
    subject: ApprovalRequest,
    context: &Context,
    approver: &dyn Approver,
) -> Result<BTreeSet<EditPart>, ToolOutput> {
    let mut policy = context.tool_state.policy();
    let permission: Option<fn(&mut Policy) -> &mut Permission> = match subject {
        ApprovalRequest::Edit(_) | ApprovalRequest::Restore { .. } => Some(|policy| &mut policy.edits),
        ApprovalRequest::Command { .. } => Some(|policy| &mut policy.commands),
        ApprovalRequest::Secret(_) => Some(|policy| &mut policy.secrets),
        ApprovalRequest::External { .. } | ApprovalRequest::Questions(_) => None,
    };
    // While planning, only a command that reads gets this far.
    let only_reads = matches!(subject, ApprovalRequest::Secret(_))
        || subject.is_fetch()
        || (policy.is_planning && matches!(subject, ApprovalRequest::Command { .. }));
    if policy.read_only && !only_reads {
        return Err(ToolOutput::read_only(policy));
    }
    let offers_always = policy.offers_always(&subject);
    let offers_rules = !subject.rules().is_empty();
    let offers_parts = subject.has_optional_parts();
    let overwrites_unread = matches!(subject, ApprovalRequest::Edit(_)) && subject.needs_own_answer();
    let refused = |refusal, outcome, reason: &str| {
        ToolOutput::refusal(
            refusal,
            outcome,
            &format!("{reason} Nothing was done. Do not try it again or work around it."),
        )
    };
    let verdict = match permission.map_or(Permission::Ask, |permission| *permission(&mut policy)) {
        Permission::Deny => return Err(refused(Refusal::Unasked, "denied", "the user's settings deny this.")),
        Permission::Allow if !subject.needs_own_answer() => Verdict::Answered(ApprovalDecision::Once),
        _ => approver.ask(subject).await,
    };
    match verdict {
        _ if context.cancel.is_cancelled() => Err(ToolOutput::cancelled()),
        Verdict::NobodyToAsk if overwrites_unread => Err(ToolOutput::failure(
            "refused: not read",
            "this would replace what you have not read, so nothing was done. Use replace_text, or read all of the file first.",
        )),
        Verdict::NobodyToAsk => Err(refused(
            Refusal::Unasked,
            "refused: nobody to ask",
            "this needs approval and nobody is there to give it.",
        )),
        Verdict::Answered(ApprovalDecision::Once) => Ok(BTreeSet::new()),
        Verdict::Answered(ApprovalDecision::Except(left_out)) if offers_parts => Ok(left_out),
        Verdict::Answered(ApprovalDecision::SaveRules) if offers_rules => Ok(BTreeSet::new()),
        Verdict::Answered(ApprovalDecision::Always) if offers_always && let Some(permission) = permission => {
            *permission(&mut context.tool_state.records().policy) = Permission::Allow;
            Ok(BTreeSet::new())
        }
        verdict => Err(verdict.into_refusal()),
    }
}
