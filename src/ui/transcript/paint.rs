//! Paints the rows in view, and nothing else.

use super::TranscriptView;
use super::layout::Part;
use super::scroll::{Place, Scroll};
use crate::protocol::{Body, Op, ToolCard};
use crate::text::style::Style;
use crate::ui::context::Context;
use crate::ui::frame::{Frame, NodeKind, Target};
use crate::ui::panels::Panel;

impl TranscriptView {
    pub fn paint(&mut self, frame: &mut Frame, panel: Panel, focused: bool, context: &mut Context) {
        (self.area, self.row_height, self.layouts.cells) = (panel.inner, frame.viewport.row_height, panel.inner.width);
        let top = self.top();
        // The pane takes in the padding on its left, where the selected entry is marked.
        let mut clip = panel.inner;
        if panel.border.width > 0 {
            (clip.x, clip.width) = (clip.x - 1, clip.width + 1);
        }
        let (last, text) = frame.with_pane(clip, top.pixels, |frame| {
            frame.hit(clip, Target::Transcript);
            self.paint_rows(frame, top, focused, context)
        });
        frame.node(NodeKind::Log, "Transcript", panel.inner, focused, || text);
        self.paint_scrollbar(frame, panel, top);
        self.layouts.end_frame();
        self.move_window(top.slot, last, &mut context.outbox);
    }

    /// Returns the last slot painted, and the text if a screen reader wants it.
    fn paint_rows(&mut self, frame: &mut Frame, top: Place, focused: bool, context: &mut Context) -> (usize, String) {
        let (mut rest, mut last, mut text) = (self.area, top.slot, String::new());
        rest.height += usize::from(top.pixels > 0);
        let selected = self.selected_entry().filter(|_| focused);
        for (index, slot) in self.transcript.slots().iter().enumerate().skip(top.slot) {
            if rest.height == 0 {
                break;
            }
            last = index;
            let (id, body) = (slot.entry.id, &slot.entry.body);
            if matches!(body, Body::Tool(ToolCard { detail: None, .. }))
                && self.layouts.folds(id).shows_body(body)
                && self.awaited_details.insert(id)
            {
                context.outbox.send(Op::LoadDetail(id));
            }
            let first_row = if index == top.slot { top.row } else { 0 };
            for (block, row) in self.layouts.get(slot).rows_from(first_row).take(rest.height) {
                let (mut area, line) = (rest.take_top(1), &block.lines()[row]);
                match block.part {
                    Part::ReasoningHeading => frame.hit(area, Target::FoldReasoning(id)),
                    Part::Heading | Part::Outcome => frame.hit(area, Target::Fold(id)),
                    _ if block.clipped && line.spans.iter().all(|span| span.source.is_none()) => {
                        frame.hit(area, Target::Fold(id))
                    }
                    _ => {}
                }
                if selected == Some(id) && block.part != Part::End {
                    frame.write(crate::ui::grid::Rect { x: area.x.saturating_sub(1), ..area }, "▎", Style::ACCENT);
                }
                block.band.into_iter().for_each(|role| frame.fill(area, role));
                frame.write(area.take_left(block.indent), if row == 0 { block.mark } else { "" }, Style::ACCENT.bold());
                let code = line.code.and_then(|_| {
                    block.code(
                        line,
                        body,
                        *self.texts.entry((id, block.part)).or_insert_with(|| context.highlights.new_text()),
                    )
                });
                let tokens =
                    code.map_or(&[][..], |code| context.highlights.tokens(code, line.anchor, &mut context.outbox));
                frame.line(area, line, tokens);
                if frame.nodes.is_some() {
                    text += &(line.text() + "\n");
                }
            }
        }
        (last, text)
    }

    /// An estimate: entries that are not in view count as equally tall.
    fn paint_scrollbar(&mut self, frame: &mut Frame, panel: Panel, top: Place) {
        let total = self.transcript.newest().map_or(1.0, |id| id.0 as f32 + 1.0);
        let bottom = self.moved(top, self.rows_in_pixels(self.area.height));
        let [start, end] = [top, bottom].map(|place| {
            let within = (place.row as f32 / self.height_of(place.slot).max(1) as f32).min(1.0);
            self.transcript.slots().get(place.slot).map_or(0.0, |slot| (slot.entry.id.0 as f32 + within) / total)
        });
        frame.scrollbar(panel.border, start, end - start);
        if matches!(self.scroll, Scroll::Held { .. }) && end < 1.0 {
            frame.label_right(panel.border.inset(2, 0).take_bottom(1), " ↓ more below ", Style::ACCENT);
        }
    }
}
