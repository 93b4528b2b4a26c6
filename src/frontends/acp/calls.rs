//! Tool calls and approvals, as an editor shows them.

use std::path::Path;

use agent_client_protocol_schema::v1 as acp;
use agent_client_protocol_schema::v1::{PermissionOptionKind, ToolCallContent, ToolCallStatus};
use serde_json::Value;

use super::{content, titles};
use crate::protocol::*;

const ALLOW_ONCE: &str = "allow-once";
const ALLOW_ALWAYS: &str = "allow-always";

fn kind(card: &ToolCard) -> acp::ToolKind {
    match card.kind() {
        ToolKind::Read | ToolKind::Inspect => acp::ToolKind::Read,
        ToolKind::Search => acp::ToolKind::Search,
        ToolKind::Edit => acp::ToolKind::Edit,
        ToolKind::Delete => acp::ToolKind::Delete,
        ToolKind::Execute => acp::ToolKind::Execute,
        ToolKind::Fetch | ToolKind::External => acp::ToolKind::Fetch,
        ToolKind::Finish | ToolKind::Other => acp::ToolKind::Other,
    }
}

pub fn begins(entry: EntryId, card: &ToolCard, arguments: Value, workspace: &Path) -> acp::ToolCall {
    let kind = kind(card);
    let line = arguments["start_line"].as_u64().and_then(|line| line.try_into().ok());
    let is_about_file = matches!(card.kind(), ToolKind::Read | ToolKind::Edit | ToolKind::Delete);
    let path = arguments["path"].as_str().filter(|_| is_about_file);
    let locations = path.map(|path| acp::ToolCallLocation::new(workspace.join(path)).line(line));
    acp::ToolCall::new(call_id(entry), titles::of_call(card, kind))
        .name(card.name.clone())
        .kind(kind)
        .locations(Vec::from_iter(locations))
        .raw_input(arguments)
}

pub fn status(id: impl Into<acp::ToolCallId>, status: ToolCallStatus) -> acp::ToolCallUpdate {
    acp::ToolCallUpdate::new(id, acp::ToolCallUpdateFields::new().status(status))
}

pub fn ends(entry: EntryId, card: &ToolCard, pictures: &[Attachment], workspace: &Path) -> acp::ToolCallUpdate {
    let end = if card.state == ToolState::Done { ToolCallStatus::Completed } else { ToolCallStatus::Failed };
    let mut update = status(call_id(entry), end);
    if matches!(card.kind(), ToolKind::Fetch | ToolKind::External) {
        // The question of an approval has taken the title's place.
        update.fields.title = Some(titles::of_call(card, kind(card)));
    }
    // Editors read text as Markdown, which would join the lines of a file or an output, and act on its markup.
    let images = pictures.iter().filter_map(content::image).map(ToolCallContent::from);
    update.fields.content = Some([fenced("", &card.result()).into()].into_iter().chain(images).collect());
    show_changes(&mut update.fields, card.changes(), workspace);
    update
}

fn show_changes(fields: &mut acp::ToolCallUpdateFields, files: &[FileDiff], workspace: &Path) {
    for file in files {
        let path = workspace.join(&file.path);

        let content = fields.content.get_or_insert_default();
        content.extend(file.remark.iter().map(|remark| format!("{}: {remark}", quoted(&file.path)).into()));
        let line = file.hunks.iter().next().and_then(|hunk| hunk.first_change()?.try_into().ok());
        fields.locations.get_or_insert_default().push(acp::ToolCallLocation::new(&path).line(line));
        // ACP has no patches, only a text before and after, so each hunk is such a pair.
        for hunk in file.hunks.iter() {
            let old = (file.kind != ChangeKind::Create).then(|| hunk.side(LineKind::is_in_old));
            content.push(ToolCallContent::from(acp::Diff::new(&path, hunk.side(LineKind::is_in_new)).old_text(old)));
        }
    }
}

/// Returns the request that asks the editor for an approval. `call` is the id of the call on which the editor is to
/// show the question.
pub fn permission(
    session: &SessionId,
    call: String,
    approval: &Approval,
    workspace: &Path,
) -> acp::RequestPermissionRequest {
    let subject = &approval.subject;
    let mut fields = acp::ToolCallUpdateFields::new().title(titles::of_approval(subject));
    let (kind, covered) = match subject {
        ApprovalRequest::Edit(files) => {
            show_changes(&mut fields, files, workspace);
            (Some(acp::ToolKind::Edit), "edits")
        }
        ApprovalRequest::Restore { changes, .. } => {
            fields.content = Some(changes.caveats.iter().map(|caveat| caveat.as_str().into()).collect());
            show_changes(&mut fields, &changes.files, workspace);
            (Some(acp::ToolKind::Edit), "edits")
        }
        ApprovalRequest::Secret(_) => (Some(acp::ToolKind::Read), "secret files"),
        // An editor may cut a title short, so the content has the whole text.
        ApprovalRequest::External { text, caution, .. } => {
            fields.content = Some(vec![format!("{}\n\n{caution}", fenced("", text)).into()]);
            (None, "commands")
        }
        ApprovalRequest::Command { .. } | ApprovalRequest::Questions(_) => {
            fields.content = Some(vec![fenced("", &subject.text()).into()]);
            (Some(acp::ToolKind::Execute), "commands")
        }
    };
    let always = format!("Allow all {covered} in this session");
    let options = [
        Some(acp::PermissionOption::new(ALLOW_ONCE, "Allow", PermissionOptionKind::AllowOnce)),
        approval
            .offers_always
            .then(|| acp::PermissionOption::new(ALLOW_ALWAYS, always, PermissionOptionKind::AllowAlways)),
        Some(acp::PermissionOption::new("reject-once", "Refuse", PermissionOptionKind::RejectOnce)),
    ];
    let call = acp::ToolCallUpdate::new(call, fields.kind(kind));
    acp::RequestPermissionRequest::new(session.0.clone(), call, options.into_iter().flatten().collect())
}

/// Reads the editor's answer. Anything but an allowing option that was offered is a refusal.
pub fn answer(result: &Value, approval: &Approval) -> ApprovalDecision {
    // The schema's types would take arrays for these objects.
    let outcome = &result["outcome"];
    match outcome["optionId"].as_str().filter(|_| outcome["outcome"] == "selected").unwrap_or_default() {
        ALLOW_ONCE => ApprovalDecision::Once,
        ALLOW_ALWAYS if approval.offers_always => ApprovalDecision::Always,
        _ => ApprovalDecision::Refuse(String::new()),
    }
}
