//! What ten times the input costs, for the most awkward shapes that we know.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;
use zcoder_gui::agent::{self, recover_calls};
use zcoder_gui::protocol::{AgentMessage, Body, Entry, EntryId, Event, EventKind, Reply, ReplyState, SessionId};
use zcoder_gui::ui::App;
use zcoder_gui::ui::canvas::frame::Viewport;
use zcoder_gui::ui::input::Input;
use zcoder_gui::workspace::Workspace;
use zcoder_gui::workspace::edit::patch;
use zcoder_gui::workspace::process::recording::Recording;
use zcoder_gui::workspace::shell::Reachable;

use crate::figures::{heading, row, timed};
use crate::project::{Project, answer};

const BYTES: [usize; 2] = [100_000, 1_000_000];
const VIEWPORT: Viewport = Viewport { columns: 133, rows: 40, row_height: 20, column_width: 9 };

/// Each shape has a name, a start, and a piece that is repeated. The best of three runs counts.
fn measure(kind: &str, sizes: [usize; 2], shapes: &[(&str, &str, &str)], work: impl Fn(String)) -> Result<()> {
    for (name, start, piece) in shapes {
        let [small, large] = sizes.map(|bytes| {
            let text = format!("{start}{}", piece.repeat(bytes / piece.len()));
            let run = || {
                work(text.clone());
                Ok(())
            };
            (0..3).try_fold(f64::MAX, |best, _| timed(run).map(|time| time.min(best)))
        });
        let small = small?;
        let large = large?;
        row(&format!("{kind}: {name}"), &[small, large, large / small]);
    }
    Ok(())
}

pub fn run() -> Result<()> {
    let project = Project::new()?;
    let now = Instant::now();
    let usual = answer(0);
    let app = || App::new(agent::initial_status(&project.settings), &project.settings);
    let lines = [
        ("usual text", "", usual.as_str()),
        ("one word", "", "x"),
        ("one cluster", "e", "\u{301}"),
        ("flags", "", "🇳🇴"),
        ("both directions", "", "שלום a "),
    ];
    heading(&["ms", "100 KB", "1 MB", "Ratio"]);
    measure("Paste, and a key", BYTES, &lines, |text| {
        let mut app = app();
        for input in [Input::Paste(text), Input::Text("a".into()), Input::Key("Left".parse().expect("a key"))] {
            app.input(input, now);
            black_box(app.frame(VIEWPORT, now));
        }
    })?;
    let markup = [
        ("nested quotes", "", "> "),
        ("nested lists", "", "- a\n  - "),
        ("one list line", "", "1. "),
        ("emphasis", "", "*a **b "),
        ("images", "", "![a](http://b) "),
        ("addresses", "", "http://a.b/("),
        ("a long table", "|a|b|\n|-|-|\n", "|c|d|\n"),
        ("fences", "", "```c\nx\n```\n"),
    ];
    measure("Reply on screen", BYTES, &[&lines[..], &markup].concat(), |text| {
        let mut app = app();
        let body = Body::Reply(Reply { text, state: ReplyState::Complete, ..Reply::default() });
        let kind = EventKind::Entry(Entry::new(EntryId(0), None, body));
        app.receive(AgentMessage::Event(Event::new(SessionId::default(), kind)), now);
        black_box(app.frame(VIEWPORT, now));
    })?;
    let calls = [("quoted markup", "", "`<tool_call>` "), ("parameters", "<function=f>", "<parameter=a>b</parameter>")];
    measure("Calls as text", BYTES, &calls, |text| _ = black_box(recover_calls(&text)))?;

    let workspace = Workspace::new(project.settings.workspace.clone(), None, None);
    let patches = [
        ("blank lines", "*** Add File: a\n+x\n", "\n\n\n\n\n\n\n\n\n+"),
        ("signatures", "--- a/a\n+++ b/a\n@@ -1,0 +1 @@\n+x\n-y\n", "-- \n"),
        ("mail headers", "", "From 1 Mon Sep 17 00:00:00 2001\n"),
    ];
    measure("Patch", BYTES, &patches, |text| _ = black_box(patch::parse(&text, &workspace)))?;
    measure("Output", BYTES, &[("colours and moves", "", "\x1b[31mx\x1b[99C\x1b[Ay\n")], |text| {
        let mut recording = Recording::new(32768);
        recording.write(text.as_bytes());
        black_box(recording.finish());
    })?;
    let commands = [("a list", "", "a && "), ("nesting", "", "$(a "), ("wrappers", "", "env ")];
    measure("Command, a tenth as long", BYTES.map(|bytes| bytes / 10), &commands, |line| {
        _ = black_box(Reachable::of(&line))
    })
}
