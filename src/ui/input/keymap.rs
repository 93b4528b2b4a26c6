//! The keys in force: the table's, with the user's own from `[keys]` in their place.

use std::cell::RefCell;

use super::bindings::{Action, BINDINGS, Binding, Scope};
use super::{Chord, Input, Key, Platform, mac};
use crate::config::{Rebinding, nearest};
use crate::text::editor::Motion;

thread_local! {
    /// The keys of each binding. The interface lives on one thread, and every field and dialog needs them.
    static KEYS: RefCell<Vec<Bound>> = RefCell::new(defaults(Platform::HOST));
}

/// A binding with the keys that it has now.
struct Bound {
    binding: &'static Binding,
    chords: Vec<Chord>,
}

impl Bound {
    fn new(binding: &'static Binding) -> Self {
        Self { binding, chords: binding.keys.iter().filter_map(|key| key.parse().ok()).collect() }
    }
}

fn defaults(platform: Platform) -> Vec<Bound> {
    let mut table: Vec<_> = BINDINGS.iter().map(Bound::new).collect();
    if platform == Platform::Mac {
        for Bound { binding, chords } in &mut table {
            *chords = chords.iter().filter_map(|chord| mac::adapted(*chord, binding.scope)).collect();
        }
        for own in mac::BINDINGS.iter().map(Bound::new) {
            match table.iter_mut().find(|common| common.binding.is_for(own.binding.scope, own.binding.action)) {
                // The first key is the one that hints show.
                Some(common) => common.chords = [own.chords.as_slice(), &common.chords].concat(),
                None => table.push(own),
            }
        }
    }
    table
}

impl Binding {
    pub fn is_for(&self, scope: Scope, action: Action) -> bool {
        self.scope == scope && self.action == action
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
        Action::CopySelection => "copy_selection",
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
        Action::Delete(Motion::LineStart) => "delete_line_start",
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
pub fn rebind(platform: Platform, rebindings: &[Rebinding]) -> Result<(), String> {
    let mut table = defaults(platform);
    let mut given = Vec::new();
    let names: Vec<_> = table.iter().map(|bound| bound.binding.name()).collect();
    for Rebinding { action, keys: texts, place } in rebindings {
        let Some(index) = names.iter().position(|name| *name == Some(action)) else {
            let nearest = nearest(names.iter().flatten().copied(), action);
            return Err(format!("{place}: unknown action {action:?}; the nearest is {nearest:?}"));
        };
        table[index].chords.clear();
        for text in texts {
            let chord = text.parse::<Chord>().map_err(|problem| format!("{place}: {problem}"))?;
            let objection = objection(chord, table[index].binding.scope, platform);
            if let Some(problem) = objection.or(given.contains(&chord).then_some("is given to two actions")) {
                return Err(format!("{place}: {text} {problem}"));
            }
            for bound in table.iter_mut().filter(|bound| bound.binding.name().is_some()) {
                bound.chords.retain(|other| *other != chord);
            }
            table[index].chords.push(chord);
            given.push(chord);
        }
    }
    KEYS.set(table);
    Ok(())
}

/// Returns why a chord cannot be given to an action of this scope.
fn objection(chord: Chord, scope: Scope, platform: Platform) -> Option<&'static str> {
    match chord.key {
        _ if chord.cmd && platform != Platform::Mac => Some("needs the Cmd key of a Mac"),
        Key::Escape => Some("is needed to close and stop things"),
        _ if chord.is_modified() => None,
        Key::Char(_) => Some("is needed for typing"),
        Key::Function(_) => None,
        _ => (scope == Scope::Approval).then_some("could be pressed while typing; add Ctrl or Alt"),
    }
}

/// Returns the bindings of a scope, each with the names of its keys.
pub fn in_force(scope: Scope) -> Vec<(&'static Binding, Vec<String>)> {
    KEYS.with_borrow(|table| {
        let in_scope = table.iter().filter(|bound| bound.binding.scope == scope);
        in_scope.map(|bound| (bound.binding, bound.chords.iter().map(Chord::to_string).collect())).collect()
    })
}

fn first_key(is_wanted: impl Fn(&Binding) -> bool) -> String {
    KEYS.with_borrow(|table| {
        let bound = table.iter().find(|bound| is_wanted(bound.binding));
        bound.and_then(|bound| bound.chords.first()).map(Chord::to_string).unwrap_or_default()
    })
}

/// Returns the first key for an action outside the sidebar, or an empty string if it has none.
pub fn key_for(action: Action) -> String {
    first_key(|binding| binding.action == action && binding.scope != Scope::Sessions)
}

/// Returns the first key for an action that means something else in other scopes.
pub fn key_in(scope: Scope, action: Action) -> String {
    first_key(|binding| binding.is_for(scope, action))
}

fn find(chord: Chord, scopes: &[Scope]) -> Option<Action> {
    KEYS.with_borrow(|table| {
        let in_scope =
            |scope: &Scope| table.iter().find(|bound| bound.binding.scope == *scope && bound.chords.contains(&chord));
        scopes.iter().find_map(in_scope).map(|bound| bound.binding.action)
    })
}

/// Returns whether exactly this chord does something in any part of the interface.
pub fn is_bound(chord: Chord) -> bool {
    find(chord, &Scope::ALL).is_some()
}

/// Like [`action`], but text never matches, and Shift counts: Alt+Shift switches layouts in the midst of typing.
pub fn exact_action(input: &Input, scopes: &[Scope]) -> Option<Action> {
    if let Input::Key(chord) = input { find(*chord, scopes) } else { None }
}

/// Returns what a key does in a terminal, if it is one of the few that the window keeps from the program.
pub fn terminal_action(input: &Input) -> Option<Action> {
    let has_cmd = matches!(input, Input::Key(Chord { cmd: true, .. }));
    let is_kept =
        |action: &Action| has_cmd || *action == Action::Shell || (action.is_window_wide() && *action != Action::Quit);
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

    fn key(text: &str) -> Input {
        Input::Key(text.parse().unwrap())
    }

    #[test]
    fn every_key_in_the_tables_reaches_its_own_action() {
        for binding in BINDINGS.iter().chain(mac::BINDINGS) {
            assert_eq!(Bound::new(binding).chords.len(), binding.keys.len(), "{:?}", binding.keys);
        }
        for platform in [Platform::Linux, Platform::Mac] {
            rebind(platform, &[]).unwrap();
            for Bound { binding, chords } in defaults(platform) {
                assert!(!chords.is_empty() && !binding.help.is_empty(), "{:?}", binding.keys);
                for chord in chords {
                    assert_eq!(action(&Input::Key(chord), &[binding.scope]), Some(binding.action), "{chord}");
                }
            }
        }
    }

    #[test]
    fn on_a_mac_no_answer_is_option_with_a_letter() {
        let answers = defaults(Platform::Mac).into_iter().filter(|bound| bound.binding.action.is_answer());
        let keys: Vec<_> = answers.flat_map(|bound| bound.chords).map(Input::Key).collect();
        assert_eq!(
            keys,
            ["Ctrl+Option+Y", "Ctrl+Option+N", "Ctrl+Option+A", "Ctrl+Option+S", "Ctrl+Option+M"].map(key)
        );
    }

    #[test]
    fn in_a_terminal_cmd_is_the_windows_and_ctrl_is_the_programs() {
        rebind(Platform::Mac, &[]).unwrap();
        assert_eq!(terminal_action(&key("Cmd+C")), Some(Action::CopySelection));
        assert_eq!(terminal_action(&key("Cmd+V")), Some(Action::Paste));
        assert_eq!(terminal_action(&key("Cmd+W")), Some(Action::CloseDocument));
        assert_eq!(terminal_action(&key("Ctrl+C")), None);
        assert_eq!(terminal_action(&key("Ctrl+V")), None);
    }

    #[test]
    fn a_chord_with_cmd_is_refused_where_there_is_no_such_key() {
        let rebinding = [Rebinding { action: "send".into(), keys: vec!["Cmd+Enter".into()], place: "here".into() }];
        assert_eq!(rebind(Platform::Linux, &rebinding), Err("here: Cmd+Enter needs the Cmd key of a Mac".into()));
        rebind(Platform::Mac, &rebinding).unwrap();
        assert_eq!(key_for(Action::Send), "Cmd+Enter");
    }
}
