//! The table of key bindings, which also feeds the help and the reference page. [`super::mac`] adds to it.

pub use super::keymap::{action, exact_action, in_force, is_bound, key_for, key_in, rebind, terminal_action};
use crate::protocol::DiffScope;
use crate::text::editor::Motion;

/// Something that a key, a slash command or a button asks the interface to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Escape,
    CopyOrStop,
    Copy,
    CopySelection,
    Quit,
    Help,
    Palette,
    Find,
    InspectRenderer,
    ChooseTheme,
    TestCard,
    Present,
    ShowKeys,
    /// Replays the session whose id is the argument, or else the current one.
    Replay,
    Playback(Playback),
    Screenshot,
    ChooseProject,
    ZoomIn,
    ZoomOut,
    ZoomReset,
    FullScreen,
    OpenDocument,
    ReloadDocument,
    CloseDocument,
    GoToLine,
    SelectUp,
    SelectDown,
    Quote,
    /// Shows the tab with this digit.
    ShowTab(usize),
    CloseTab(usize),
    OpenEditor,
    ToggleBeside,
    /// Moves the divider between the transcript and the tab beside it by this many steps to the right.
    MoveDivider(isize),
    /// Goes into the shell, or out of any terminal. An argument is put on the shell's command line.
    Shell,
    /// Goes into the terminal of the command that is running.
    StepIn,
    /// Puts a reply's shell block on the shell's command line.
    BlockToShell,
    CycleMode,
    PickModel,
    NameHost,
    EnterKey,
    NewSession,
    NewWorktree,
    NextSession,
    SearchSessions,
    RenameSession,
    DeleteSession,

    ToggleSidebar,
    ToggleReasoning,
    FocusSessions,
    FocusPrompt,
    FocusNext,
    FocusPrevious,
    PageUp,
    PageDown,
    Paste,
    /// Attaches the file at a path to the draft.
    Attach,
    OpenAttachment,
    EditDraft,
    PictureIn,
    PictureOut,
    PictureFit,

    Send,
    FollowUp,
    Newline,
    Move(Motion),
    Delete(Motion),
    DeleteOrQuit,
    ClearDraft,
    SelectAll,
    Cut,
    Undo,
    Redo,

    Previous,
    Next,
    First,
    Last,
    Activate,
    Complete,

    Approve,
    ApproveAlways,
    SaveRules,
    Refuse,
    RefuseWithNote,
    FoldDiff,
    NextFile,
    NextPart,
    PreviousPart,
    TogglePart,
    Reveal,
    Dismiss,
    EditPlan,

    Review,
    ShowScope(DiffScope),
    NextScope,
    PreviousFile,
    ToggleSplit,
    MoreContext,
    Stage,
    StageAll,
    Revert,
    Commit,
    DraftMessage,
    Comment,
    SendComments,
    OpenSource,
}

/// Something that the user asks of a replay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Playback {
    /// Pauses, or plays on.
    Pause,
    StepBack,
    StepForward,
    Restart,
    SkipToEnd,
    /// Goes to where so many entries are whole, and plays on from there unless it is paused.
    GoTo(usize),
    Faster,
    Slower,
}

impl Playback {
    /// Returns whether it goes to another place in the replay.
    pub fn moves(self) -> bool {
        matches!(self, Self::StepBack | Self::StepForward | Self::Restart | Self::SkipToEnd | Self::GoTo(_))
    }
}

impl Action {
    /// Returns whether its key settles a question.
    pub fn is_answer(self) -> bool {
        matches!(self, Self::Approve | Self::ApproveAlways | Self::SaveRules | Self::Refuse | Self::RefuseWithNote)
    }

    /// Returns whether the action works whatever dialog is open.
    pub fn is_window_wide(self) -> bool {
        matches!(self, Self::Quit | Self::FullScreen | Self::ZoomIn | Self::ZoomOut | Self::ZoomReset)
    }
}

/// The part of the interface in which a binding applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Anywhere,
    Prompt,
    /// The transcript, the sidebar and whatever else scrolls.
    List,
    Sessions,
    Document,
    Source,
    Picture,
    Review,
    Terminal,
    Replay,
    Commit,
    Menu,
    Find,
    Sheet,
    Approval,
    Plan,
    Form,
}

impl Scope {
    pub const ALL: [Self; 17] = [
        Self::Anywhere,
        Self::Prompt,
        Self::List,
        Self::Sessions,
        Self::Document,
        Self::Source,
        Self::Picture,
        Self::Review,
        Self::Terminal,
        Self::Replay,
        Self::Commit,
        Self::Menu,
        Self::Find,
        Self::Sheet,
        Self::Approval,
        Self::Plan,
        Self::Form,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::Anywhere => "Anywhere",
            Self::Prompt => "In the prompt",
            Self::List => "In the transcript and lists",
            Self::Sessions => "In the sessions",
            Self::Document => "In a document",
            Self::Source => "In a source file",
            Self::Picture => "In a picture",
            Self::Review => "In the review",
            Self::Terminal => "In a terminal, where all other keys go to the program",
            Self::Replay => "In a replay",
            Self::Commit => "In a commit's message",
            Self::Menu => "In suggestions, the palette and pickers",
            Self::Find => "While finding",
            Self::Sheet => "In the help and reports",
            Self::Approval => "At an approval or another question",
            Self::Plan => "At a proposed plan",
            Self::Form => "At the model's questions and set-up offers",
        }
    }
}

/// One row of the key table: an action with its scope, default keys and help.
pub struct Binding {
    pub scope: Scope,
    pub keys: &'static [&'static str],
    pub action: Action,
    pub help: &'static str,
}

pub(super) const fn bind(scope: Scope, keys: &'static [&'static str], action: Action, help: &'static str) -> Binding {
    Binding { scope, keys, action, help }
}

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = {
    use {self::Playback as Control, Action::*, Motion::*};
    use Scope::{Anywhere, Approval, Document, Form, List, Menu, Picture, Plan, Prompt, Sessions, Sheet, Source, Terminal};
    &[
        bind(Anywhere, &["Esc"], Escape, "Close a dialog, else clear the selection, else stop the work and go on with what is queued"),
        bind(Anywhere, &["Ctrl+C"], CopyOrStop, "Copy the selection, else stop the work and hold what is queued"),
        bind(Anywhere, &["Ctrl+Y", "Ctrl+Shift+C"], Copy, "Copy the selection, else the transcript or document as Markdown"),
        bind(Anywhere, &["Ctrl+V", "Ctrl+Shift+V", "Shift+Insert"], Paste, "Paste text, a picture or files"),
        bind(Anywhere, &["Ctrl+Shift+O"], Attach, "Attach a picture or a text file from anywhere"),
        bind(Anywhere, &["Alt+P"], OpenAttachment, "Open a picture or an attachment of the draft, or one in view"),
        bind(Anywhere, &["Ctrl+Shift+G"], EditDraft, "Edit the draft in your editor"),
        bind(Anywhere, &["Ctrl+P"], Palette, "Open the command palette"),
        bind(Anywhere, &["Ctrl+F"], Find, "Find in the transcript or document"),
        bind(Anywhere, &["Ctrl+L"], Quote, "Quote the selection, the current line or the shell's last command in the prompt"),
        bind(Anywhere, &["Ctrl+T"], OpenDocument, "Choose a file to read in a tab"),
        bind(Anywhere, &["Ctrl+Shift+D"], Review, "Review the changes"),
        bind(Anywhere, &["Ctrl+`", "F12"], Shell, "Go into your shell, or from any terminal back to the prompt"),
        bind(Anywhere, &["Alt+I"], StepIn, "Step into the running command, to answer it"),
        bind(Anywhere, &["Ctrl+Shift+B"], BlockToShell, "Put a reply's shell block on your shell's command line, unrun"),
        bind(Anywhere, &["Ctrl+M"], CycleMode, "Go to the next mode: ask, plan, accept edits"),
        bind(Anywhere, &["Ctrl+\\"], ToggleBeside, "Put the tabs beside the transcript, or in its place"),
        bind(Anywhere, &["Alt+["], MoveDivider(-1), "Move the divider between them to the left"),
        bind(Anywhere, &["Alt+]"], MoveDivider(1), "Move it to the right"),
        bind(Anywhere, &["Ctrl+Shift+F"], SearchSessions, "Search the saved sessions"),
        bind(Anywhere, &["Ctrl+O"], PickModel, "Choose a model"),
        bind(Anywhere, &["Ctrl+N"], NewSession, "Start a new session; any work goes on"),
        bind(Anywhere, &["Ctrl+Shift+N"], NewWorktree, "Start a new session in a Git worktree of its own"),
        bind(Anywhere, &["Ctrl+Tab", "F6"], NextSession, "Go to the next session that needs you, is unread or works"),
        bind(Anywhere, &["Ctrl+B"], ToggleSidebar, "Hide or show the sidebar"),
        bind(Anywhere, &["Ctrl+R"], ToggleReasoning, "Fold the selected or latest reasoning"),
        bind(Anywhere, &["PageUp"], PageUp, "Scroll up a page"),
        bind(Anywhere, &["PageDown"], PageDown, "Scroll down a page"),
        bind(Anywhere, &["Tab"], FocusNext, "Focus the next panel"),
        bind(Anywhere, &["Shift+Tab"], FocusPrevious, "Focus the previous panel"),
        bind(Anywhere, &["Alt+1"], FocusSessions, "Focus the sessions"),
        bind(Anywhere, &["Alt+2"], FocusPrompt, "Focus the prompt"),
        bind(Anywhere, &["Alt+3"], ShowTab(3), "Go back to the transcript"),
        bind(Anywhere, &["Alt+4"], ShowTab(4), "Show the first tab"),
        bind(Anywhere, &["Alt+5"], ShowTab(5), "Show the second tab"),
        bind(Anywhere, &["Alt+6"], ShowTab(6), "Show the third tab"),
        bind(Anywhere, &["Alt+7"], ShowTab(7), "Show the fourth tab"),
        bind(Anywhere, &["Ctrl++", "Ctrl+="], ZoomIn, "Larger type"),
        bind(Anywhere, &["Ctrl+-"], ZoomOut, "Smaller type"),
        bind(Anywhere, &["Ctrl+0"], ZoomReset, "The usual size"),
        bind(Anywhere, &["Ctrl+Shift+R"], Replay, "Play this session as if it were live"),
        bind(Anywhere, &["Ctrl+Shift+K"], ShowKeys, "Show or hide the keys pressed while presenting"),
        bind(Anywhere, &["F11"], FullScreen, "Enter or leave full screen"),
        bind(Anywhere, &["F1"], Help, "Show the help"),
        bind(Anywhere, &["Ctrl+Q"], Quit, "Quit"),

        bind(Prompt, &["Enter"], Send, "Send; during work, steer it"),
        bind(Prompt, &["Ctrl+G"], FollowUp, "Send when the task has ended"),
        bind(Prompt, &["Shift+Enter", "Alt+Enter", "Ctrl+J"], Newline, "New line"),
        bind(Prompt, &["Left"], Move(Left), "Back a character; Shift with any movement selects"),
        bind(Prompt, &["Right"], Move(Right), "Forward a character"),
        bind(Prompt, &["Ctrl+Left", "Alt+Left", "Alt+B"], Move(WordLeft), "Back a word"),
        bind(Prompt, &["Ctrl+Right", "Alt+Right", "Alt+F"], Move(WordRight), "Forward a word"),
        bind(Prompt, &["Up"], Move(Up), "Up a row, then to the previous prompt"),
        bind(Prompt, &["Down"], Move(Down), "Down a row, then to the next prompt or the draft"),
        bind(Prompt, &["Home", "Ctrl+A"], Move(LineStart), "Start of the line"),
        bind(Prompt, &["End", "Ctrl+E"], Move(LineEnd), "End of the line"),
        bind(Prompt, &["Ctrl+Home"], Move(Start), "Start of the draft"),
        bind(Prompt, &["Ctrl+End"], Move(End), "End of the draft"),
        bind(Prompt, &["Backspace", "Ctrl+H"], Delete(Left), "Delete the character before"),
        bind(Prompt, &["Delete"], Delete(Right), "Delete the character after"),
        bind(Prompt, &["Ctrl+D"], DeleteOrQuit, "The same, or quit if the draft is empty"),
        bind(Prompt, &["Ctrl+Backspace", "Alt+Backspace"], Delete(WordLeft), "Delete the word before"),
        bind(Prompt, &["Ctrl+Delete", "Alt+D"], Delete(WordRight), "Delete the word after"),
        bind(Prompt, &["Ctrl+W"], Delete(BlankLeft), "Delete back to white space"),
        bind(Prompt, &["Ctrl+K"], Delete(LineEnd), "Delete to the end of the line"),
        bind(Prompt, &["Ctrl+U"], ClearDraft, "Clear the draft"),
        bind(Prompt, &["Ctrl+Shift+A"], SelectAll, "Select the whole draft"),
        bind(Prompt, &["Ctrl+X"], Cut, "Cut the selection"),
        bind(Prompt, &["Ctrl+Z"], Undo, "Undo"),
        bind(Prompt, &["Ctrl+Shift+Z"], Redo, "Redo"),

        bind(List, &["Up", "k"], Previous, "Previous entry, or scroll up"),
        bind(List, &["Down", "j"], Next, "Next entry, or scroll down"),
        bind(List, &["Home"], First, "To the start"),
        bind(List, &["End"], Last, "To the end"),
        bind(List, &["Enter", "Space"], Activate, "Fold or choose it"),
        bind(List, &["1"], FocusSessions, "Focus the sessions"),
        bind(List, &["2"], FocusPrompt, "Focus the prompt"),

        bind(Sessions, &["Ctrl+F"], SearchSessions, "Search them"),
        bind(Sessions, &["F2"], RenameSession, "Rename this one"),
        bind(Sessions, &["Delete"], DeleteSession, "Delete this one"),

        // No letter is a key in a tab, since a user who has opened a file may go on to type a question about it.
        bind(Document, &["Up"], Previous, "Scroll up"),
        bind(Document, &["Down"], Next, "Scroll down"),
        bind(Document, &["Home"], First, "To the start"),
        bind(Document, &["End"], Last, "To the end"),
        bind(Document, &["Ctrl+E"], OpenEditor, "Open it in your editor"),
        bind(Document, &["F5"], ReloadDocument, "Read it again from disk"),
        bind(Document, &["Ctrl+W"], CloseDocument, "Close it"),

        bind(Source, &["Up"], Previous, "Previous line"),
        bind(Source, &["Down"], Next, "Next line"),
        bind(Source, &["Shift+Up"], SelectUp, "Select the line above too"),
        bind(Source, &["Shift+Down"], SelectDown, "Select the line below too"),
        bind(Source, &["Home"], First, "To the start"),
        bind(Source, &["End"], Last, "To the end"),
        bind(Source, &["Ctrl+G"], GoToLine, "Go to a line"),
        bind(Source, &["Alt+Down"], NextPart, "Next change since the last commit"),
        bind(Source, &["Alt+Up"], PreviousPart, "Previous change"),
        bind(Source, &["Ctrl+E"], OpenEditor, "Open your editor at this line"),
        bind(Source, &["F5"], ReloadDocument, "Read it again from disk"),
        bind(Source, &["Ctrl+W"], CloseDocument, "Close it"),

        bind(Picture, &["Ctrl++", "Ctrl+="], PictureIn, "Enlarge it"),
        bind(Picture, &["Ctrl+-"], PictureOut, "Make it smaller"),
        bind(Picture, &["Ctrl+0"], PictureFit, "Fit it to the tab"),
        bind(Picture, &["Enter"], Activate, "Show it at its own size, or fit it; while presenting, uncover it"),
        bind(Picture, &["Left"], Move(Left), "Move left"),
        bind(Picture, &["Right"], Move(Right), "Move right"),
        bind(Picture, &["Up"], Previous, "Move up"),
        bind(Picture, &["Down"], Next, "Move down"),
        bind(Picture, &["Ctrl+W"], CloseDocument, "Close it"),

        bind(Menu, &["Up"], Previous, "Previous"),
        bind(Menu, &["Down"], Next, "Next"),
        bind(Menu, &["Enter"], Activate, "Choose it; run a command that is already complete"),
        bind(Menu, &["Tab"], Complete, "Choose it"),

        bind(Scope::Find, &["Enter", "Down", "Ctrl+F"], Next, "Next match"),
        bind(Scope::Find, &["Shift+Enter", "Up"], Previous, "Previous match"),

        bind(Sheet, &["]"], Next, "Next section"),
        bind(Sheet, &["["], Previous, "Previous section"),
        bind(Sheet, &["q"], Escape, "Close"),

        bind(Approval, &["Alt+Y"], Approve, "Allow it once, say yes, or choose the marked option"),
        bind(Approval, &["Alt+N"], Refuse, "Refuse, say no, or let the model decide"),
        bind(Approval, &["Esc"], Escape, "Refuse, or say no"),
        bind(Approval, &["Alt+A"], ApproveAlways, "Allow all of its kind in this session"),
        bind(Approval, &["Alt+S"], SaveRules, "Allow it, and save the rules shown"),
        bind(Approval, &["Alt+M"], RefuseWithNote, "Refuse, with the draft as a note for the model"),
        bind(Approval, &["Alt+C"], FoldDiff, "Fold or unfold the diff"),
        bind(Approval, &["Alt+V"], ToggleSplit, "Show the diff side by side, or unified"),
        bind(Approval, &["Alt+E"], MoreContext, "Show more lines around this file's or hunk's changes"),
        bind(Approval, &["Alt+J"], NextFile, "Next file"),
        bind(Approval, &["Alt+K"], PreviousFile, "Previous file"),
        bind(Approval, &["Alt+Down"], NextPart, "Next file or hunk"),
        bind(Approval, &["Alt+Up"], PreviousPart, "Previous file or hunk"),
        bind(Approval, &["Alt+X"], TogglePart, "Leave this file or hunk out of the edit, or take it again"),
        bind(Approval, &["Alt+R"], Reveal, "While presenting, reveal or hide what is masked"),

        bind(Plan, &["Alt+E"], EditPlan, "Edit it in the prompt first; the keys of an approval accept it or go on planning"),

        bind(Scope::Review, &["Up"], Previous, "Previous line"),
        bind(Scope::Review, &["Down"], Next, "Next line"),
        bind(Scope::Review, &["Shift+Up"], SelectUp, "Select the line above too"),
        bind(Scope::Review, &["Shift+Down"], SelectDown, "Select the line below too"),
        bind(Scope::Review, &["Home"], First, "To the start"),
        bind(Scope::Review, &["End"], Last, "To the end"),
        bind(Scope::Review, &["Alt+Down"], NextPart, "Next file or hunk"),
        bind(Scope::Review, &["Alt+Up"], PreviousPart, "Previous file or hunk"),
        bind(Scope::Review, &["Alt+J"], NextFile, "Next file"),
        bind(Scope::Review, &["Alt+K"], PreviousFile, "Previous file"),
        bind(Scope::Review, &["Alt+C"], FoldDiff, "Show only the files' names, or their diffs too"),
        bind(Scope::Review, &["Alt+V"], ToggleSplit, "Side by side, or unified"),
        bind(Scope::Review, &["Alt+E"], MoreContext, "Show more lines around this hunk"),
        bind(Scope::Review, &["Alt+T"], NextScope, "Next scope: the last turn, the session, all that is uncommitted"),
        bind(Scope::Review, &["Enter"], Activate, "Comment on these lines; on a heading, unfold"),
        bind(Scope::Review, &["Ctrl+Enter"], SendComments, "Send the comments as one request"),
        bind(Scope::Review, &["Alt+Z"], Revert, "Revert this hunk or file; /undo brings it back"),
        bind(Scope::Review, &["Ctrl+S"], Stage, "Stage or unstage this hunk or file"),
        bind(Scope::Review, &["Ctrl+Shift+S"], StageAll, "Stage all that is shown"),
        bind(Scope::Review, &["Ctrl+K"], Commit, "Commit what is staged"),
        bind(Scope::Review, &["Alt+O"], OpenSource, "Open the file at this line in a tab"),
        bind(Scope::Review, &["Ctrl+E"], OpenEditor, "Open your editor at this line"),
        bind(Scope::Review, &["F5"], ReloadDocument, "Compare again"),
        bind(Scope::Review, &["Ctrl+W"], CloseDocument, "Close it; comments that were not sent go to the prompt"),

        bind(Terminal, &["Ctrl+Shift+C"], Copy, "Copy the selection, else all of its text"),
        bind(Terminal, &["Ctrl+Shift+V", "Shift+Insert"], Paste, "Paste"),
        bind(Terminal, &["Ctrl+Shift+L"], Quote, "Quote the selection, else the last command with its output, in the prompt"),
        bind(Terminal, &["Ctrl+Shift+F"], Find, "Find in it and its scrollback"),
        bind(Terminal, &["Ctrl+Shift+P"], Palette, "Open the command palette"),
        bind(Terminal, &["Shift+PageUp"], PageUp, "Scroll up a page"),
        bind(Terminal, &["Shift+PageDown"], PageDown, "Scroll down a page"),
        bind(Terminal, &["Ctrl+Shift+Home"], First, "To the start of the scrollback"),
        bind(Terminal, &["Ctrl+Shift+End"], Last, "To the end"),
        bind(Terminal, &["Ctrl+Tab"], NextSession, "Go to the next session that needs you"),
        bind(Terminal, &["Ctrl+Shift+W"], CloseDocument, "Close it, which ends a shell"),
        bind(Terminal, &["Ctrl+Shift+Q"], Quit, "Quit"),

        bind(Scope::Replay, &["Space"], Playback(Control::Pause), "Pause, or play"),
        bind(Scope::Replay, &["Left", "PageUp"], Playback(Control::StepBack), "Step back"),
        bind(Scope::Replay, &["Right", "PageDown"], Playback(Control::StepForward), "Step forward"),
        bind(Scope::Replay, &["Shift+PageUp"], PageUp, "Scroll up a page"),
        bind(Scope::Replay, &["Shift+PageDown"], PageDown, "Scroll down a page"),
        bind(Scope::Replay, &["Home"], Playback(Control::Restart), "Play from the start"),
        bind(Scope::Replay, &["End"], Playback(Control::SkipToEnd), "Go to the end"),
        bind(Scope::Replay, &["Up", "+"], Playback(Control::Faster), "Play faster"),
        bind(Scope::Replay, &["Down", "-"], Playback(Control::Slower), "Play slower"),
        bind(Scope::Replay, &["Esc"], Escape, "Leave a replay that /replay has started"),

        bind(Scope::Commit, &["Ctrl+Enter"], Commit, "Commit"),
        bind(Scope::Commit, &["Enter"], Newline, "New line"),
        bind(Scope::Commit, &["Ctrl+R"], DraftMessage, "Have the model draft it again"),
        bind(Scope::Commit, &["Ctrl+Shift+S"], StageAll, "Stage all that is uncommitted, if nothing is staged"),

        bind(Form, &["Alt+Up", "Up"], Previous, "Previous option; Up only while the draft is empty"),
        bind(Form, &["Alt+Down", "Down"], Next, "Next option; Down only while the draft is empty"),
        bind(Form, &["Enter"], Activate, "Choose the option whose number you typed or, after another of these keys, the marked one"),
        bind(Form, &["Alt+J", "Tab"], FocusNext, "Next question; Tab only after another of these keys"),
        bind(Form, &["Alt+K", "Shift+Tab"], FocusPrevious, "Previous question"),
        bind(Form, &["Esc"], Escape, "Leave a text field or close the offer, else stop the work"),
        bind(Form, &["Ctrl+D"], Dismiss, "Let the model decide, while the draft is empty"),
    ]
};

pub const MOUSE: &[(&str, &str)] = &[
    ("Drag", "Select; past the edge, scroll on"),
    ("Double click, triple click", "Select a word, a line"),
    ("Shift+click", "Extend the selection"),
    ("Right click", "Open a menu for the text, path, hunk, tab or session under the pointer"),
    ("Middle click", "Paste what was last selected"),
    ("Ctrl+click", "Open a web or mail link, or a path such as a.py:12; pointing at a link shows where it leads"),
    ("Click a heading", "Fold or unfold a tool call, a run of reads and searches, or reasoning"),
    ("Click a box in an edit", "Leave that file or hunk out, or take it again"),
    ("Double click in the review", "Comment on that line"),
    ("Click the mode", "Go to the next mode"),
    ("Drag the divider", "Share the width between the transcript and the tab beside it"),
    ("Click copy", "Copy a code block"),
    ("Click shell", "Put a shell block on your shell's command line, unrun"),
    ("Shift+drag in a terminal", "Select, even while the program has the mouse"),
    ("Drop a file", "Attach it; a text file of the workspace is mentioned as @path"),
    ("Click a picture or a chip", "Open it in a tab; while presenting, uncover it first"),
    ("Wheel or drag in a picture", "Zoom around the pointer, or move; pointing tells a pixel's value"),
];
