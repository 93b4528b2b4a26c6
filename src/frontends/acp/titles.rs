//! The titles of calls and approvals. Some editors show nothing else, so a title says what will happen.
//!
//! Each is one line, since Zed drops all but the first and Neovim cannot put a line break into a heading.

use agent_client_protocol_schema::v1::ToolKind;

use crate::protocol::{ApprovalRequest, ChangeKind, FileDiff, ToolCard, quoted};
use crate::util::first_chars;

/// The most characters of a call's arguments in a title. What an approval's title leaves out is in its content. A
/// command in an approval is never cut.
const MAX_GIST_CHARS: usize = 300;

/// Returns the tool's name, its subject and its other short arguments, as the window's cards have them.
pub fn of_call(card: &ToolCard, kind: ToolKind) -> String {
    let mut parts = Vec::new();
    if !card.subject.is_empty() {
        parts.push(card.subject.clone());
    }
    for (name, value) in &card.arguments {
        parts.push(format!("{name} {value}"));
    }
    let name = escape_line_breaks(&card.name);
    let gist = first_chars(&escape_line_breaks(&parts.join(" · ")), MAX_GIST_CHARS);
    match kind {
        _ if gist.is_empty() => name,
        // Zed shows a command's title as it stands, and reads all others as Markdown.
        ToolKind::Execute => format!("{name} {gist}"),
        ToolKind::Edit => format!("{name} {}", edited_path(&gist)),
        _ => format!("{name} {}", code_span(&gist)),
    }
}

pub fn of_approval(subject: &ApprovalRequest) -> String {
    let title = match subject {
        ApprovalRequest::Edit(files) => files.iter().map(change).collect::<Vec<_>>().join(", "),
        ApprovalRequest::Restore { action, .. } => action.clone(),
        ApprovalRequest::Command { command, directory, caution, .. } => {
            let mut title = command.clone();
            if !directory.is_empty() {
                title += &format!(" · in {}", quoted(directory));
            }
            if let Some(caution) = caution {
                title += &format!(" · {caution}");
            }
            title
        }
        ApprovalRequest::Secret(path) => format!("Read {}, which usually holds secrets", code_span(path)),
        ApprovalRequest::External { question, text, is_json, .. } => {
            // The line breaks of JSON are only its layout.
            let gist = if *is_json { text.lines().map(str::trim).collect::<Vec<_>>().join(" ") } else { text.clone() };
            format!("{question} {}", code_span(&first_chars(&gist, MAX_GIST_CHARS)))
        }
        ApprovalRequest::Questions(_) => subject.text(),
    };
    escape_line_breaks(&title)
}

fn change(file: &FileDiff) -> String {
    let verb = match file.kind {
        ChangeKind::Create => "Create",
        ChangeKind::Modify => "Edit",
        ChangeKind::Delete => "Delete",
    };
    let path = edited_path(&file.path);
    // The Neovim plugins show only one of a call's diffs, so their users have to be told that there are more.
    match file.hunks.iter().count() {
        0 | 1 => format!("{verb} {path}"),
        places => format!("{verb} {path} in {places} places"),
    }
}

/// Returns a path for the title of an edit. Some releases of Zed show that as it stands, so only a path such as
/// `__init__.py` gets backticks.
fn edited_path(path: &str) -> String {
    let has_emphasis = path
        .split(|character: char| !character.is_alphanumeric() && character != '_')
        .any(|word| word.starts_with('_'));
    if has_emphasis || path.contains(['*', '`', '[', '<', '~', '&', '\\']) { code_span(path) } else { path.to_owned() }
}

/// Spells out whatever would break the line, or hide or reorder a part of it.
fn escape_line_breaks(text: &str) -> String {
    let mut line = String::new();
    for character in text.trim_end_matches('\n').chars() {
        match character {
            '\n' => line.push_str(" ⏎ "),
            '\t' => line.push(' '),
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => line.extend(character.escape_unicode()),
            _ if character.is_control() => line.extend(character.escape_default()),
            _ => line.push(character),
        }
    }
    line
}

/// Returns `text` as a Markdown code span, whose delimiter is longer than any run of backticks in it.
fn code_span(text: &str) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let delimiter = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 { " " } else { "" };
    format!("{delimiter}{padding}{text}{padding}{delimiter}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_is_one_line_on_which_nothing_is_hidden() {
        let long = "x".repeat(400);
        let command = ApprovalRequest::Command {
            command: format!("echo {long}\nrm a\r\u{202e}\x1b[K"),
            directory: "sub".into(),
            background: false,
            rules: Vec::new(),
            caution: Some("It deletes.".into()),
        };
        assert_eq!(
            of_approval(&command),
            format!(r#"echo {long} ⏎ rm a\r\u{{202e}}\u{{1b}}[K · in "sub" · It deletes."#)
        );

        let search = ToolCard::new("search", "`[a](b)` __c__".into());
        assert_eq!(of_call(&search, ToolKind::Search), "search `` `[a](b)` __c__ ``");
        let read = ToolCard::new("read_file", "é".repeat(400));
        assert_eq!(of_call(&read, ToolKind::Read), format!("read_file `{}…`", "é".repeat(300)));
    }

    #[test]
    fn the_title_of_an_edit_says_what_becomes_of_each_file() {
        let hunks = "@@ -1 +1 @@\n-a\n+@@\n@@ -9 +9 @@\n-c\n+d\n".into();
        let files = vec![
            FileDiff { hunks, ..FileDiff::new("a_b.txt".into(), ChangeKind::Modify) },
            FileDiff::new("b/__init__.py".into(), ChangeKind::Delete),
        ];
        assert_eq!(of_approval(&ApprovalRequest::Edit(files)), "Edit a_b.txt in 2 places, Delete `b/__init__.py`");
    }
}
