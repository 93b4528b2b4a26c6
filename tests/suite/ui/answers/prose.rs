//! Seeded random prose, typed with random pauses at every dialog that can appear while the user types.

use fastrand::Rng;
use serde_json::json;
use zcoder_gui::protocol::*;
use zcoder_gui::ui::effect::Effect;
use zcoder_gui::ui::input::Input;

use crate::support::assert_has;
use crate::support::driver::Driver;

const SEEDS: u64 = 3;
const LINES: usize = 8;
/// Words that are, or start with, what is or could be a dialog's key come up often.
const TYPED: &str = "y n a s d j k q x r yes no you must not delete it always save do 1 2 3 10 [ ] ? Y N okay \
    нет да не надо удалять ναι όχι לא כן لا نعم नहीं हाँ ไม่ żółć są ñ ß ¥ å 👍🏽";
/// What an input method shows while composing, and what it commits.
const COMPOSED: [(&str, &str); 5] =
    [("yao", "要"), ("ni", "你"), ("shan", "删"), ("いいえ", "いいえ"), ("아니", "아니")];

/// The words that answer some dialog when they are a whole line.
const ANSWERS: [&str; 9] = ["y", "yes", "n", "no", "a", "s", "1", "2", "3"];

fn announce(driver: &mut Driver, kind: EventKind) {
    let event = AgentMessage::Event(Event::new(SessionId::default(), kind));
    driver.app.receive(event, driver.now);
}

fn answer_command(driver: &mut Driver, output: CommandOutput) {
    let reply = OpReply { id: Submission::from(Op::Sync).id, result: Ok(OpOutput::Command(output)) };
    driver.app.receive(AgentMessage::Reply(reply), driver.now);
}

fn ask(driver: &mut Driver, subject: ApprovalRequest) {
    let approval = Approval { id: ApprovalId(1), subject, offers_always: true, is_relayed: false };
    announce(driver, EventKind::ApprovalAsked(approval));
}

/// Builds a subject from the JSON that a server would send.
fn ask_json(driver: &mut Driver, subject: serde_json::Value) {
    ask(driver, serde_json::from_value(subject).unwrap());
}

fn offer() -> SetupPrompt {
    SetupPrompt {
        title: "Set-up".into(),
        text: String::new(),
        options: vec![SetupOption::new("Pull it", "", "/pull big"); 2],
    }
}

/// Text that shows the dialog to be open and untouched, and how it is opened.
type Dialog = (&'static str, fn(&mut Driver));

/// Enter on a message leaves these open.
const LASTING: [Dialog; 9] = [
    ("Run this command?", |driver| {
        let command = json!({"command": "rm a", "directory": "", "background": false, "rules": ["rm"]});
        ask_json(driver, json!({"command": command}));
    }),
    ("Apply this edit to 0 files?", |driver| ask(driver, ApprovalRequest::Edit(Vec::new()))),
    ("Undo?", |driver| {
        ask(driver, ApprovalRequest::Restore { action: "Undo".into(), changes: Changes::default(), always_asks: false })
    }),
    ("read this file?", |driver| ask(driver, ApprovalRequest::Secret(".env".into()))),
    ("Trust it?", |driver| {
        let question = json!({"question": "Trust it?", "text": "", "is_json": true, "caution": "", "rules": []});
        ask_json(driver, json!({"external": question}));
    }),
    ("The model asks", |driver| {
        let options = ["This", "That"].map(|label| json!({"label": label, "description": ""}));
        ask_json(driver, json!({"questions": [{"text": "Which?", "options": options}]}));
    }),
    ("› Pull it", |driver| announce(driver, EventKind::SetupPrompt(Some(offer())))),
    ("is ready", |driver| answer_command(driver, CommandOutput::SetupPrompt(offer()))),
    ("Work in this folder?", |driver| driver.app.confirm_workspace()),
];

/// Types at a dialog. It bypasses the agent, so that only the keys can close that.
struct Typist {
    driver: Driver,
    random: Rng,
    typed: String,
    sent: String,
}

impl Typist {
    fn new(seed: u64) -> Self {
        let mut driver = Driver::chatting([]);
        driver.resize(80, 24);
        Self { driver, random: Rng::with_seed(seed), typed: String::new(), sent: String::new() }
    }

    /// Gives one input after a pause, and fails on any effect but those of editing and sending a message.
    fn input(&mut self, input: Input) {
        let Driver { app, viewport, now, .. } = &mut self.driver;
        let pause = [0, 40, 120, 499, 500, 501, 900, 5000][self.random.usize(..8)];
        *now += std::time::Duration::from_millis(pause);
        app.frame(*viewport, *now);
        app.input(input, *now);
        for effect in app.take_effects() {
            match effect {
                Effect::Agent(Submission { op: Op::Submit { text, .. }, .. }) => self.sent += &text,
                Effect::Service(..) => {}
                effect => panic!("{effect:?} after typing {:?}", self.typed),
            }
        }
    }

    fn press(&mut self, key: &str) {
        self.input(Input::Key(key.parse().unwrap()));
    }

    fn types(&mut self, text: &str) {
        for letter in text.chars() {
            self.typed.push(letter);
            self.input(Input::Text(letter.into()));
        }
    }

    fn word(&mut self) {
        let (shown, committed) = COMPOSED[self.random.usize(..COMPOSED.len())];
        match self.random.u8(..12) {
            0 | 1 => {
                self.input(Input::Preedit(shown.into()));
                self.input(Input::Preedit("".into()));
                self.typed += committed;
                self.input(Input::Text(committed.into()));
            }
            2 => {
                self.input(Input::Preedit(shown.into()));
                self.press("Esc");
            }
            3 => {
                self.input(Input::Text("y".into()));
                self.press("Backspace");
            }
            _ => {
                let words: Vec<_> = TYPED.split_whitespace().collect();
                let word = words[self.random.usize(..words.len())];
                self.types(word);
            }
        }
    }

    fn line(&mut self) {
        self.word();
        for _ in 0..self.random.usize(..4) {
            self.types(" ");
            self.word();
        }
        let draft = self.driver.app.draft();
        // Enter does not send a draft of spaces, and an answer would be meant.
        if ANSWERS.contains(&draft) || draft.trim().is_empty() {
            self.types(".");
        }
    }

    #[track_caller]
    fn assert_untouched(&mut self, dialog: &str) {
        let Driver { app, viewport, now, .. } = &mut self.driver;
        assert_has(&app.frame(*viewport, *now).text(), dialog);
        assert_eq!(format!("{}{}", self.sent, app.draft()), self.typed, "at {dialog:?}");
    }
}

#[test]
fn prose_answers_no_dialog_and_loses_no_letter() {
    for (index, (dialog, open)) in (0..).zip(LASTING) {
        for seed in 0..SEEDS {
            let mut typist = Typist::new(index * SEEDS + seed);
            // The dialog appears over an empty draft, or in the middle of a sentence.
            for _ in 0..seed {
                typist.word();
            }
            open(&mut typist.driver);
            for _ in 0..LINES {
                typist.line();
                for _ in 0..typist.random.usize(1..4) {
                    typist.press("Enter");
                }
                typist.assert_untouched(dialog);
            }
        }
    }
}

#[test]
fn prose_does_not_confirm_quitting() {
    for seed in 0..SEEDS {
        let mut typist = Typist::new(seed);
        announce(&mut typist.driver, EventKind::Status(Status { tasks: 1, ..Status::default() }));
        for _ in 0..LINES {
            typist.press("Ctrl+Q");
            typist.press("Enter");
            typist.line();
            typist.assert_untouched("Quit?");
            typist.press("Enter");
        }
        assert_eq!(typist.sent, typist.typed);
    }
}
