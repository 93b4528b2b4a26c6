//! The keys of macOS: what Cmd means there, and where Option has to be left for typing.

use super::bindings::{Action, Binding, Scope, bind};
use super::{Chord, Key};
use crate::text::editor::Motion;

/// The chords with Cmd. A row without help adds its keys to the common table's row for that scope and action.
#[rustfmt::skip]
pub const BINDINGS: &[Binding] = {
    use {Action::*, Motion::*};
    use Scope::{Anywhere, Document, List, Picture, Prompt, Source, Terminal};
    &[
        bind(Anywhere, &["Cmd+C"], CopySelection, "Copy the selection"),
        bind(Anywhere, &["Cmd+V"], Paste, ""),
        bind(Anywhere, &["Cmd+Shift+O"], Attach, ""),
        bind(Anywhere, &["Cmd+P"], Palette, ""),
        bind(Anywhere, &["Cmd+F"], Find, ""),
        bind(Anywhere, &["Cmd+L"], Quote, ""),
        bind(Anywhere, &["Cmd+O", "Cmd+T"], OpenDocument, ""),
        bind(Anywhere, &["Cmd+Shift+D"], Review, ""),
        bind(Anywhere, &["Cmd+J"], Shell, ""),
        bind(Anywhere, &["Cmd+I"], StepIn, ""),
        bind(Anywhere, &["Cmd+\\"], ToggleBeside, ""),
        bind(Anywhere, &["Cmd+["], MoveDivider(-1), ""),
        bind(Anywhere, &["Cmd+]"], MoveDivider(1), ""),
        bind(Anywhere, &["Cmd+Shift+F"], SearchSessions, ""),
        bind(Anywhere, &["Cmd+N"], NewSession, ""),
        bind(Anywhere, &["Cmd+Shift+N"], NewWorktree, ""),
        bind(Anywhere, &["Cmd+B"], ToggleSidebar, ""),
        bind(Anywhere, &["Cmd+1"], FocusSessions, ""),
        bind(Anywhere, &["Cmd+2"], FocusPrompt, ""),
        bind(Anywhere, &["Cmd+3"], ShowTab(3), ""),
        bind(Anywhere, &["Cmd+4"], ShowTab(4), ""),
        bind(Anywhere, &["Cmd+5"], ShowTab(5), ""),
        bind(Anywhere, &["Cmd+6"], ShowTab(6), ""),
        bind(Anywhere, &["Cmd+7"], ShowTab(7), ""),
        bind(Anywhere, &["Cmd++", "Cmd+="], ZoomIn, ""),
        bind(Anywhere, &["Cmd+-"], ZoomOut, ""),
        bind(Anywhere, &["Cmd+0"], ZoomReset, ""),
        bind(Anywhere, &["Ctrl+Cmd+F"], FullScreen, ""),
        bind(Anywhere, &["Cmd+Q"], Quit, ""),

        bind(Prompt, &["Cmd+Left"], Move(LineStart), ""),
        bind(Prompt, &["Cmd+Right"], Move(LineEnd), ""),
        bind(Prompt, &["Cmd+Up"], Move(Start), ""),
        bind(Prompt, &["Cmd+Down"], Move(End), ""),
        bind(Prompt, &["Cmd+Backspace"], Delete(LineStart), "Delete to the start of the line"),
        bind(Prompt, &["Cmd+Delete"], Delete(LineEnd), ""),
        bind(Prompt, &["Alt+Delete"], Delete(WordRight), ""),
        bind(Prompt, &["Cmd+A"], SelectAll, ""),
        bind(Prompt, &["Cmd+X"], Cut, ""),
        bind(Prompt, &["Cmd+Z"], Undo, ""),
        bind(Prompt, &["Cmd+Shift+Z"], Redo, ""),

        bind(List, &["Cmd+Up"], First, ""),
        bind(List, &["Cmd+Down"], Last, ""),

        bind(Document, &["Cmd+Up"], First, ""),
        bind(Document, &["Cmd+Down"], Last, ""),
        bind(Document, &["Cmd+R"], ReloadDocument, ""),
        bind(Document, &["Cmd+W"], CloseDocument, ""),

        bind(Source, &["Cmd+Up"], First, ""),
        bind(Source, &["Cmd+Down"], Last, ""),
        bind(Source, &["Cmd+R"], ReloadDocument, ""),
        bind(Source, &["Cmd+W"], CloseDocument, ""),

        bind(Picture, &["Cmd++", "Cmd+="], PictureIn, ""),
        bind(Picture, &["Cmd+-"], PictureOut, ""),
        bind(Picture, &["Cmd+0"], PictureFit, ""),
        bind(Picture, &["Cmd+W"], CloseDocument, ""),

        bind(Scope::Find, &["Cmd+G", "Cmd+F"], Next, ""),
        bind(Scope::Find, &["Cmd+Shift+G"], Previous, ""),

        bind(Scope::Review, &["Cmd+Up"], First, ""),
        bind(Scope::Review, &["Cmd+Down"], Last, ""),
        bind(Scope::Review, &["Cmd+Enter"], SendComments, ""),
        bind(Scope::Review, &["Cmd+R"], ReloadDocument, ""),
        bind(Scope::Review, &["Cmd+W"], CloseDocument, ""),

        bind(Terminal, &["Cmd+Up"], First, ""),
        bind(Terminal, &["Cmd+Down"], Last, ""),
        bind(Terminal, &["Cmd+W"], CloseDocument, ""),

        bind(Scope::Commit, &["Cmd+Enter"], Commit, ""),
    ]
};

/// Returns what a chord of the common table is on a Mac, or `None` if one with Cmd takes its place.
///
/// Option with a letter types a character, such as the Polish ą or ś, so a chord that answers a dialog or changes a
/// file adds Ctrl. Option with a digit or a bracket types signs such as € and “, and Option+I starts an accent.
pub fn adapted(chord: Chord, scope: Scope) -> Option<Chord> {
    let is_dialog = matches!(scope, Scope::Approval | Scope::Plan | Scope::Form | Scope::Review);
    match chord.key {
        Key::Char(_) if is_dialog => Some(Chord { ctrl: true, ..chord }),
        Key::Char('0'..='9' | '[' | ']' | 'i') if chord.alt => None,
        _ => Some(chord),
    }
}
