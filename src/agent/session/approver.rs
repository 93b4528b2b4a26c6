//! Puts an approval to whoever is there.

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::journal::JournalState;
use super::{SessionHandle, saved_rules};
use crate::config::HostRule;
use crate::protocol::{ApprovalDecision, ApprovalRequest, Permission, Policy};
use crate::tools::{HostPolicy, Verdict};

/// Asks the client for an approval and waits for the answer, or explains that nobody can be asked.
pub struct Approver<'a> {
    pub session: &'a SessionHandle,
    pub cancel: &'a CancellationToken,
}

#[async_trait]
impl crate::tools::Approver for Approver<'_> {
    async fn ask(&self, subject: ApprovalRequest) -> Verdict {
        let journal = self.session.journal.root();
        if !self.session.services.client_mode.can_ask() {
            return unasked(&subject, &mut journal.lock());
        }
        let rules = subject.rules().to_vec();
        let is_fetch = subject.is_fetch();
        let questions = matches!(subject, ApprovalRequest::Questions(_)).then(|| subject.clone());
        let answer = journal.lock().ask(subject);
        let answer = self.cancel.run_until_cancelled(answer).await;
        let answer = answer.and_then(Result::ok);
        let journal = &mut *journal.lock();
        journal.withdraw_approval();
        if answer == Some(ApprovalDecision::SaveRules) {
            let add = |saved: &mut Vec<String>| {
                saved.retain(|rule| !rules.contains(rule));
                saved.extend(rules);
            };
            let services = &self.session.services;
            let saved = if is_fetch {
                saved_rules::change_hosts(services, add)
            } else {
                saved_rules::change_commands(services, journal, add)
            };
            if let Err(problem) = saved {
                journal.warn(problem);
            }
        }
        match answer {
            // The client says why it has refused; no flag of ours is the remedy.
            Some(ApprovalDecision::NobodyToAsk) => {
                questions.map_or(Verdict::NobodyToAsk, |subject| unasked(&subject, journal))
            }
            answer => answer.map_or(Verdict::Cancelled, Verdict::Answered),
        }
    }
}

fn unasked(subject: &ApprovalRequest, journal: &mut JournalState) -> Verdict {
    let text = match subject {
        ApprovalRequest::Edit(_) if subject.needs_own_answer() => {
            "An edit was refused because it would replace what the model has not read, and nobody can be asked."
        }
        ApprovalRequest::Edit(_) => {
            "An edit was refused because nobody can be asked. --edits allow or --yes would allow it."
        }
        ApprovalRequest::Secret(path) => &format!(
            "Reading {path}, which usually holds secrets, was refused because nobody can be asked. --yes would allow it."
        ),
        ApprovalRequest::Command { caution: Some(caution), .. } => {
            &format!("A command was refused because nobody can be asked. {caution}")
        }
        ApprovalRequest::Command { .. } if journal.status().policy.each_command => {
            "A command was refused because nobody can be asked, and the sysadmin profile asks before each."
        }
        ApprovalRequest::Command { .. } => {
            "A command was refused because nobody can be asked. --yes, --sandbox or an allow rule would allow it."
        }
        ApprovalRequest::External { text, rules, is_fetch: true, .. } => {
            let remedy = fetch_remedy(rules, journal.status().policy);
            &format!("Fetching {text} was refused because nobody can be asked. {remedy}")
        }
        ApprovalRequest::External { rules, .. } if !rules.is_empty() => &format!(
            "An MCP call was refused because nobody can be asked. The allow rule {} would allow it.",
            rules.join(", ")
        ),
        ApprovalRequest::External { .. } => {
            "An MCP call that acts outside the workspace was refused because nobody can be asked. Each needs a yes, in the window or --repl on a terminal."
        }
        ApprovalRequest::Questions(questions) => {
            let taken: String =
                questions.iter().map(|question| format!(" {} → {}.", question.text, question.usual())).collect();
            &format!("Nobody can be asked, so the recommended option is taken, or else the first.{taken}")
        }
        // An undo then fails as a whole, and gives the reason itself.
        ApprovalRequest::Restore { .. } => return Verdict::NobodyToAsk,
    };
    journal.warn(text);
    Verdict::NobodyToAsk
}

/// Returns what would allow a fetch. `hosts` are the entries that cover it, if any can.
fn fetch_remedy(hosts: &[String], policy: Policy) -> String {
    if hosts.is_empty() {
        return "In the sysadmin profile and in another agent's task, each page needs a yes.".to_owned();
    }
    let is_covered =
        |host: &String| host.parse().is_ok_and(|rule: HostRule| HostPolicy::yes_would_cover(&rule.host, policy));
    let would_yes_help = policy.commands == Permission::Ask && hosts.iter().all(is_covered);
    let or_yes = if would_yes_help { ", and so would --yes" } else { "" };
    format!("allow = {hosts:?} under [web] in config.toml would allow it{or_yes}.")
}
