//! The tab of a Markdown file, or of an attached text.

use super::entry_list::EntryList;
use super::freshness::Freshness;
use super::{Link, MouseEvent, MouseOutcome, View};
use crate::protocol::*;
use crate::ui::app::layout::Panel;
use crate::ui::canvas::frame::{Frame, Point};
use crate::ui::context::Context;
use crate::ui::dialogs::{Hint, hints};
use crate::ui::input::bindings::{Action, Scope};
use crate::ui::pictures::Viewable;

/// A Markdown file of the workspace, laid out as a reply is.
pub struct DocumentView {
    document: Document,
    /// The attachment whose text this is, if it is no file's.
    attached: Option<Viewable>,
    list: EntryList,
    freshness: Freshness,
}

impl DocumentView {
    pub fn new(document: Document) -> Self {
        let mut list = EntryList::for_text(&document.path);
        list.show_text(with_front_matter_fenced(&document.text));
        Self { document, attached: None, list, freshness: Freshness::default() }
    }

    /// Shows an attached text as it is, in a code block.
    pub fn attached(viewable: Viewable) -> Self {
        let Attachment { name, .. } = &viewable.attachment;
        let text = viewable.attachment.text().into_owned();
        let extension = name.rsplit_once('.').map(|(_, extension)| extension);
        let mut list = EntryList::for_text("");
        list.show_text(fenced(
            extension.filter(|word| word.chars().all(char::is_alphanumeric)).unwrap_or_default(),
            &text,
        ));
        let document = Document { path: name.clone(), text, is_secret: false, changes: Vec::new() };
        Self { document, attached: Some(viewable), list, freshness: Freshness::default() }
    }
}

impl View for DocumentView {
    fn title(&self) -> &'static str {
        "Document"
    }

    fn name(&self) -> &str {
        &self.document.path
    }

    fn path(&self) -> Option<&str> {
        self.attached.is_none().then(|| self.name())
    }

    fn viewable(&self) -> Option<&Viewable> {
        self.attached.as_ref()
    }

    fn reload(&mut self, document: Document) {
        if document.text != self.document.text {
            self.list.show_text(with_front_matter_fenced(&document.text));
        }
        self.document = document;
    }

    fn files_may_have_changed(&mut self) {
        if self.attached.is_none() {
            self.freshness.mark_stale();
        }
    }

    fn reply(&mut self, reply: &OpReply) -> bool {
        let is_own = self.freshness.is_answered_by(reply);
        if is_own && let Ok(OpOutput::Document(document)) = &reply.result {
            self.reload(document.clone());
        }
        is_own
    }

    fn go_to_line(&mut self, number: usize) {
        // The fences around front matter take the place of its own two lines, so the numbers hold.
        let text = with_front_matter_fenced(&self.document.text);
        self.list.go_to_byte(text.split_inclusive('\n').take(number.saturating_sub(1)).map(str::len).sum());
    }

    fn paint(&mut self, frame: &mut Frame, panel: Panel, focused: bool, context: &mut Context) {
        self.freshness.refresh(&mut context.outbox, || Op::ReadDocument(self.document.path.clone()));
        self.list.paint(frame, panel, focused, context);
    }

    fn key_scopes(&self) -> &'static [Scope] {
        &[Scope::Document, Scope::Anywhere]
    }

    fn hints(&self) -> Vec<Hint> {
        hints(&[("↑↓", "scroll"), ("F5", "reload"), ("Ctrl+W", "close"), ("Tab", "prompt")])
    }

    fn act(&mut self, action: Action, _: &mut Context) -> bool {
        match action {
            Action::Previous => self.list.scroll_rows(-1),
            Action::Next => self.list.scroll_rows(1),
            action => return self.list.navigate(action),
        }
        true
    }

    fn find(&mut self, query: &str, _: &mut Context) {
        self.list.find_in_loaded(query);
    }

    fn mouse(&mut self, event: MouseEvent, context: &mut Context) -> MouseOutcome {
        self.list.mouse(event, context)
    }

    fn is_dragged_out(&self, point: Point) -> bool {
        self.list.is_dragged_out(point)
    }

    fn link_at(&mut self, point: Point) -> Option<Link> {
        self.list.link_at(point)
    }

    fn step_search(&mut self, forwards: bool) {
        self.list.step_search(forwards);
    }

    fn selected_text(&mut self) -> Option<String> {
        self.list.selected_text()
    }

    fn clear_selection(&mut self) -> bool {
        self.list.clear_selection()
    }

    fn copy_all(&mut self, context: &mut Context) {
        context.outbox.copy(self.document.text.clone(), "the document");
    }
}

/// Puts YAML at the top of a file in a code fence. Left as it is, it would read as a rule and a heading.
fn with_front_matter_fenced(text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    match text.strip_prefix("---\n").filter(|rest| !rest.starts_with('\n')).and_then(|rest| rest.split_once("\n---\n"))
    {
        Some((matter, rest)) => format!("~~~~yaml\n{matter}\n~~~~\n{rest}"),
        None => text,
    }
}
