//! Where text in a view leads: to a place in a file, or to the web.

use crate::protocol::quoted;
use crate::text::places::split_line;
use crate::ui::context::Intent;
use crate::ui::input::bindings::Action;
use crate::ui::panels::prompt::completion::path_in;
use crate::ui::widgets::menu::Item;

/// A file of the workspace, and perhaps a line of it.
#[derive(Clone, Debug)]
pub struct FilePlace {
    pub path: String,
    /// The line's number, counted from 1.
    pub line: Option<usize>,
}

impl FilePlace {
    /// Reads `PATH` or `PATH:LINE`, where the path may be quoted or a mention.
    pub fn parse(argument: &str) -> Self {
        let (path, line) = split_line(argument);
        Self { path: path_in(path), line }
    }

    /// Returns the place as [`parse`](Self::parse) reads it.
    pub fn argument(&self) -> String {
        // Bare, a name such as `a:1` would be read as a line.
        let path = quoted(&self.path);
        self.line.map_or(path.clone(), |line| format!("{path}:{line}"))
    }

    /// Returns the place as people write it.
    pub fn label(&self) -> String {
        self.line.map_or(self.path.clone(), |line| format!("{}:{line}", self.path))
    }
}

/// What a click with Ctrl opens.
pub enum Link {
    File(FilePlace),
    Web(String),
}

impl Link {
    pub fn label(&self) -> String {
        match self {
            Self::File(place) => format!("open {}", place.label()),
            Self::Web(address) => address.clone(),
        }
    }

    pub fn intent(&self) -> Intent {
        match self {
            Self::File(place) => Intent::Act(Action::OpenDocument, place.argument()),
            Self::Web(address) => Intent::OpenLink(address.clone()),
        }
    }

    pub fn menu(&self) -> Vec<Item> {
        match self {
            Self::File(place) => vec![
                Item::new(format!("Open {}", place.label()), self.intent()),
                Item::new("Open in your editor", Intent::Act(Action::OpenEditor, place.argument())),
                Item::new("Copy the path", Intent::Copy(place.label(), "the path")),
            ],
            Self::Web(address) => vec![
                Item::new("Open the link", self.intent()),
                Item::new("Copy the link", Intent::Copy(address.clone(), "the link")),
            ],
        }
    }
}
