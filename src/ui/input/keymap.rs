//! The keys in force: the table's, with the user's own from `[keys]` in their place.

use std::cell::RefCell;

use super::bindings::{Action, BINDINGS, Binding, Scope};
use super::{Chord, Input, Key};
use crate::config::{Rebinding, nearest};
use crate::text::editor::Motion;

thread_local! {
    /// The keys of each binding in the table. The interface lives on one thread, and every field and dialog needs them.
    static KEYS: RefCell<Vec<Vec<Chord>>> = RefCell::new(usual());
}

fn usual() -> Vec<Vec<Chord>> {
    BINDINGS.iter().map(|binding| binding.default_chords(cfg!(target_os = "macos"))).collect()
}

impl Binding {
    /// Returns the default keys. On a Mac, Option with a letter types a character, such as the Polish ą or ś, so a
    /// dialog's chords add Ctrl.
    fn default_chords(&self, is_mac: bool) -> Vec<Chord> {
        let adds_ctrl = is_mac && matches!(self.scope, Scope::Approval | Scope::Plan | Scope::Form | Scope::Review);
        let adapt = |chord: Chord| match chord.key {
            Key::Char(_) if adds_ctrl => Chord { ctrl: true, ..chord },
            _ => chord,
        };
        self.keys.iter().filter_map(|key| key.parse().ok()).map(adapt).collect()
    }

    /// Returns the binding's name in `[keys]`, such as `move_word_left`, or `None` if its keys are fixed.
    pub fn name(&self) -> Option<&'static str> {
        let is_free = matches!(self.scope, Scope::Anywhere | Scope::Prompt | Scope::Approval);
        config_name(self.action).filter(|_| is_free)
    }
}

/// Returns an action's name in `[keys]`. Users' files hold these names, so none may change.
fn config_name(action: Action) -> Option<&'static str> {
    Some(match action {
        Action::CopyOrStop => "copy_or_stop",
        Action::Copy => "copy",
        Action::Paste => "paste",
        Action::Attach => "attach",
        Action::OpenAttachment => "open_attachment",
        Action::EditDraft => "edit_draft",
        Action::Palette => "palette",
        Action::Find => "find",
        Action::Quote => "quote",
        Action::OpenDocument => "open_file",
        Action::Review => "review",
        Action::Shell => "shell",
        Action::StepIn => "step_in",
        Action::BlockToShell => "block_to_shell",
        Action::CycleMode => "cycle_mode",
        Action::ToggleBeside => "toggle_beside",
        Action::MoveDivider(-1) => "move_divider_left",
        Action::MoveDivider(1) => "move_divider_right",
        Action::SearchSessions => "search_sessions",
        Action::PickModel => "pick_model",
        Action::NewSession => "new_session",
        Action::NewWorktree => "new_worktree",
        Action::NextSession => "next_session",
        Action::ToggleSidebar => "toggle_sidebar",
        Action::ToggleReasoning => "toggle_reasoning",
        Action::PageUp => "page_up",
        Action::PageDown => "page_down",
        Action::FocusNext => "focus_next",
        Action::FocusPrevious => "focus_previous",
        Action::FocusSessions => "focus_sessions",
        Action::FocusPrompt => "focus_prompt",
        Action::ShowTab(3) => "show_tab_3",
        Action::ShowTab(4) => "show_tab_4",
        Action::ShowTab(5) => "show_tab_5",
        Action::ShowTab(6) => "show_tab_6",
        Action::ShowTab(7) => "show_tab_7",
        Action::ZoomIn => "zoom_in",
        Action::ZoomOut => "zoom_out",
        Action::ZoomReset => "zoom_reset",
        Action::Replay => "replay",
        Action::ShowKeys => "show_keys",
        Action::FullScreen => "full_screen",
        Action::Help => "help",
        Action::Quit => "quit",
        Action::Send => "send",
        Action::FollowUp => "follow_up",
        Action::Newline => "newline",
        Action::Move(Motion::Left) => "move_left",
        Action::Move(Motion::Right) => "move_right",
        Action::Move(Motion::WordLeft) => "move_word_left",
        Action::Move(Motion::WordRight) => "move_word_right",
        Action::Move(Motion::Up) => "move_up",
        Action::Move(Motion::Down) => "move_down",
        Action::Move(Motion::LineStart) => "move_line_start",
        Action::Move(Motion::LineEnd) => "move_line_end",
        Action::Move(Motion::Start) => "move_start",
        Action::Move(Motion::End) => "move_end",
        Action::Delete(Motion::Left) => "delete_left",
        Action::Delete(Motion::Right) => "delete_right",
        Action::DeleteOrQuit => "delete_or_quit",
        Action::Delete(Motion::WordLeft) => "delete_word_left",
        Action::Delete(Motion::WordRight) => "delete_word_right",
        Action::Delete(Motion::BlankLeft) => "delete_blank_left",
        Action::Delete(Motion::LineEnd) => "delete_line_end",
        Action::ClearDraft => "clear_draft",
        Action::SelectAll => "select_all",
        Action::Cut => "cut",
        Action::Undo => "undo",
        Action::Redo => "redo",
        Action::Approve => "approve",
        Action::Refuse => "refuse",
        Action::ApproveAlways => "approve_always",
        Action::SaveRules => "save_rules",
        Action::RefuseWithNote => "refuse_with_note",
        Action::FoldDiff => "fold_diff",
        Action::ToggleSplit => "toggle_split",
        Action::MoreContext => "more_context",
        Action::NextFile => "next_file",
        Action::PreviousFile => "previous_file",
        Action::NextPart => "next_part",
        Action::PreviousPart => "previous_part",
        Action::TogglePart => "toggle_part",
        Action::Reveal => "reveal",
        _ => return None,
    })
}

/// Applies the user's keys. A key that is given to one action is taken from any other. On an error, nothing changes.
pub fn rebind(rebindings: &[Rebinding]) -> Result<(), String> {
    let mut keys = usual();
    let mut given = Vec::new();
    let names: Vec<_> = BINDINGS.iter().map(Binding::name).collect();
    for Rebinding { action, keys: texts, place } in rebindings {
        let Some(index) = names.iter().position(|name| *name == Some(action)) else {
            let nearest = nearest(names.iter().flatten().copied(), action);
            return Err(format!("{place}: unknown action {action:?}; the nearest is {nearest:?}"));
        };
        keys[index].clear();
        for text in texts {
            let chord = match text.parse::<Chord>().map_err(|problem| format!("{place}: {problem}"))? {
                Chord { key: Key::Char(_), ctrl: false, alt: false, .. } => Err("is needed for typing"),
                Chord { key: Key::Escape, .. } => Err("is needed to close and stop things"),
                Chord { key, ctrl: false, alt: false, .. }
                    if BINDINGS[index].scope == Scope::Approval && !matches!(key, Key::Function(_)) =>
                {
                    Err("could be pressed while typing; add Ctrl or Alt")
                }
                chord if given.contains(&chord) => Err("is given to two actions"),
                chord => Ok(chord),
            };
            let chord = chord.map_err(|problem| format!("{place}: {text} {problem}"))?;
            for (own, _) in keys.iter_mut().zip(&names).filter(|(_, name)| name.is_some()) {
                own.retain(|other| *other != chord);
            }
            keys[index].push(chord);
            given.push(chord);
        }
    }
    KEYS.set(keys);
    Ok(())
}

/// Returns the keys of the binding at this index in the table.
pub fn keys_of(index: usize) -> Vec<String> {
    KEYS.with_borrow(|keys| keys[index].iter().map(Chord::to_string).collect())
}

fn first_key(is_wanted: impl Fn(&Binding) -> bool) -> String {
    let index = BINDINGS.iter().position(is_wanted);
    index.and_then(|index| KEYS.with_borrow(|keys| keys[index].first().map(Chord::to_string))).unwrap_or_default()
}

/// Returns the first key for an action outside the sidebar, or an empty string if it has none.
pub fn key_for(action: Action) -> String {
    first_key(|binding| binding.action == action && binding.scope != Scope::Sessions)
}

/// Returns the first key for an action that means something else in other scopes.
pub fn key_in(scope: Scope, action: Action) -> String {
    first_key(|binding| binding.action == action && binding.scope == scope)
}

fn find(chord: Chord, scopes: &[Scope]) -> Option<Action> {
    KEYS.with_borrow(|keys| {
        let in_scope = |scope: &Scope| {
            BINDINGS.iter().zip(keys).find(|(binding, own)| binding.scope == *scope && own.contains(&chord))
        };
        scopes.iter().find_map(in_scope).map(|(binding, _)| binding.action)
    })
}

/// Like [`action`], but text never matches, and Shift counts: Alt+Shift switches layouts in the midst of typing.
pub fn exact_action(input: &Input, scopes: &[Scope]) -> Option<Action> {
    if let Input::Key(chord) = input { find(*chord, scopes) } else { None }
}

/// Returns what a key does in a terminal, if it is one of the few that the window keeps from the program.
pub fn terminal_action(input: &Input) -> Option<Action> {
    let is_kept = |action: &Action| *action == Action::Shell || (action.is_window_wide() && *action != Action::Quit);
    let anywhere = match input {
        // Most layouts need Shift for the plus.
        Input::Key(Chord { key: Key::Char('+'), .. }) => action(input, &[Scope::Anywhere]),
        _ => exact_action(input, &[Scope::Anywhere]),
    };
    anywhere.filter(is_kept).or(exact_action(input, &[Scope::Terminal]))
}

/// Returns what `input` does in the first of `scopes` that binds it. Shift may be held needlessly.
pub fn action(input: &Input, scopes: &[Scope]) -> Option<Action> {
    if *input == Input::CloseRequested {
        return scopes.contains(&Scope::Anywhere).then_some(Action::Quit);
    }
    let chord = input.chord()?;
    find(chord, scopes).or_else(|| find(Chord { shift: false, ..chord }, scopes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_in_the_table_reaches_its_own_action() {
        for (binding, chords) in BINDINGS.iter().zip(usual()) {
            assert_eq!(chords.len(), binding.keys.len(), "{:?}", binding.keys);
            for chord in chords {
                assert_eq!(action(&Input::Key(chord), &[binding.scope]), Some(binding.action), "{chord}");
            }
        }
    }

    #[test]
    fn on_a_mac_no_answer_is_option_with_a_letter() {
        let answers = BINDINGS.iter().filter(|binding| binding.action.is_answer());
        let keys: Vec<_> =
            answers.flat_map(|binding| binding.default_chords(true)).map(|key| key.to_string()).collect();
        assert_eq!(keys, ["Ctrl+Alt+Y", "Ctrl+Alt+N", "Ctrl+Alt+A", "Ctrl+Alt+S", "Ctrl+Alt+M"]);
    }
}
