//! A trace as one page, which has no script and loads nothing.

use std::collections::BTreeSet;

use super::{Kind, Step};
use crate::protocol::Usage;

pub const OPENING: &str = "<!doctype html>\n<!-- A trace of zcoder-gui -->\n";
/// Starts the line after the opening. It names the sessions in a report, so that deleting one can find it.
pub const SESSIONS: &str = "<!-- Sessions:";
const STYLE: &str = include_str!("report.css");

fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' => safe += "&amp;",
            '<' => safe += "&lt;",
            '>' => safe += "&gt;",
            '"' => safe += "&quot;",
            '\n' | '\t' => safe.push(character),
            _ if character.is_control() => safe.extend(character.escape_default()),
            _ => safe.push(character),
        }
    }
    safe
}

fn time(seconds: f64) -> String {
    if seconds < 1.0 { format!("{:.0} ms", seconds * 1000.0) } else { format!("{seconds:.1} s") }
}

pub fn page(project: &str, steps: &[Step]) -> String {
    let mut steps: Vec<_> = steps.iter().collect();
    steps.sort_by(|a, b| a.started_at.total_cmp(&b.started_at));
    let of = |kind| steps.iter().filter(move |step| step.kind == kind);
    let seconds = |kind| time(of(kind).fold(0.0, |sum, step| sum + step.seconds));
    let usage = steps.iter().filter_map(|step| step.usage).fold(Usage::default(), |mut sum, more| {
        sum += more;
        sum
    });
    let figures = [
        ("Turns", format!("{} in {}", of(Kind::Turn).count(), seconds(Kind::Turn))),
        ("Requests", format!("{} in {}", of(Kind::Request).count(), seconds(Kind::Request))),
        ("Tool calls", of(Kind::Call).count().to_string()),
        ("Not successful", steps.iter().filter(|step| step.kind != Kind::Turn && !step.ok).count().to_string()),
        ("Tokens in", usage.input_tokens.to_string()),
        ("Tokens out", usage.output_tokens.to_string()),
    ];
    let figures = figures.map(|(name, value)| format!("<div><dt>{name}</dt><dd>{value}</dd></div>")).concat();
    // Each turn has a time axis of its own, so that the pauses between turns take no room.
    let timeline: String = steps.chunk_by(|_, next| next.kind != Kind::Turn).map(section).collect();
    let title = format!("Trace of {}", escaped(project));
    let sessions: BTreeSet<_> = steps.iter().map(|step| escaped(&step.session)).collect();
    let sessions = Vec::from_iter(sessions).join(" ");
    format!(
        "{OPENING}{SESSIONS} {sessions} -->\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\
         <meta name=\"viewport\" content=\"width=device-width\"><title>{title}</title><style>{STYLE}</style></head>\n\
         <body><h1>{title}</h1><dl>{figures}</dl><h2>Timeline</h2>\
         <p>Open a row for its texts. The pale start of a request's bar is the wait for its first token.</p>\n{timeline}</body></html>\n"
    )
}

fn section(steps: &[&Step]) -> String {
    let start = steps[0].started_at;
    let length = steps.iter().map(|step| step.started_at + step.seconds - start).fold(0.001, f64::max);
    let row = |step: &&Step| {
        let Step { agent, title, outcome, seconds, .. } = step;
        let left = 100.0 * (step.started_at - start) / length;
        let width = 100.0 * seconds / length;
        let wait = 100.0 * step.first_token_seconds.unwrap_or(0.0) / seconds.max(0.001);
        let tokens = step
            .usage
            .map(|usage| format!("{} in · {} out", usage.input_tokens, usage.output_tokens))
            .unwrap_or_default();
        let first_token = step.first_token_seconds.map(|seconds| ("First token after".to_owned(), time(seconds)));
        let texts = first_token
            .iter()
            .chain(&step.texts)
            .map(|(name, text)| format!("<h3>{}</h3><pre>\n{}</pre>", escaped(name), escaped(text)));
        format!(
            "<details class=\"{}{}\"><summary><span>{}</span><b>{}</b><span class=\"outcome\">{}</span>\
             <span class=\"track\"><i style=\"left:{left:.2}%;width:{width:.2}%\"><i style=\"width:{wait:.0}%\"></i></i></span>\
             <span class=\"figure\">{}</span><span class=\"figure\">{tokens}</span></summary>{}</details>\n",
            ["turn", "request", "call"][step.kind as usize],
            if step.ok { "" } else { " failed" },
            escaped(agent),
            escaped(title),
            escaped(outcome),
            time(*seconds),
            texts.collect::<String>(),
        )
    };
    format!("<section>\n{}</section>\n", steps.iter().map(row).collect::<String>())
}
