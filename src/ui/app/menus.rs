//! What a right click offers in each part of the window.

use super::App;
use crate::ui::canvas::frame::{Point, Target};
use crate::ui::commands;
use crate::ui::context::Intent;
use crate::ui::dialogs::ContextMenu;
use crate::ui::input::bindings::Action;
use crate::ui::views::TRANSCRIPT_TAB;
use crate::ui::widgets::menu::Item;

impl App {
    /// Opens the menu of what is at a point, if that has one.
    pub(super) fn open_menu(&mut self, point: Point) {
        self.release();
        let item = Item::for_action;
        let items: Vec<_> = match self.context.hits.panel_target_at(point) {
            Some(Target::Prompt) => {
                let has_selection = self.session.prompt.editor.selection().is_some();
                let on_selection = [item("Cut", Action::Cut), item("Copy", Action::Copy)];
                let always = [
                    item("Paste", Action::Paste),
                    item("Select all", Action::SelectAll),
                    item("Attach a file…", Action::Attach),
                    item("Edit in your editor", Action::EditDraft),
                ];
                let on_chip = self.session.prompt.chip_at(point).map(|chip| self.chip_menu(chip)).unwrap_or_default();
                on_chip.into_iter().chain(on_selection.into_iter().filter(|_| has_selection)).chain(always).collect()
            }
            Some(target) if target.is_in_view() => {
                self.activate_view_at(point);
                let is_transcript = self.session.tabs.active_number() == TRANSCRIPT_TAB;
                let view = self.session.tabs.active();
                let mut items = view.menu(Some(point));
                match view.selected_text() {
                    Some(text) => items
                        .insert(0, Item { intent: Intent::Copy(text, "the selection"), ..item("Copy", Action::Copy) }),
                    None => items.push(item("Copy all", Action::Copy)),
                }
                items.push(item("Find…", Action::Find));
                items.push(item("Open a file…", Action::OpenDocument));
                if view.as_review().is_none() {
                    items.push(item("Review the changes", Action::Review));
                }
                if is_transcript {
                    items.push(item("Replay the session", Action::Replay));
                }
                if view.as_terminal().is_some() {
                    for item in &mut items {
                        item.name_terminal_key();
                    }
                }
                items
            }
            Some(Target::Tab(number) | Target::CloseTab(number)) => {
                let label = if self.context.panels.pair.is_some() { "Use the full width" } else { "Show side by side" };
                let close = (number != TRANSCRIPT_TAB).then(|| item("Close the tab", Action::CloseTab(number)));
                close
                    .into_iter()
                    .chain([item(label, Action::ToggleBeside), item("Open a file…", Action::OpenDocument)])
                    .collect()
            }
            Some(Target::Session(index)) if self.is_leavable() => {
                // Renaming and deleting act on the open session.
                self.open_listed(index);
                vec![
                    item("Rename…", Action::RenameSession),
                    item("Delete…", Action::DeleteSession),
                    item("New session", Action::NewSession),
                ]
            }
            _ => return,
        };
        let is_offered = |item: &Item| match item.intent {
            Intent::Act(action, _) => commands::is_offered(action, &self.context.commands),
            _ => true,
        };
        let items = items.into_iter().filter(is_offered).collect();
        self.layers.open(ContextMenu::new(items, point));
    }
}
