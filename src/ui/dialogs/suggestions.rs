//! The popup above the prompt that completes `/commands`, `@paths` and `$skills`. Typing goes past it.

use super::{Handled, Layer, LayerKind, dialog};
use crate::protocol::{Handler, Op, OpId, OpOutput, OpReply, SkillChoice};
use crate::text::style::Role;
use crate::ui::canvas::frame::Frame;
use crate::ui::context::{Context, Intent};
use crate::ui::input::Input;
use crate::ui::input::bindings::{self, Action, Scope};
use crate::ui::panels::prompt::completion::{Kind, Trigger, mention};
use crate::ui::widgets::menu::{Item, Menu, MenuEvent};

const MAX_ROWS: usize = 10;

/// The popup that lists completions for the word at the cursor.
pub struct Suggestions {
    trigger: Trigger,
    menu: Menu,
    /// The op that is to bring the paths. Until it has, the items are those of an earlier query.
    awaited: Option<OpId>,
    /// A key that chose before the items had arrived.
    early_choice: Option<Action>,
}

impl Suggestions {
    pub fn new(trigger: &Trigger, context: &mut Context) -> Self {
        let mut suggestions =
            Self { trigger: trigger.clone(), menu: Menu::default(), awaited: None, early_choice: None };
        suggestions.look_up(true, context);
        suggestions
    }

    fn look_up(&mut self, rescan: bool, context: &mut Context) {
        let Trigger { kind, bytes, query } = &self.trigger;
        self.early_choice = None;
        if *kind == Kind::Path {
            self.awaited = Some(context.outbox.send(Op::FindPaths { query: query.clone(), rescan }));
            return;
        }
        if *kind == Kind::Skill {
            let mut skills: Vec<_> = context.skills.iter().filter(|skill| skill.name.contains(query)).collect();
            skills.sort_by_key(|skill| !skill.name.starts_with(query));
            let item = |skill: &SkillChoice| Item {
                name: format!("${}", skill.name),
                description: skill.description.clone(),
                remark: String::new(),
                intent: Intent::Replace(bytes.clone(), format!("${} ", skill.name)),
            };
            return self.menu.show(skills.into_iter().map(item).collect());
        }
        let mut items = Vec::new();
        for command in context.commands.offered() {
            // A prompt is found by its own name too, without its prefix.
            let is_prompt = matches!(command.handler, Handler::Prompt);
            let is_match =
                |name: &&String| name.starts_with(query) || (is_prompt && name.contains(&format!(":{query}")));
            let Some(name) = command.names.iter().find(is_match) else { continue };
            let gap = if command.needs_argument { " " } else { "" };
            items.push(Item {
                name: format!("/{name} {}", command.argument),
                description: command.help.clone(),
                remark: String::new(),
                intent: Intent::Replace(bytes.clone(), format!("/{name}{gap}")),
            });
        }
        // Enter runs a whole name, even if another starts with it.
        items.sort_by_key(|item| !item.name.starts_with(&format!("/{query} ")));
        self.menu.show(items);
    }

    /// Completes the draft with the selected item. Enter sends the draft if there is nothing left to fill in.
    fn choose(&self, key: Option<Action>, context: &mut Context) -> Handled {
        let is_typed = |intent: &Intent| matches!(intent, Intent::Replace(_, text) if text.strip_prefix('/') == Some(&self.trigger.query));
        match self.menu.chosen().filter(|intent| !is_typed(intent)) {
            Some(intent) => context.intents.push(intent),
            None if key != Some(Action::Complete) => context.intents.push(Intent::Act(Action::Send, String::new())),
            None => {}
        }
        Handled::Closed
    }
}

impl Layer for Suggestions {
    fn input(&mut self, input: &Input, context: &mut Context) -> Handled {
        let key = bindings::action(input, &[Scope::Menu, Scope::Anywhere]);
        if self.menu.items.is_empty() && self.awaited.is_none() {
            return Handled::Passed;
        }
        match self.menu.input(input, context) {
            Some(MenuEvent::Chosen) if self.awaited.is_some() => self.early_choice = key,
            Some(MenuEvent::Chosen) => return self.choose(key, context),
            Some(MenuEvent::Moved) => {}
            None if key == Some(Action::Escape) => return Handled::Closed,
            None => return Handled::Passed,
        }
        Handled::Taken
    }

    fn reply(&mut self, reply: &OpReply, context: &mut Context) -> Handled {
        if self.awaited.take_if(|awaited| *awaited == reply.id).is_none() {
            return Handled::Passed;
        }
        let Ok(OpOutput::Paths(paths)) = &reply.result else { return Handled::Closed };
        let item = |path: &String| Item {
            name: path.clone(),
            description: String::new(),
            remark: String::new(),
            intent: Intent::Replace(self.trigger.bytes.clone(), mention(path)),
        };
        self.menu.show(paths.iter().map(item).collect());
        self.early_choice.map_or(Handled::Taken, |key| self.choose(Some(key), context))
    }

    fn follow(&mut self, trigger: Option<&Trigger>, context: &mut Context) -> Handled {
        let Some(trigger) = trigger.filter(|trigger| trigger.kind == self.trigger.kind) else {
            return Handled::Closed;
        };
        self.trigger = trigger.clone();
        self.look_up(false, context);
        Handled::Taken
    }

    fn kind(&self) -> LayerKind {
        LayerKind::Popup
    }

    fn is_visible(&self) -> bool {
        !self.menu.items.is_empty()
    }

    fn paint(&mut self, frame: &mut Frame, _: bool, context: &mut Context) {
        if self.is_visible() {
            let area = context.panels.above_prompt().take_bottom(self.menu.items.len().min(MAX_ROWS) + 2);
            dialog(
                frame,
                area,
                match self.trigger.kind {
                    Kind::Command => "Commands",
                    Kind::Path => "Files",
                    Kind::Skill => "Skills",
                },
                Role::Muted,
                |frame, body| {
                    self.menu.paint(frame, area, body);
                    frame.hints(area, &[("↑↓", "select"), ("Tab", "complete"), ("Esc", "close")]);
                },
            );
        }
    }
}
