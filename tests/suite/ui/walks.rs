//! Seeded random walks over the interface: one from the start, and one from inside each feature that chance seldom
//! reaches. `WALK_STEPS` makes each of them longer.

use std::cell::RefCell;
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use zcoder_gui::gpu::{CpuFramebuffer, PREFERRED_BACKENDS};
use zcoder_gui::protocol::{
    AgentMessage, Body, Channel, Entry, EntryId, Event, EventKind, Harness, Invocation, Op, Reply, SessionId,
};
use zcoder_gui::ui::canvas::frame::{Frame, NodeAction, Point};
use zcoder_gui::ui::input::Input;
use zcoder_gui::ui::input::bindings::{Action, BINDINGS, Scope};

use crate::support::driver::{COLUMN_WIDTH, Driver, ROOMY, ROW_HEIGHT, point_at, window_commands};
use crate::support::frames::check_frame;
use crate::support::gpu::{draw, draw_in_memory, renderer};
use crate::support::model::*;
use crate::support::pictures::{BLUE, RED, plain_png};
use crate::support::project::Project;

/// Only its file tells that this is a secret. No other text has two of its letters in a row.
const SECRET: &str = "zqxjzqxjzqxj";
const REPLY: &str = "# T zqxjzqxjzqxj\n\n- שלום [l](https://x.org) ![p](c.png) 日本 a != b => नमस्ते \u{202e}\x1b\n\n\
    | a | b |\n|-|-|\n| 1 | zqxjzqxjzqxj |\n\n```sh\n\tlet x -> zqxjzqxjzqxj;\n```\n";
const HOOKS: &str = r#"{
    "PreToolUse": [{"matcher": "Write", "hooks": [{"command": "echo '{\"systemMessage\": \"Checked\"}'"}]}],
    "PostToolUse": [{"matcher": "Write", "hooks": [{"command": "echo formatted >> a.md"}]}]
}"#;
/// A walk goes back into its feature this often, since many keys lead out of it.
const STEPS_PER_VISIT: usize = 20;

thread_local! {
    /// The ops that the window has sent since the walk last looked.
    static SENT: RefCell<Vec<Op>> = const { RefCell::new(Vec::new()) };
}

/// Nothing may reach another host, start another program, or leave the agent without its model.
fn stays_local(op: &Op) -> bool {
    SENT.with_borrow_mut(|sent| sent.push(op.clone()));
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
        2 => runs("printf '\\033[31mred\\n'; seq 30; cat b.py; exit 3"),
        3 => calls("ask_user", json!({"questions": [question, question]})),
        4 => calls("update_plan", json!({"plan": [{"step": "Look", "status": "in_progress"}]})),
        5 => calls("delegate", json!({"task": "Look"})),
        6 => hangs_after("```py\nhalf"),
        7 => fails(400, "no"),
        _ => thinks_then_says("Hm", REPLY),
    }
}

/// Returns a repository with changed text and a changed picture, a secret, a custom command, a named agent and hooks.
fn project() -> Project {
    let project = Project::new(&[
        ("a.md", REPLY),
        ("b.py", &(REPLY.to_owned() + &"pass\n".repeat(12)).repeat(3)),
        (".env", &format!("MAIL_PW={SECRET}\n")),
        (".gitignore", ".env\n"),
        (".claude/commands/ship.md", "Ship $ARGUMENTS"),
        (".claude/agents/critic.md", "---\ndescription: Finds faults\n---\nBe harsh"),
        ("../d.txt", REPLY),
        ("../home/hooks.json", HOOKS),
        ("../home/config.toml", "ligatures = true\nslots = 4\n"),
    ]);
    project.write("c.png", plain_png([300, 70], RED));
    project.shell("git init -q; git add -A; git commit -qm First; sed -i s/e/é/ b.py");
    project.write("c.png", plain_png([70, 300], BLUE));
    project
}

/// A window on [`project`] that gets random input, and whose every frame is checked.
struct Walk {
    driver: Driver,
    random: Rng,
    /// The last frame, at which clicks are aimed.
    frame: Frame,
    /// The walk must never see [`SECRET`], and so does nothing that is meant to reveal it.
    keeps_presenting: bool,
}

impl Walk {
    /// Opens the window. The model gives the replies of `opening`, and then random ones.
    fn new(seed: u64, flags: &[&str], opening: impl IntoIterator<Item = Step>) -> Self {
        let mut replies = Rng::with_seed(!seed);
        let mut opening = Vec::from_iter(opening).into_iter();
        let model = Model::answering(move |_| opening.next().unwrap_or_else(|| any_reply(&mut replies)));
        let mut driver = Driver::open(project().into(), model.into(), flags, None);
        driver.lets_through = stays_local;
        driver.app.set_screen_reader(seed % 2 == 1);
        let frame = driver.frame();
        Self { driver, random: Rng::with_seed(seed), frame, keeps_presenting: flags.contains(&"--present") }
    }

    /// Takes at least so many steps, in which the keys of `scope` are the likeliest. `enter` leads into the feature.
    fn run(mut self, steps: usize, scope: Scope, enter: impl Fn(&mut Driver, &mut Rng)) {
        let steps = std::env::var("WALK_STEPS").map_or(steps, |steps| steps.parse().unwrap());
        for step in 0..steps {
            if step % STEPS_PER_VISIT == 0 {
                enter(&mut self.driver, &mut self.random);
                self.look(step);
            }
            let draft_under_replay = self.is_replaying().then(|| self.driver.app.draft().to_owned());
            SENT.take();
            self.any_input(scope);
            self.look(step);
            if let Some(draft) = draft_under_replay.filter(|_| self.is_replaying()) {
                self.check_replay_only_reads(&draft);
            }
        }
        self.check_agent_goes_on();
        self.check_sessions_are_stored();
    }

    fn is_replaying(&self) -> bool {
        self.driver.app.replay_running_time().is_some()
    }

    /// Returns a point on something that the last frame has made clickable, or else any point.
    fn any_point(&mut self) -> Point {
        let anywhere = point_at(self.random.usize(..1100), self.random.isize(-40..700));
        let Some(hit) = self.random.choice(&self.frame.hits).filter(|_| self.random.bool()) else { return anywhere };
        let columns = self.frame.viewport.columns;
        let middle_of = |cell: usize| {
            point_at(cell % columns * COLUMN_WIDTH, (cell / columns * ROW_HEIGHT + ROW_HEIGHT / 2).cast_signed())
        };
        let cells = (0..columns * self.frame.viewport.rows).map(middle_of);
        self.random.choice(Vec::from_iter(cells.filter(|point| hit.contains(*point)))).unwrap_or(anywhere)
    }

    fn any_key(&mut self, scope: Scope) -> &'static str {
        let is_in_scope = self.random.bool();
        let bindings = BINDINGS.iter().filter(|binding| binding.scope == scope || !is_in_scope);
        let bindings = bindings.filter(|binding| binding.action != Action::Reveal || !self.keeps_presenting);
        let binding = self.random.choice(Vec::from_iter(bindings)).unwrap();
        binding.keys[self.random.usize(..binding.keys.len())]
    }

    fn any_input(&mut self, scope: Scope) {
        let point = self.any_point();
        let key = self.any_key(scope);
        let Self { driver, random, frame, .. } = self;
        match random.u8(..38) {
            0..7 | 29..33 => driver.press(key),
            7 | 8 => driver.types(["/", "@", "$", "a", "y", "1", " ", "é", "אב", "👍🏽", "\t", "->"][random.usize(..12)]),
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
                let commands = window_commands();
                let name = &random.choice(commands.all()).unwrap().names[0];
                let argument = ["", "", "a.md", "1", "b.py:3", "uncommitted", "c.png"][random.usize(..7)];
                driver.press("Ctrl+U");
                driver.send(&format!("/{name} {argument}"));
            }
            23 => driver.send(["go", "go", "/ship it", "look at @c.png"][random.usize(..4)]),
            24 if driver.app.is_in_terminal() => driver.press("Ctrl+`"),
            24 => driver.press("Esc"),
            25 => driver.input(Input::RightPress(point)),
            26 => {
                driver.input(Input::Dropped(driver.project.root.join(["c.png", "../d.txt", "a.md"][random.usize(..3)])))
            }
            27 => driver.input(Input::Paste("a long paste\n".repeat(20))),
            28 => driver.allow(),
            33 | 34 if let Some(node) = random.choice(frame.nodes.as_deref().unwrap_or_default()) => {
                driver.app.act_on_node(node.id, [NodeAction::Click, NodeAction::Focus][random.usize(..2)], driver.now)
            }
            _ => {
                driver.hold(point);
                driver.input(Input::Release);
            }
        }
    }

    /// Checks the frame after a step.
    fn look(&mut self, step: usize) {
        let driver = &mut self.driver;
        if self.keeps_presenting && !driver.app.is_presenting() {
            let settings = driver.project.settings(&driver.model.host, &["--present"]);
            driver.app.configure(&settings, &zcoder_gui::window::services::load_preferences(None));
        }
        self.frame = driver.frame();
        check_frame(&self.frame, driver.now);
        let screen = self.frame.text();
        assert!(!screen.contains("has a bug") && !driver.link.has_ended(), "step {step}:\n{screen}");
        // What is copied or recalled is the real text, and keys could then cut it into what is no secret any more.
        self.keeps_presenting &= !has_part_of_secret(driver.app.draft());
        for board in [&mut driver.clipboard, &mut driver.primary] {
            board.truncate(if has_part_of_secret(board) { 0 } else { board.floor_char_boundary(200) });
        }
        if self.keeps_presenting {
            let spoken = self.frame.nodes.iter().flatten().flat_map(|node| [&node.label, &*node.value]);
            for text in [&screen, &self.frame.title].into_iter().chain(spoken) {
                assert!(!has_part_of_secret(text), "step {step} tells the secret:\n{text}");
            }
        }
    }

    /// Checks that the last input has reached neither the session nor the draft, unless presenting has moved that.
    fn check_replay_only_reads(&self, draft: &str) {
        let sent = SENT.take();
        let acts = |op: &&Op| matches!(op, Op::Submit { .. } | Op::Command(_) | Op::Answer(..) | Op::Cancel(_));
        assert_eq!(Vec::from_iter(sent.iter().filter(acts)), [] as [&Op; 0]);
        let has_switched_presenting = sent.iter().any(|op| matches!(op, Op::Presenting(_)));
        // A request that the agent hands back goes before the draft.
        assert!(self.driver.app.draft().contains(draft.trim()) || has_switched_presenting, "{draft:?} is gone");
    }

    /// How far the agent got meanwhile depends on the machine, but it must still take a request. Reading the requests
    /// also checks that every call has had its one result.
    fn check_agent_goes_on(&mut self) {
        let driver = &mut self.driver;
        let asked = driver.model.chats().len();
        // Each Escape stops the request before it, so each round has to wait longer for a machine that is busy.
        let is_taken = (0..9).any(|round| {
            back_to_prompt(driver);
            driver.press("Esc");
            driver.send("go");
            (0..10 << round).any(|_| {
                std::thread::sleep(Duration::from_millis(10));
                // Sessions that the walk has left with a hanging reply keep the model's slots, and one that it has
                // left editing raises a question first.
                let screen = driver.screen();
                let is_held_up = ["in the queue", "Work in a worktree?"].iter().any(|text| screen.contains(text));
                driver.model.chats().len() > asked || is_held_up
            })
        });
        assert!(is_taken, "no request is taken after the walk:\n{}", driver.screen());
    }

    /// Quits, and checks that another process can read every session that the walk has left.
    fn check_sessions_are_stored(self) {
        let project = self.driver.project.clone();
        self.driver.close();
        for session in project.sessions(&["list"]).as_array().unwrap() {
            assert!(project.sessions(&["export", session["id"].as_str().unwrap()])["entries"].is_array());
        }
    }
}

fn has_part_of_secret(text: &str) -> bool {
    ["zqx", "qxj", "xjz", "jzq"].iter().any(|part| text.contains(part))
}

/// Leaves any terminal, replay or dialog, and empties the draft.
fn back_to_prompt(driver: &mut Driver) {
    driver.resize(driver.viewport.columns.max(100), 30);
    driver.input(Input::Preedit("".into()));
    driver.pause(1000);
    for _ in 0..3 {
        if driver.app.is_in_terminal() {
            driver.press("Ctrl+`");
        }
        driver.press("Alt+2 Ctrl+U");
        driver.types("a");
        if driver.app.draft() == "a" {
            break;
        }
        driver.press("Esc");
    }
    driver.press("Ctrl+U");
}

/// Runs a command from the prompt, and gives the agent a moment to answer it. Work may hold it up for ever.
fn run_command(driver: &mut Driver, command: &str, sign: &str) {
    back_to_prompt(driver);
    driver.send(command);
    for _ in 0..50 {
        if driver.screen().contains(sign) {
            break;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[test]
fn from_the_start() {
    Walk::new(0, &["--model", SEEING_MODEL], []).run(1500, Scope::Anywhere, |_, _| {});
    Walk::new(1, &[], []).run(1500, Scope::Prompt, |_, _| {});
}

#[test]
fn in_the_review_with_comments() {
    Walk::new(3, &[], []).run(400, Scope::Review, |driver, random| {
        run_command(driver, "/diff uncommitted", "b.py");
        driver.press(&["Down"; 6].join(" "));
        if random.bool() {
            driver.press("Shift+Down Enter");
            driver.enter("Why?");
        }
    });
}

#[test]
fn in_a_source_file_and_a_document() {
    Walk::new(5, &[], []).run(400, Scope::Source, |driver, random| {
        run_command(driver, ["/open b.py:20", "/open b.py", "/open a.md"][random.usize(..3)], "close");
        // Another program changes the file under the tab.
        driver.project.write("b.py", REPLY.repeat(random.usize(..6)));
        driver.input(Input::WindowFocus(false));
        driver.input(Input::WindowFocus(true));
    });
}

#[test]
fn in_a_terminal() {
    Walk::new(7, &[], []).run(400, Scope::Terminal, |driver, _| run_command(driver, "/shell", "Shell:"));
}

#[test]
fn among_pictures_and_chips() {
    Walk::new(9, &["--model", SEEING_MODEL], []).run(400, Scope::Picture, |driver, random| {
        run_command(driver, ["/open c.png", "/attach c.png", "/attach ../d.txt"][random.usize(..3)], "c.png");
        driver.copied_picture = Some(plain_png([random.u32(1..90), random.u32(1..90)], RED));
        driver.press(["Ctrl+V", "Ctrl+V Alt+P"][random.usize(..2)]);
    });
}

#[test]
fn at_approvals() {
    let edit = |_| calls("write_file", json!({"path": "new.py", "content": REPLY.repeat(4)}));
    Walk::new(11, &[], (0..8).map(edit)).run(300, Scope::Approval, |driver, _| {
        run_command(driver, "go", "Allow");
        driver.pause(600);
    });
}

#[test]
fn among_sessions_worktrees_and_forks() {
    let opening = [writes("made"), says("Made it")];
    let mut walk = Walk::new(12, &["--yes"], opening);
    walk.driver.press("Ctrl+Shift+N");
    walk.driver.until("new worktree");
    walk.driver.ask("go");
    walk.run(400, Scope::Sessions, |driver, random| {
        let commands = ["/new", "/worktree", "/fork 1", "/merge", "/undo", "/next", "/sessions"];
        run_command(driver, commands[random.usize(..commands.len())], "Ready");
        driver.send("go");
    });
}

/// Returns a walk whose session has had a turn with reads, a command and a reply.
fn after_a_turn(seed: u64, flags: &[&str]) -> Walk {
    let reads = calls_all(&["a.md", "b.py"].map(|path| ("read_file", json!({"path": path}))));
    let mut walk =
        Walk::new(seed, &[flags, &["--yes"]].concat(), [reads, runs("cat b.py"), thinks_then_says(REPLY, REPLY)]);
    walk.driver.ask("go");
    walk
}

#[test]
fn in_a_replay() {
    after_a_turn(13, &[]).run(400, Scope::Replay, |driver, _| {
        if driver.app.replay_running_time().is_none() {
            back_to_prompt(driver);
            driver.press("Esc");
            run_command(driver, "/replay", "step 0 of");
        }
    });
}

#[test]
fn while_presenting() {
    let mut walk = after_a_turn(15, &["--present"]);
    // The model's draft of a commit's message would hold the secret, in a field where keys can cut it.
    walk.driver.lets_through =
        |op| stays_local(op) && !matches!(op, Op::Command(Invocation { name, .. }) if name == "commit");
    walk.run(600, Scope::List, |driver, random| {
        let commands = ["/diff uncommitted", "/open b.py", "/open a.md", "/shell", "/replay", "/find", "go"];
        run_command(driver, commands[random.usize(..commands.len())], "•••");
    });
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
            // A large window at a small scale has many cells.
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
