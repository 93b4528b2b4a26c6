//! Edits the draft in the user's own editor, which runs in a terminal's tab.

use super::{App, Focus};
use crate::protocol::Notice;
use crate::terminal::{Size, Terminal};
use crate::ui::effect::Request;
use crate::ui::views::{Program, TerminalView};

impl App {
    /// Goes to the editor's tab, and returns `false` if there is none.
    pub(super) fn show_drafts_editor(&mut self) -> bool {
        let is_open = self.session.tabs.show_terminal(|view| view.program == Program::Editor);
        if is_open {
            self.focus = Focus::Viewer;
        }
        is_open
    }

    pub(super) fn edit_draft(&mut self) {
        if !self.show_drafts_editor() {
            self.edited_session = (self.session.state.session.clone(), self.session.own_draft());
            let area = self.tab_area();
            let terminal = Terminal::for_shell(Size { columns: area.width, rows: area.height.saturating_sub(1) });
            let view = TerminalView::new(terminal.clone(), Program::Editor, "Draft".to_owned(), &self.context);
            self.session.tabs.open(Box::new(view));
            let text = self.attachments.as_sent(self.draft());
            self.context.outbox.request(Request::EditDraft(text, terminal));
        }
        self.focus = Focus::Viewer;
    }

    /// Takes what the editor has saved. If the draft has changed meanwhile, both are kept.
    pub(super) fn draft_edited(&mut self, original: &str, edited: &str) {
        let (session, owner) = self.edited_session.clone();
        if session != self.session.state.session && owner != self.session.own_draft() {
            let outbox = &mut self.context.outbox;
            let parked = self.session.parked.take_draft(&owner, outbox).map(|draft| draft.text);
            let changed = parked.filter(|text| self.attachments.as_sent(text) != original);
            let text = changed.map_or(edited.to_owned(), |changed| format!("{edited}\n{changed}"));
            self.session.parked.park_draft(owner, &text, outbox);
            self.context.notify(Notice::info("The editor's text is the draft of the session that it came from"));
        } else if self.attachments.as_sent(self.draft()) == original {
            self.session.prompt.editor.set_text(edited);
        } else {
            self.session.prompt.restore(edited);
            self.context.notify(Notice::info("The draft has changed meanwhile, so the editor's text is put before it"));
        }
    }
}
