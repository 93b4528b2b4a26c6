//! A list that typing narrows: the commands, the models, the turns, the files, and what a search of the sessions finds.

use std::path::{Path, PathBuf};

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Matcher, Utf32String};

use super::{Handled, Layer, dialog, dismiss};
use crate::protocol::{
    ClientState, CommandRegistry, Handler, ModelChoice, Op, OpId, OpOutput, OpReply, SearchHit, SessionSummary,
    SetupPrompt, Status,
};
use crate::text::line::escape_controls;
use crate::text::places::split_line;
use crate::text::style::{Role, Style};
use crate::text::width::clip;
use crate::text::wrap::{Breaks, plain};
use crate::ui::appearance::{AUTO, Appearance};
use crate::ui::canvas::frame::{Frame, Node, NodeKind};
use crate::ui::context::{Context, Intent};
use crate::ui::input::Input;
use crate::ui::input::bindings::{Action, Scope, key_in};
use crate::ui::other_sessions;
use crate::ui::views::FilePlace;
use crate::ui::widgets::field::Field;
use crate::ui::widgets::menu::{Item, Menu, MenuEvent};
use crate::util::{counted, one_line};

const MAX_HEIGHT: usize = 16;
const NO_MODEL: &str = "The server lists no model. Type a name and press Enter; for Ollama, /pull NAME gets one.";
const NO_MODEL_SEES: &str = "None of the server's models sees pictures. For Ollama, /pull qwen3-vl gets one that does.";

enum Source {
    Fixed,
    Themes,
    Projects,
    Models {
        in_use: String,
        /// What is said if the server lists none.
        if_none: &'static str,
    },
    /// A search of the sessions, which the agent filters.
    Search,
    /// The workspace's files, which the agent filters. The chosen one opens at this line.
    Files {
        line: Option<usize>,
    },
}

/// A modal list with a field that filters it.
pub struct Picker {
    title: String,
    source: Source,
    /// The op that is to bring the items.
    awaited: Option<OpId>,
    /// Enter has come before the awaited items.
    is_chosen_early: bool,
    items: Vec<Item>,
    /// Why the list is empty, shown in place of the items.
    message: (String, Role),
    filter: Field,
    menu: Menu,
}

impl Picker {
    fn new(title: &str, source: Source, items: Vec<Item>, message: &str) -> Self {
        let mut menu = Menu::default();
        menu.show(items.clone());
        Self {
            title: title.to_owned(),
            source,
            awaited: None,
            is_chosen_early: false,
            items,
            message: (message.to_owned(), Role::Muted),
            filter: Field::default(),
            menu,
        }
    }

    pub fn models(current: &str, context: &mut Context) -> Self {
        let source = Source::Models { in_use: current.to_owned(), if_none: NO_MODEL };
        let picker = Self::new("Choose a model", source, Vec::new(), "Asking the server for its models…");
        Self { awaited: Some(context.outbox.send(Op::ListModels)), ..picker }
    }

    pub fn models_that_see(context: &mut Context) -> Self {
        let source = Source::Models { in_use: String::new(), if_none: NO_MODEL_SEES };
        let picker =
            Self::new("Choose a model that sees pictures", source, Vec::new(), "Asking the server for its models…");
        Self { awaited: Some(context.outbox.send(Op::ListModelsThatSee)), ..picker }
    }

    pub fn attachments(items: Vec<Item>) -> Self {
        Self::new("Open in a tab", Source::Fixed, items, "Nothing matches.")
    }

    /// Lists actions in the palette's place, where no slash command can run.
    pub fn actions(items: Vec<Item>) -> Self {
        Self::new("Commands", Source::Fixed, items, "No command matches.")
    }

    pub fn offer(offer: SetupPrompt) -> Self {
        Self::new(&offer.title, Source::Fixed, offer.options.into_iter().map(Item::from).collect(), "Nothing matches.")
    }

    pub fn shell_blocks(blocks: &[String]) -> Self {
        let item = |(number, block): (usize, &String)| Item {
            description: one_line(block),
            ..Item::new(number.to_string(), Intent::Act(Action::Shell, block.clone()))
        };
        Self::new("Put on the command line", Source::Fixed, (1..).zip(blocks).map(item).collect(), "Nothing matches.")
    }

    pub fn themes(appearance: &Appearance) -> Self {
        let own = appearance
            .themes
            .iter()
            .map(|(name, palette)| (name.as_str(), palette.as_ref().err().map_or("", String::as_str)));
        let item = |(name, description): (&str, &str)| Item {
            name: name.to_owned(),
            description: description.to_owned(),
            remark: if name == appearance.chosen { "in use" } else { "" }.to_owned(),
            intent: Intent::Act(Action::ChooseTheme, name.to_owned()),
        };
        let items = own.chain([(AUTO, "default or light, as the desktop is")]).map(item).collect();
        let mut picker = Self::new("Choose a theme", Source::Themes, items, "No theme matches.");
        picker.menu.selected = picker.items.iter().position(|item| item.name == appearance.chosen).unwrap_or(0);
        picker
    }

    pub fn projects(recent: &[PathBuf], open: &Path) -> Self {
        let item = |path: &PathBuf| Item {
            name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            description: path.display().to_string(),
            remark: if path == open { "open" } else { "" }.to_owned(),
            intent: Intent::Act(Action::ChooseProject, path.display().to_string()),
        };
        let (open, others): (Vec<_>, Vec<_>) = recent.iter().map(item).partition(|item| !item.remark.is_empty());
        Self::new(
            "Open a project",
            Source::Projects,
            [others, open].concat(),
            "Type a folder's path, such as ~/code/shop, and press Enter.",
        )
    }

    /// Lists the commands after `items`, which are what the focused view offers.
    pub fn palette(mut items: Vec<Item>, commands: &CommandRegistry<Action>, status: &Status, has_draft: bool) -> Self {
        for command in commands.offered() {
            let key = match command.handler {
                Handler::Client(Action::Palette) => continue,
                _ if command.starts_worker && status.policy.each_command => continue,
                Handler::Client(action) => key_in(Scope::Anywhere, action),
                _ => String::new(),
            };
            let name = command.name();
            let is_prompt = matches!(command.handler, Handler::Prompt);
            let intent = if command.needs_argument || is_prompt || (has_draft && command.takes_request) {
                Intent::Prefix(format!("/{name} "))
            } else {
                Intent::Run(name.to_owned(), String::new())
            };
            items.push(Item {
                name: format!("/{name}"),
                description: command.help_with(&status.harnesses),
                remark: key,
                intent,
            });
        }
        Self::new("Commands", Source::Fixed, items, "No command matches.")
    }

    /// Lists the requests, newest first. Choosing one runs `command` with its number.
    pub fn turns(command: &str, title: &str, requests: &[String]) -> Self {
        let items = requests.iter().enumerate().rev().map(|(index, request)| Item {
            name: (index + 1).to_string(),
            description: clip(request.trim().lines().next().unwrap_or_default(), 200).into_owned(),
            remark: counted(requests.len() - index, "turn"),
            intent: Intent::Run(command.to_owned(), (index + 1).to_string()),
        });
        Self::new(title, Source::Fixed, items.collect(), "No request matches.")
    }

    /// Lists the sessions, for a window that has no room for the sidebar.
    pub fn sessions(state: &ClientState) -> Self {
        let item = |session: &SessionSummary| {
            let remark = match state.live.iter().find(|live| live.id == session.id) {
                _ if session.id == state.session => "open".to_owned(),
                Some(live) => other_sessions::mark(live).0,
                None => String::new(),
            };
            Item { remark, ..Item::new(session.title.clone(), Intent::OpenSession(session.id.clone(), None)) }
        };
        let none = if state.sessions.is_empty() { "No session has been saved yet." } else { "No session matches." };
        let mut picker = Self::new("Open a session", Source::Fixed, state.sessions.iter().map(item).collect(), none);
        picker.menu.selected = state.sessions.iter().position(|session| session.id == state.session).unwrap_or(0);
        picker
    }

    pub fn search(words: &str, context: &mut Context) -> Self {
        let mut picker =
            Self { filter: Field::holding(words), ..Self::new("Search the sessions", Source::Search, Vec::new(), "") };
        picker.refilter(context);
        picker
    }

    /// Lists the files that match a place's path, which may be empty.
    pub fn files(place: &FilePlace, context: &mut Context) -> Self {
        let picker = Self::new("Open a file", Source::Files { line: place.line }, Vec::new(), "Listing the files…");
        let awaited = Some(context.outbox.send(Op::FindPaths { query: place.path.clone(), rescan: true }));
        Self { filter: Field::holding(&place.path), awaited, ..picker }
    }

    fn show_files(&mut self, paths: &[String], line: Option<usize>) {
        let line = split_line(self.filter.text()).1.or(line);
        let item = |path: &String| {
            let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
            let place = FilePlace { path: path.clone(), line };
            let item = Item::new(escape_controls(name), Intent::Act(Action::OpenDocument, place.argument()));
            Item { description: escape_controls(folder), ..item }
        };
        self.menu.show(paths.iter().filter(|path| !path.ends_with('/')).map(item).collect());
        self.message.0 =
            "No file matches. Enter tries the path as typed, which may be one that Git ignores.".to_owned();
    }

    /// Filters the items by the typed text. A match in the name ranks above any in the description.
    fn refilter(&mut self, context: &mut Context) {
        let query = match self.source {
            Source::Search => Some(Op::SearchSessions(self.filter.text().to_owned())),
            Source::Files { .. } => {
                let query = split_line(self.filter.text()).0.trim_end_matches(':').to_owned();
                Some(Op::FindPaths { query, rescan: false })
            }
            _ => None,
        };
        if let Some(query) = query {
            self.is_chosen_early = false;
            self.awaited = Some(context.outbox.send(query));
            return;
        }
        if matches!(self.source, Source::Projects) && self.filter.text().starts_with(['/', '~', '.']) {
            return self.menu.show(Vec::new());
        }
        let pattern = Pattern::new(self.filter.text(), CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
        let mut matcher = Matcher::default();
        let mut score = |text: &str| pattern.score(Utf32String::from(text).slice(..), &mut matcher);
        let mut ranked: Vec<_> = self
            .items
            .iter()
            .map(|item| ((score(&item.name), score(&item.description)), item))
            .filter(|(scores, _)| *scores != (None, None))
            .collect();
        let is_exact = |item: &Item| item.name.trim_start_matches('/') == self.filter.text().trim_start_matches('/');
        ranked.sort_by_key(|(scores, item)| std::cmp::Reverse((is_exact(item), *scores)));
        self.menu.show(ranked.into_iter().map(|(_, item)| item.clone()).collect());
    }

    fn show_models(&mut self, models: &[ModelChoice], current: &str, if_none: &str, context: &mut Context) {
        let items = models.iter().map(|model| {
            let in_use = model.name == current || model.name.strip_suffix(":latest") == Some(current);
            let remark = if in_use { "in use" } else { "" }.to_owned();
            let intent = Intent::Act(Action::PickModel, model.name.clone());
            Item { name: model.name.clone(), description: model.description.clone(), remark, intent }
        });
        self.items = items.collect();
        let none = if models.is_empty() { if_none } else { "No model matches. Enter tries the name as typed." };
        self.message.0 = none.to_owned();
        self.refilter(context);
        let in_use = self.menu.items.iter().position(|item| !item.remark.is_empty());
        self.menu.selected = in_use.filter(|_| self.filter.text().is_empty()).unwrap_or(0);
    }

    fn show_hits(&mut self, hits: &[SearchHit]) {
        let item = |SearchHit { session, place, excerpt }: &SearchHit| Item {
            name: clip(&session.title, if place.is_some() { 26 } else { 42 }).into_owned(),
            description: excerpt.clone(),
            remark: String::new(),
            intent: Intent::OpenSession(session.id.clone(), place.clone()),
        };
        self.menu.show(hits.iter().map(item).collect());
        self.message.1 = Role::Muted;
        self.message.0 = match self.filter.text().trim() {
            "" => "Finds the entries of this project's sessions that hold all the words, or parts of words, that you type.",
            _ => "Nothing holds all of these words.",
        }
        .to_owned();
    }

    fn choose(&self, context: &mut Context) -> Handled {
        let typed = |action| {
            Some(self.filter.text().trim())
                .filter(|text| !text.is_empty())
                .map(|text| Intent::Act(action, text.to_owned()))
        };
        let chosen = match self.source {
            // Not every server lists all that it runs.
            Source::Models { .. } if self.awaited.is_none() => self.menu.chosen().or_else(|| typed(Action::PickModel)),
            Source::Projects => self.menu.chosen().or_else(|| typed(Action::ChooseProject)),
            Source::Files { .. } => self.menu.chosen().or_else(|| typed(Action::OpenDocument)),
            _ => self.menu.chosen(),
        };
        let Some(intent) = chosen else { return Handled::Taken };
        context.intents.push(intent);
        Handled::Closed
    }
}

impl Layer for Picker {
    fn is_centred(&self) -> bool {
        true
    }

    fn input(&mut self, input: &Input, context: &mut Context) -> Handled {
        let before = self.filter.text().to_owned();
        match (self.menu.input(input, context), &self.source) {
            (Some(MenuEvent::Chosen), Source::Search | Source::Files { .. }) if self.awaited.is_some() => {
                self.is_chosen_early = true
            }
            (Some(MenuEvent::Chosen), _) => return self.choose(context),
            (Some(MenuEvent::Moved), _) => {}
            (None, _) if !self.filter.input(input) => return dismiss(input, context),
            (None, _) if self.filter.text() != before => self.refilter(context),
            (None, _) => {}
        }
        Handled::Taken
    }

    fn previews(&self) -> Option<&str> {
        self.menu
            .items
            .get(self.menu.selected)
            .filter(|_| matches!(self.source, Source::Themes))
            .map(|item| item.name.as_str())
    }

    fn reply(&mut self, reply: &OpReply, context: &mut Context) -> Handled {
        if self.awaited.take_if(|awaited| *awaited == reply.id).is_none() {
            return Handled::Passed;
        }
        match (&reply.result, &self.source) {
            (Ok(OpOutput::Models(models)), Source::Models { in_use, if_none }) => {
                self.show_models(models, &in_use.clone(), if_none, context)
            }
            (Ok(OpOutput::SessionsFound(hits)), Source::Search) => self.show_hits(hits),
            (Ok(OpOutput::Paths(paths)), &Source::Files { line }) => self.show_files(paths, line),
            (Err(error), _) => {
                self.menu.show(Vec::new());
                self.message = (format!("✗ {error}"), Role::Error);
            }
            _ => {}
        }
        if std::mem::take(&mut self.is_chosen_early) { self.choose(context) } else { Handled::Taken }
    }

    fn paint(&mut self, frame: &mut Frame, _: bool, context: &mut Context) {
        let (area, placeholder) = match self.source {
            Source::Search => (context.panels.overlay(110, MAX_HEIGHT + 4), "Words to find"),
            Source::Files { .. } => {
                (context.panels.overlay(90, MAX_HEIGHT + 4), "Parts of its path, and perhaps :LINE")
            }
            _ => (context.panels.overlay(80, self.items.len().clamp(4, MAX_HEIGHT) + 4), "Type to filter"),
        };
        dialog(frame, area, &self.title, Role::Accent, |frame, mut body| {
            self.filter.paint(frame, body.take_top(1), placeholder);
            body.take_top(usize::from(body.height > 2));
            frame.hints(area, &[("↑↓", "select"), ("Enter", "choose"), ("Esc", "close")]);
            self.menu.paint(frame, area, body);
            if self.menu.items.is_empty() {
                frame.add_node(|| {
                    Node::new(NodeKind::Status, "Result", body).with_value(self.message.0.clone()).announced()
                });
                for line in plain(&frame.masked(&self.message.0), Style::fg(self.message.1), body.width, Breaks::Words)
                {
                    frame.line(body.take_top(1), &line, &[]);
                }
            }
        });
    }
}
