//! The model's checklist, in the rows above the prompt.

use super::progress::Progress;
use crate::protocol::{PlanStep, StepStatus, plan_progress};
use crate::text::style::{Role, Style};
use crate::ui::canvas::frame::{Frame, NodeKind};
use crate::ui::canvas::grid::Rect;

const MAX_ROWS: usize = 6;

/// Returns how many rows the plan takes. A finished plan goes when the work ends, and any makes way for a question.
pub fn rows(plan: &[PlanStep], progress: Option<&Progress>) -> usize {
    let is_open = plan.iter().any(|step| step.status != StepStatus::Completed);
    if progress.map_or(is_open, |progress| !progress.awaiting_approval) { plan.len().min(MAX_ROWS) } else { 0 }
}

pub fn paint(frame: &mut Frame, mut area: Rect, plan: &[PlanStep]) {
    if area.height == 0 {
        return;
    }
    let text = |step: &PlanStep| format!("{} {}", step.status.mark(), step.step);
    frame.node(NodeKind::List, "Plan", area, false, || plan.iter().map(|step| text(step) + "\n").collect());
    let position = |status| plan.iter().position(|step| step.status == status);
    let current = position(StepStatus::InProgress).or(position(StepStatus::Pending)).unwrap_or(plan.len());
    let first = current.saturating_sub((area.height - 1) / 2).min(plan.len().saturating_sub(area.height));
    for (index, step) in plan.iter().enumerate().skip(first).take(area.height) {
        let mut row = area.take_top(1);
        if index == first && row.width >= 50 {
            frame.label_right(row.take_right(22), &format!("Plan: {}", plan_progress(plan)), Style::MUTED);
        }
        let (mark, style) = match step.status {
            StepStatus::Pending => (Style::MUTED, Style::TEXT),
            StepStatus::InProgress => (Style::ACCENT, Style::ACCENT.bold()),
            StepStatus::Completed => (Style::fg(Role::Success), Style::MUTED),
        };
        row = frame.write(row, &format!("{} ", step.status.mark()), mark);
        frame.label(row, &step.step, style);
    }
}
