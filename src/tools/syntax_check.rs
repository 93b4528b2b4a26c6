//! Tells the model at once of the errors that its edit has brought in.

use super::hooks::ToolHook;
use super::{Context, ToolEffect, ToolOutput};
use crate::protocol::StyledOutput;
use crate::workspace::files::encoding::text_of;
use crate::workspace::secrets::holds_secrets;
use crate::workspace::{ChangeSet, syntax};

/// The most syntax errors that are reported for one file. Later errors mostly follow from the first.
const MAX_SYNTAX_ERRORS: usize = 3;

/// The hook that parses each edited file, before and after.
pub struct SyntaxCheck;

impl ToolHook for SyntaxCheck {
    fn after_tool(&self, output: &mut ToolOutput, applied: Option<&ChangeSet>, _: &Context) {
        let errors = applied.map(syntax_errors).unwrap_or_default();
        if !errors.is_empty() {
            output.text += &format!("\nThe edit has brought in an error. Fix this next:\n{errors}");
            output.outcome += ", with a new error";
            output.shown = Some(StyledOutput::plain(errors));
            output.effect = ToolEffect::Edited { has_new_error: true };
        }
    }
}

/// Returns a line for each error that the changes bring in. Secret files are left out, since an error quotes its line.
fn syntax_errors(changes: &ChangeSet) -> String {
    let mut lines = Vec::new();
    for (path, before, after) in changes.contents().filter(|(path, _, after)| !holds_secrets(path.as_path(), after)) {
        let [before, after] = [before, after].map(text_of);
        let mut errors = syntax::new_errors(path.as_path(), &before, &after);
        if errors.is_empty() {
            errors = syntax::dangling_uses(path.as_path(), &before, &after);
        }
        lines.extend(errors.iter().take(MAX_SYNTAX_ERRORS).map(|error| format!("{path}, {error}")));
    }
    lines.join("\n")
}
