//! A transcript as Markdown, in which requests and replies stand as they were written.

use crate::protocol::{Attachment, Body, Entry, EntryId, Folds, Level, unified};

pub fn export(entries: impl Iterator<Item = Entry>, folds_of: impl Fn(EntryId) -> Folds) -> String {
    let mut blocks = Vec::new();
    for Entry { id, body, attachments, .. } in entries {
        let folds = folds_of(id);
        let body = &body;
        let open = folds.shows_body(body);
        match body {
            Body::Request(text) => blocks.extend(["## You".to_owned()].into_iter().chain(open.then(|| text.clone()))),
            Body::Reply(reply) => {
                if folds.reasoning_open {
                    blocks.push(reply.reasoning.lines().map(|line| format!("> {line}\n")).collect());
                }
                if !reply.text.is_empty() {
                    blocks.extend(["## zcoder".to_owned()].into_iter().chain(open.then(|| reply.text.clone())));
                }
                blocks.extend(reply.state.label().map(|label| format!("*{label}*")));
            }
            Body::Tool(card) => {
                blocks.push(format!("**{}**{} → {}", card.name, &card.headline()[card.name.len()..], card.outcome));
                if let Some(detail) = card.detail.as_ref().filter(|_| open) {
                    blocks.push(fenced("", &detail.output));
                    blocks.push(fenced("diff", &unified(&detail.diffs)));
                }
            }
            Body::Notice(notice) => {
                let level = match notice.level {
                    Level::Info => "Info",
                    Level::Warning => "Warning",
                    Level::Error => "Error",
                };
                blocks.push(format!("**{level}:** {}", notice.text));
            }
            Body::Quote(quote) => {
                blocks.extend([format!("## {}", quote.heading)].into_iter().chain(open.then(|| quote.text.clone())))
            }
            Body::Summary(_) => {}
        }
        blocks.extend(attachments.iter().filter(|attachment| !attachment.content.is_empty()).map(embedded));
    }
    let blocks = blocks.iter().map(|block| block.trim_matches('\n')).filter(|block| !block.is_empty());
    blocks.map(|block| format!("{block}\n")).collect::<Vec<_>>().join("\n")
}

/// Returns an attachment as Markdown that needs no other file.
fn embedded(attachment: &Attachment) -> String {
    let name = attachment.short_name().replace(|letter: char| letter.is_control() || "[]\\`<*".contains(letter), "_");
    if attachment.is_picture() {
        format!("![{name}]({})", attachment.data_url())
    } else {
        format!("**{name}**\n\n{}", fenced("", &attachment.text()))
    }
}

/// Returns `text` as a code block, with a fence that is longer than any run of backticks inside it.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    if text.is_empty() { String::new() } else { format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n')) }
}

/// Returns a name in quotes, on one line. Rust's own `Debug` would also spell out the vowel signs of Hindi or Thai.
pub fn quoted(name: &str) -> String {
    serde_json::Value::from(name).to_string()
}
