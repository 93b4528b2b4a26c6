//! The code blocks that hold commands for a shell.

use super::EntryList;
use super::layout::{Block, Flow};
use crate::protocol::{Anchor, Body, Part, Slot};

const SHELLS: [&str; 9] = ["sh", "bash", "zsh", "fish", "shell", "console", "terminal", "shell-session", "shellscript"];
const PROMPT: &str = "$ ";

/// Returns whether the code that starts at this byte of a block is for a shell.
pub fn is_shell(block: &Block, start: usize) -> bool {
    let Flow::Markdown(markdown) = &block.flow else { return false };
    markdown.code_block(start).is_some_and(|code| SHELLS.iter().any(|shell| code.language.eq_ignore_ascii_case(shell)))
}

/// Returns the commands in a block. One that starts with a prompt shows a session, whose other lines are output.
fn commands(code: &str) -> String {
    if !code.trim_start().starts_with(PROMPT) {
        return code.trim().to_owned();
    }
    let mut lines: Vec<&str> = Vec::new();
    for line in code.lines() {
        let is_continuation = lines.last().is_some_and(|last| last.ends_with('\\'));
        lines.extend(line.trim_start().strip_prefix(PROMPT).or(is_continuation.then_some(line)));
    }
    lines.join("\n")
}

impl EntryList {
    /// Returns the commands of the block that starts at `start`, unless it has none.
    pub fn commands_at(&mut self, start: Anchor) -> Option<String> {
        Some(commands(&self.code_at(start)?)).filter(|commands| !commands.is_empty())
    }

    /// Returns the commands of each shell block in the selected entry, or else in the latest reply.
    pub fn shell_blocks(&mut self, of_selected: bool) -> Vec<String> {
        let selected = self.selected_entry().filter(|_| of_selected);
        let is_meant = |slot: &&Slot| match selected {
            Some(entry) => slot.entry.id == entry,
            None => matches!(&slot.entry.body, Body::Reply(reply) if !reply.text.is_empty()),
        };
        let Some(slot) = self.transcript.slots().iter().rfind(is_meant) else { return Vec::new() };
        let mut starts = Vec::new();
        for block in self.layouts.get(slot).blocks.iter().filter(|block| block.part == Part::Text) {
            let heads = block.lines().iter().filter(|line| line.heads_code).filter_map(|line| line.code);
            let at = |byte| Anchor { entry: slot.entry.id, part: block.part, byte };
            starts.extend(heads.filter(|start| is_shell(block, *start)).map(at));
        }
        starts.into_iter().filter_map(|start| self.commands_at(start)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prompts_and_output_are_no_part_of_the_commands() {
        assert_eq!(commands("$ make \\\n  all\nBuilt.\n$ ls"), "make \\\n  all\nls");
        assert_eq!(commands("cat <<END\n$ 5\nEND\n"), "cat <<END\n$ 5\nEND");
    }
}
