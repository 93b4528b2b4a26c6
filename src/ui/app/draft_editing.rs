//! Edits the draft in the user's own editor, which runs in a terminal's tab.

use super::{App, Focus};
use crate::protocol::Notice;
use crate::terminal::{Size, Terminal};
use crate::ui::effect::Request;
use crate::ui::views::{Program, TerminalView};

impl App {
    pub(super) fn edit_draft(&mut self) {
        if !self.session.tabs.show_terminal(|view| view.program == Program::Editor) {
            let panels = self.context.panels;
            let area = self.side_by_side.split(panels.transcript).map_or(panels.transcript, |[_, beside]| beside).inner;
            let terminal = Terminal::for_shell(Size { columns: area.width, rows: area.height.saturating_sub(1) });
            let view = TerminalView::new(terminal.clone(), Program::Editor, "Draft".to_owned(), &self.context);
            self.session.tabs.open(Box::new(view));
            let text = self.attachments.with_pastes(self.draft());
            self.context.outbox.request(Request::EditDraft(text, terminal));
        }
        self.focus = Focus::Viewer;
    }

    /// Takes what the editor has saved. If the draft has changed meanwhile, both are kept.
    pub(super) fn draft_edited(&mut self, original: &str, edited: &str) {
        if self.attachments.with_pastes(self.draft()) == original {
            self.session.prompt.editor.set_text(edited);
        } else {
            self.session.prompt.restore(edited);
            self.context.notify(Notice::info("The draft has changed meanwhile, so the editor's text is put before it"));
        }
    }
}
