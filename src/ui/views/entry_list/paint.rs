//! Paints the rows in view, and nothing else.

use std::borrow::Cow;
use std::collections::HashMap;

use super::EntryList;
use super::scroll::Place;
use super::selection::bytes_in;
use super::shell_blocks;
use crate::protocol::{Anchor, AnsiColor, Body, ColorSpan, EntryId, Part, ToolCard};
use crate::text::style::{Role, Style};
use crate::ui::app::layout::Panel;
use crate::ui::canvas::frame::{Frame, Node, NodeKind, Target};
use crate::ui::canvas::grid::Rect;
use crate::ui::canvas::style_runs::{StyleRun, match_style, selected_style};
use crate::ui::context::Context;
use crate::ui::input::bindings::Action;

const COPY_BUTTON: &str = " copy ";
const SHELL_BUTTON: &str = " shell ";

impl EntryList {
    pub fn paint(&mut self, frame: &mut Frame, panel: Panel, focused: bool, context: &mut Context) {
        self.painted = frame.painted_area(panel.inner);
        self.layouts.cells = panel.inner.width;
        self.layouts.cell = frame.viewport.cell();
        self.layouts.files.clone_from(context.pictures.files());
        self.layouts.runs.follow(&self.transcript, &self.layouts.folds);
        self.visit_match();
        let top = self.top();
        let clip = panel.with_left_padding();
        let (last, areas) = frame.with_pane(clip, top.pixels, |frame| {
            frame.hit(clip, Target::View);
            self.paint_rows(frame, top, focused && !self.is_one_text, context)
        });
        if frame.nodes.is_some() {
            self.add_nodes(frame, top.slot..=last, &areas, focused);
        }
        self.paint_scrollbar(frame, panel.border, top);
        self.prepare_pictures(top.slot, last, context);
        self.layouts.end_frame();
        self.move_window(top.slot, last);
        context.search_position = self.search_position();
    }

    /// Has the pictures decoded that scrolling would bring into view next, so that they come in whole.
    fn prepare_pictures(&mut self, first: usize, last: usize, context: &mut Context) {
        const ENTRIES_AHEAD: usize = 6;
        let slots = self.transcript.slots();
        let above = slots.iter().take(first + 1).rev().take(ENTRIES_AHEAD + 1);
        let below = slots.iter().skip(last).take(ENTRIES_AHEAD + 1);
        for slot in above.chain(below).filter(|slot| !slot.entry.attachments.is_empty()) {
            for illustrated in self.layouts.get(slot).blocks.iter().filter_map(|block| block.illustrated.as_ref()) {
                for thumbnails in illustrated.thumbnails() {
                    thumbnails.prepare(context);
                }
            }
        }
    }

    /// Paints the rows from `top` on. Returns the last slot painted, and each entry's area if a screen reader wants it.
    fn paint_rows(
        &mut self,
        frame: &mut Frame,
        top: Place,
        mark_entry: bool,
        context: &mut Context,
    ) -> (usize, HashMap<EntryId, Rect>) {
        let mut rest = self.painted.area;
        let mut last = top.slot;
        let mut areas = HashMap::new();
        rest.height += usize::from(top.pixels > 0);
        let marked = self.selected_entry().filter(|_| mark_entry);
        for (index, slot) in self.transcript.slots().iter().enumerate().skip(top.slot) {
            if rest.height == 0 {
                break;
            }
            last = index;
            let entry = slot.entry.id;
            let body = &slot.entry.body;
            if matches!(body, Body::Tool(ToolCard { detail: None, .. })) && self.layouts.folds(entry).shows_body(body) {
                self.lacking_details.push(entry);
            }
            let first_row = if index == top.slot { top.row } else { 0 };
            let layout = self.layouts.get(slot);
            // A picture that is known is read again only while it is in view.
            for link in &layout.links {
                if !matches!(context.pictures.files().get(&link.path), Some(Ok(_))) {
                    context.pictures.want_file(&link.path);
                }
            }
            for (block, row) in layout.rows_from(first_row).take(rest.height) {
                let mut area = rest.take_top(1);
                if frame.nodes.is_some() {
                    areas.entry(entry).or_insert(Rect { height: 0, ..area }).height += 1;
                }
                let line = &block.lines()[row];
                let part = block.part;
                match part {
                    Part::ReasoningHeading if matches!(body, Body::Tool(_)) => frame.hit(area, Target::FoldRun(entry)),
                    Part::ReasoningHeading => frame.hit(area, Target::FoldReasoning(entry)),
                    Part::Outcome if matches!(body, Body::Tool(ToolCard { wanted: Some(_), .. })) => {
                        frame.hit(area, Target::Button(Action::StepIn))
                    }
                    Part::Heading | Part::Outcome => frame.hit(area, Target::Fold(entry)),
                    _ if block.clipped && line.source().is_none() => frame.hit(area, Target::Fold(entry)),
                    _ => {}
                }
                if marked == Some(entry) && part != Part::End {
                    frame.write(Rect { x: area.x.saturating_sub(1), ..area }, "▎", Style::ACCENT);
                }
                if let Some(role) = block.band {
                    frame.fill(area, role);
                }
                frame.write(area.take_left(block.indent), if row == 0 { block.mark } else { "" }, Style::ACCENT.bold());
                if let Some(illustrated) = &block.illustrated
                    && let Some((thumbnails, row)) = illustrated.thumbnails_at(row)
                {
                    area.take_left(illustrated.indent);
                    thumbnails.paint_row(frame, area, row, context);
                    continue;
                }

                let code = line.code.and_then(|_| {
                    block.code(
                        line,
                        body,
                        *self.texts.entry((entry, part)).or_insert_with(|| context.highlights.new_text()),
                    )
                });
                let tokens = code.map_or(&[][..], |code| context.highlights.tokens(code, line, &mut context.outbox));
                let selected = self
                    .selection
                    .as_ref()
                    .map(|selection| bytes_in(&selection.range, entry, part))
                    .unwrap_or_default();
                let color_spans = match body {
                    Body::Tool(ToolCard { detail: Some(detail), .. }) if part == Part::Output => {
                        &detail.color_spans[..]
                    }
                    _ => &[],
                };
                let line = &*match &frame.masker {
                    Some(masker) => self.masks.line(line, slot, part, masker),
                    None => Cow::Borrowed(line),
                };
                let matches = &self.search.matches;
                let at = |byte| Anchor { entry, part, byte };
                frame.line_with(area, line, |style_run, style| {
                    let nearest = matches.partition_point(|found| found.end <= at(style_run.start()));
                    let is_match =
                        matches.get(nearest).is_some_and(|found| style_run.is_in(&bytes_in(found, entry, part)));
                    if style_run.is_in(&selected) {
                        selected_style(style)
                    } else if is_match {
                        match_style(style, nearest == self.search.current)
                    } else {
                        tinted(style_run.coloured(tokens, style), color_spans, style_run)
                    }
                });
                if let Some(start) =
                    line.code.filter(|_| line.heads_code && line.width() + COPY_BUTTON.len() < area.width)
                {
                    let button = area.take_right(COPY_BUTTON.len());
                    frame.write(button, COPY_BUTTON, Style::fg(Role::Info));
                    let key = (self.transcript.session(), entry, part, start);
                    let node = |label: &str, area| Node::new(NodeKind::Button, label, area).keyed((label, key));
                    frame.control(button, Target::CopyCode(at(start)), || node("Copy the code", button));
                    let fits = line.width() + SHELL_BUTTON.len() < area.width;
                    if fits && !context.appearance.is_remote && shell_blocks::is_shell(block, start) {
                        let button = area.take_right(SHELL_BUTTON.len());
                        frame.write(button, SHELL_BUTTON, Style::fg(Role::Info));
                        frame.control(button, Target::CodeToShell(at(start)), || {
                            node("Put the code in the shell", button)
                        });
                    }
                }
            }
        }
        (last, areas)
    }
}

/// Returns `style` with the colour that a command gave its output, as the theme has that colour.
fn tinted(style: Style, color_spans: &[ColorSpan], style_run: &mut StyleRun) -> Style {
    let Some(tint) = style_run.holder(color_spans, |tint| &tint.bytes) else { return style };
    let fg = match tint.hue {
        Some(AnsiColor::Red) => Role::Error,
        Some(AnsiColor::Green) => Role::Success,
        Some(AnsiColor::Yellow) => Role::Warning,
        Some(AnsiColor::Blue) => Role::Info,
        Some(AnsiColor::Magenta) => Role::Syntax,
        Some(AnsiColor::Cyan) => Role::Accent,
        None => Role::Text,
    };
    Style { fg, bold: tint.bold, ..style }
}
