//! Seeded random walks over the whole interface. `WALK_STEPS` makes the first one longer.

use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::json;
use zcoder_gui::gpu::{CpuFramebuffer, PREFERRED_BACKENDS};
use zcoder_gui::protocol::{
    AgentMessage, Body, Channel, Entry, EntryId, Event, EventKind, Harness, Invocation, Op, Reply, SessionId,
};
use zcoder_gui::ui::canvas::frame::Frame;
use zcoder_gui::ui::canvas::grid::COVERED;

use zcoder_gui::ui::input::Input;
use zcoder_gui::ui::input::bindings::BINDINGS;

use crate::gpu::renderer::{draw, draw_in_memory, renderer};
use crate::support::driver::window_commands;
use crate::support::driver::{Driver, ROOMY, point_at};
use crate::support::model::*;
use crate::support::pictures::{BLUE, RED, plain_png};

const REPLY: &str = "# T\n\n- שלום [l](https://x.org) ![p](c.png) 日本 \u{202e}\x1b\n\n| a | b |\n|-|-|\n| 1 | 2 |\n\n```sh\n\tlet x;\n```\n";
const STEPS_PER_SEED: usize = 2500;

/// Nothing may reach another host, start another program, or leave the agent without its model.
fn stays_local(op: &Op) -> bool {
    // Random keys are not for a real shell, so its terminal only gets something to show.
    if let Op::StartShell(terminal) = op {
        terminal.feed(REPLY.repeat(9).replace('\n', "\r\n").as_bytes());
        terminal.feed("\x1b[?1002h\x1b[7m日本e\u{301}\u{202e}\u{ad}❤\u{fe0f}\x1b[3D\x1b[P".as_bytes());
        return false;
    }
    let Op::Command(Invocation { name, argument, .. }) = op else { return !matches!(op, Op::OpenEditor { .. }) };
    let chooses = ["provider", "host", "model", "pull", "setup"].contains(&name.as_str()) && !argument.is_empty();
    !chooses && Harness::ALL.iter().all(|harness| harness.name() != name.trim_end_matches('!'))
}

fn any_reply(random: &mut Rng) -> Step {
    let question = json!({"question": "Which?", "options": [{"label": "This"}, {"label": "That"}]});
    match random.u8(..12) {
        0 => calls_all(&["a.md", "b.py", "c.png"].map(|path| ("read_file", json!({"path": path})))),
        1 => calls("write_file", json!({"path": "a.md", "content": REPLY.repeat(random.usize(1..9))})),
        2 => runs("printf '\\033[31mred\\n'; seq 30; exit 3"),
        3 => calls("ask_user", json!({"questions": [question, question]})),
        4 => calls("update_plan", json!({"plan": [{"step": "Look", "status": "in_progress"}]})),
        5 => calls("delegate", json!({"task": "Look"})),
        6 => hangs_after("```py\nhalf"),
        7 => fails(400, "no"),
        _ => thinks_then_says("Hm", REPLY),
    }
}

fn any_input(driver: &mut Driver, random: &mut Rng) {
    let point = point_at(random.usize(..1100), random.isize(-40..700));
    let binding = &BINDINGS[random.usize(..BINDINGS.len())];
    let commands = window_commands();
    let command = &commands.all()[random.usize(..commands.all().len())];
    match random.u8(..29) {
        0..7 => driver.press(binding.keys[random.usize(..binding.keys.len())]),
        7 | 8 => driver.types(["/", "@", "$", "a", "y", "1", " ", "é", "אב", "👍🏽", "\t"][random.usize(..11)]),
        9 | 10 => driver.input(Input::Press { point, shift: random.bool(), ctrl: random.u8(..8) == 0 }),
        11 => driver.input(Input::Motion(point)),
        12 => driver.input(Input::Release),
        13 | 14 => driver.input(Input::Wheel { point, pixels: random.isize(-200..200) }),
        15 => driver.input(Input::MiddlePress(point)),
        16 => driver.input(Input::Preedit(["", "に"][random.usize(..2)].into())),
        17 => driver.input(Input::WindowFocus(random.u8(..4) > 0)),
        18 | 19 => driver.pause(random.u64(..1200)),
        20 => _ = driver.resize(random.usize(..110), random.usize(..34)),
        21 => _ = driver.resize([100, 150][random.usize(..2)], 30),
        22 => {
            driver.press("Ctrl+U");
            driver.send(&format!(
                "/{} {}",
                command.names[0],
                ["", "", "a.md", "1", "b.py:3", "uncommitted", "c.png"][random.usize(..7)]
            ));
        }
        23 => driver.send("go"),
        24 if driver.app.is_in_terminal() => driver.press("Ctrl+`"),
        24 => driver.press("Esc"),
        25 => driver.input(Input::RightPress(point)),
        26 => driver.input(Input::Dropped(driver.project.root.join(["c.png", "../d.txt", "a.md"][random.usize(..3)]))),
        27 => driver.input(Input::Paste("a long paste\n".repeat(20))),
        _ => {
            driver.allow();
        }
    }
}

pub fn check(frame: &Frame, now: Instant) {
    let window = frame.area();
    for pane in &frame.panes {
        assert!(pane.clip.right() <= window.width && pane.clip.bottom() <= window.height, "{:?}", pane.clip);
        for row in &pane.rows {
            assert_eq!(row.cells.len(), pane.clip.width);
            assert!(row.pictures.iter().all(|picture| picture.columns.end <= pane.clip.width));
            assert!(!row.texts().any(|text| text.contains(|letter: char| letter.is_control() || letter == '\u{202e}')));
            for (column, _) in row.cells.iter().enumerate().filter(|(_, cell)| cell.wide) {
                assert!(row.cells.get(column + 1).is_some_and(|half| half.symbol == COVERED), "half a cluster");
            }
        }
    }
    assert!(frame.wake.is_none_or(|time| time > now), "it would draw without a pause");
}

#[test]
fn keys_clicks_resizes_and_the_agents_events_keep_every_frame_sound() {
    let steps = std::env::var("WALK_STEPS").map_or(2 * STEPS_PER_SEED, |steps| steps.parse().unwrap());
    for seed in 0..steps.div_ceil(STEPS_PER_SEED) as u64 {
        let mut random = Rng::with_seed(seed);
        let mut models = Rng::with_seed(!seed);
        let flags: &[&str] = if seed % 2 == 0 { &["--model", SEEING_MODEL] } else { &[] };
        let mut driver = Driver::new(&[("a.md", REPLY)], flags, (0..STEPS_PER_SEED).map(|_| any_reply(&mut models)));
        driver.project.write("b.py", REPLY.repeat(3));
        driver.project.write("c.png", plain_png([300, 70], RED));
        driver.project.write("../d.txt", REPLY);
        driver.project.shell("git init -q; git add -A; git commit -qm First; sed -i s/e/é/ b.py");
        driver.project.write("c.png", plain_png([70, 300], BLUE));
        driver.lets_through = stays_local;
        driver.app.set_screen_reader(seed % 2 == 1);
        for step in 0..STEPS_PER_SEED {
            any_input(&mut driver, &mut random);
            let frame = driver.frame();
            check(&frame, driver.now);
            assert!(!frame.text().contains("has a bug") && !driver.link.has_ended(), "seed {seed}, step {step}");
            for board in [&mut driver.clipboard, &mut driver.primary] {
                board.truncate(board.floor_char_boundary(200));
            }
        }
        // How far the agent got meanwhile depends on the machine, but it must still take a request.
        // Reading the requests also checks that every call has had its one result.
        let asked = driver.model.chats().len();
        driver.resize(100, 30);
        // Each Escape stops the request before it, so each round has to wait longer for a machine that is busy.
        let is_taken = (0..9).any(|round| {
            driver.pause(1000);
            if driver.app.is_in_terminal() {
                driver.press("Ctrl+`");
            }
            driver.press("Esc Ctrl+U");
            driver.send("go");
            (0..10 << round).any(|_| {
                std::thread::sleep(Duration::from_millis(10));
                // A session that the walk has left with a hanging reply keeps the model's one slot, and one that it
                // has left editing raises a question first.
                let screen = driver.screen();
                let is_held_up = ["in the queue", "Work in a worktree?"].iter().any(|text| screen.contains(text));
                driver.model.chats().len() > asked || is_held_up
            })
        });
        assert!(is_taken, "no request is taken after the walk of seed {seed}:\n{}", driver.screen());
    }
}

fn long_transcript() -> Driver {
    let lines: String = (0..120).map(|number| format!("- Line {number} has *slanted* `code` and 日本\n")).collect();
    let mut driver = Driver::new(&[], ROOMY, [says(&lines)]);
    driver.ask("go");
    driver
}

#[test]
fn frames_that_are_repaired_equal_those_drawn_whole() {
    let mut driver = long_transcript();
    let mut random = Rng::with_seed(1);
    let [mut whole, mut kept, mut cached] = [(); 3].map(|()| renderer(PREFERRED_BACKENDS, [1, 1], 1.0));
    let mut size = [500, 330];
    let mut scale = 1.0;
    let mut framebuffer = CpuFramebuffer::default();
    let mut pixels = Vec::new();
    let session = SessionId(driver.project.newest_session());
    let entry = EntryId(99);
    let tell = |driver: &mut Driver, kind| {
        driver.app.receive(AgentMessage::Event(Event::new(session.clone(), kind)), driver.now)
    };
    tell(&mut driver, EventKind::Entry(Entry::new(entry, None, Body::Reply(Reply::default()))));
    let mut stream = "More **words** here.\n\n```c\nint x;\n```\n".split_inclusive([' ', '\n']).cycle();
    for step in 0..400 {
        let point = point_at(400, 120);
        match random.u8(..20) {
            // So many cells that a whole frame is drawn with tiles.
            0 if random.u8(..3) == 0 => (size, scale) = ([random.u32(760..860), 400], 0.4),
            0 => (size, scale) = ([random.u32(300..860), random.u32(200..400)], 1.0),
            1 => driver
                .press(["Ctrl+P", "Ctrl+F", "Esc", "Esc", "PageUp", "PageDown", "Ctrl+J", "Tab"][random.usize(..8)]),
            2..5 => driver.types(["a", "W", "日", "بي ", "\u{301}"][random.usize(..5)]),
            5..13 => driver.input(Input::Wheel { point, pixels: random.isize(-90..110) }),
            _ => {
                let text = stream.next().unwrap().to_owned();
                tell(&mut driver, EventKind::Delta { entry, channel: Channel::Text, text, tokens: 1 });
            }
        }
        for renderer in [&mut whole, &mut kept, &mut cached] {
            renderer.resize(size, scale);
        }
        driver.viewport = whole.geometry().viewport();
        let frame = driver.frame();
        whole.forget_frame();
        let expected = draw(&mut whole, &frame);
        assert!(draw(&mut kept, &frame) == expected, "the texture, at step {step}");
        pixels.resize(expected.pixels.len(), 0);
        draw_in_memory(&mut cached, &mut framebuffer, &frame, &mut pixels);
        assert!(pixels == expected.pixels, "the framebuffer, at step {step}");
    }
    assert!(2 * kept.work.rows_drawn < whole.work.rows_drawn, "{:?} against {:?}", kept.work, whole.work);
}

#[test]
fn a_wheel_step_moves_the_pixels_and_draws_only_what_comes_into_view() {
    let mut driver = long_transcript();
    let mut renderer = renderer(PREFERRED_BACKENDS, [1200, 800], 1.0);
    driver.viewport = renderer.geometry().viewport();
    draw(&mut renderer, &driver.frame());
    let before = renderer.work;
    let laid_out = driver.app.entries_laid_out();
    driver.wheel(-60);
    draw(&mut renderer, &driver.frame());
    let after = renderer.work;
    assert_eq!((after.frames_drawn, driver.app.entries_laid_out()), (before.frames_drawn + 1, laid_out));
    // Three rows, and the ends of the scrollbar.
    assert!(after.rows_drawn - before.rows_drawn <= 8, "{before:?} and then {after:?}");
    assert!(after.bytes_uploaded - before.bytes_uploaded < 8 << 10, "{before:?} and then {after:?}");
}
