//! Tool calls and approvals, as an editor shows them.

use std::path::Path;

use agent_client_protocol_schema::v1 as acp;
use agent_client_protocol_schema::v1::{PermissionOptionKind, ToolCallContent, ToolCallStatus, ToolKind};
use serde_json::Value;

use super::titles;
use crate::protocol::*;

const ALLOW_ONCE: &str = "allow-once";
const ALLOW_ALWAYS: &str = "allow-always";

fn kind(tool: &str) -> ToolKind {
    match tool {
        "list_files"
        | "read_file"
        | "read_file_range"
        | "read_skill_resource"
        | "read_resource"
        | "get_prompt"
        | "list_agents"
        | "git_diff" => ToolKind::Read,
        "search" | "discover_skills" => ToolKind::Search,
        "write_file" | "replace_text" | "edit" | "apply_patch" | "undo" | "redo" | "recover" => ToolKind::Edit,
        "delete_file" => ToolKind::Delete,
        "run_command" => ToolKind::Execute,
        _ if tool.starts_with("mcp__") => ToolKind::Fetch,
        _ => ToolKind::Other,
    }
}

pub fn begins(entry: EntryId, card: &ToolCard, arguments: Value, workspace: &Path) -> acp::ToolCall {
    let kind = kind(&card.name);
    let line = arguments["start_line"].as_u64().and_then(|line| line.try_into().ok());
    let is_about_file = matches!(kind, ToolKind::Edit | ToolKind::Delete) || card.name.starts_with("read_file");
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

pub fn ends(entry: EntryId, card: &ToolCard, workspace: &Path) -> acp::ToolCallUpdate {
    let end = if card.state == ToolState::Done { ToolCallStatus::Completed } else { ToolCallStatus::Failed };
    let mut update = status(call_id(entry), end);
    if kind(&card.name) == ToolKind::Fetch {
        // The question of an approval has taken the title's place.
        update.fields.title = Some(titles::of_call(card, ToolKind::Fetch));
    }
    // Editors read text as Markdown, which would join the lines of a file or an output, and act on its markup.
    update.fields.content = Some(vec![fenced("", &card.result()).into()]);
    show_changes(&mut update.fields, card.changes(), workspace);
    update
}

fn show_changes(fields: &mut acp::ToolCallUpdateFields, files: &[FileDiff], workspace: &Path) {
    for file in files {
        let path = workspace.join(&file.path);
        let hunks = hunks(&file.hunks);
        let content = fields.content.get_or_insert_default();
        content.extend(file.remark.iter().map(|remark| format!("{}: {remark}", quoted(&file.path)).into()));
        let line = hunks.first().and_then(|hunk| hunk.first_change);
        fields.locations.get_or_insert_default().push(acp::ToolCallLocation::new(&path).line(line));
        let diff = |Hunk { old, new, .. }| {
            acp::Diff::new(&path, new).old_text((file.kind != ChangeKind::Create).then_some(old))
        };
        content.extend(hunks.into_iter().map(diff).map(ToolCallContent::from));
    }
}

#[derive(Default)]
struct Hunk {
    old: String,
    new: String,
    /// The line of the hunk's first change, in the new file.
    first_change: Option<u32>,
}

/// Splits a unified diff into its hunks. ACP has no patches, only a text before and after, so each hunk is such a pair.
fn hunks(unified: &str) -> Vec<Hunk> {
    let mut hunks = Vec::<Hunk>::new();
    let mut number = 0u32;
    let mut last_sign = "";
    for (sign, text) in unified.split_inclusive('\n').filter_map(|line| line.split_at_checked(1)) {
        if sign == "@" {
            let start = text.split_once(" +").and_then(|(_, range)| range.split([',', ' ']).next()?.parse().ok());
            number = start.unwrap_or(1).max(1);
            hunks.push(Hunk::default());
        } else if let Some(Hunk { old, new, first_change }) = hunks.last_mut() {
            // A backslash says that the line before it has no end.
            let about = if sign == "\\" { last_sign } else { sign };
            for (side, _) in [(old, "+"), (new, "-")].into_iter().filter(|(_, other)| *other != about) {
                if sign == "\\" { _ = side.pop() } else { side.push_str(text) }
            }
            *first_change = first_change.or((sign != " ").then_some(number));
            number = number.saturating_add((sign == " ").into());
            last_sign = sign;
        }
    }
    hunks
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
            (Some(ToolKind::Edit), "edits")
        }
        ApprovalRequest::Restore { changes, .. } => {
            fields.content = Some(changes.caveats.iter().map(|caveat| caveat.as_str().into()).collect());
            show_changes(&mut fields, &changes.files, workspace);
            (Some(ToolKind::Edit), "edits")
        }
        ApprovalRequest::Secret(_) => (Some(ToolKind::Read), "secret files"),
        // An editor may cut a title short, so the content has the whole text.
        ApprovalRequest::External { text, caution, .. } => {
            fields.content = Some(vec![format!("{}\n\n{caution}", fenced("", text)).into()]);
            (None, "commands")
        }
        ApprovalRequest::Command { .. } | ApprovalRequest::Questions(_) => {
            fields.content = Some(vec![fenced("", &subject.text()).into()]);
            (Some(ToolKind::Execute), "commands")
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hunk_is_the_text_before_and_after_with_the_line_of_its_first_change() {
        let all =
            hunks("@@ -1,2 +1,2 @@\n a\n-@b\n+c\n@@ -9 +9,2 @@\n-end\n\\ No newline at end of file\n+end\n+more\n");
        let parts: Vec<_> = all.iter().map(|hunk| (hunk.old.as_str(), hunk.new.as_str(), hunk.first_change)).collect();
        assert_eq!(parts, [("a\n@b\n", "a\nc\n", Some(2)), ("end", "end\nmore\n", Some(9))]);
    }
}
