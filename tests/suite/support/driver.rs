//! The interface on a real agent, with keys in and text out, and a clock that only the test moves.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use zcoder_gui::agent::{self, ClientMode, Resume, SessionManager};
use zcoder_gui::config::Settings;
use zcoder_gui::frontends::remote::Token;
use zcoder_gui::frontends::remote::client::{self, Client, Start};
use zcoder_gui::protocol::{
    self, AgentMessage, ClientHandle, ClientState, CommandRegistry, Event, EventKind, InfoRow, Op, OpId, Status,
};
use zcoder_gui::text;
use zcoder_gui::ui::App;
use zcoder_gui::ui::canvas::frame::{Frame, Point, Viewport};
use zcoder_gui::ui::canvas::grid::{Pane, Rgb, Row};
use zcoder_gui::ui::effect::{ClipboardKind, Effect, FileRequest, HighlightRequest, Reply, Request, RequestId};
use zcoder_gui::ui::input::Input;
use zcoder_gui::ui::input::bindings::Action;
use zcoder_gui::window::services;

use super::model::{Model, Step};
use super::pictures::Colour;
use super::project::Project;
use super::remote::token_file;

const TIMEOUT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(2);
pub const ROW_HEIGHT: usize = 20;
pub const COLUMN_WIDTH: usize = 10;
/// Flags for a long session that is not to be compacted.
pub const ROOMY: &[&str] = &["--context-window", "262144"];

pub struct Driver {
    pub app: App,
    pub model: Arc<Model>,
    pub project: Arc<Project>,
    pub link: ClientHandle,
    pub viewport: Viewport,
    pub clipboard: String,
    pub primary: String,
    /// The next paste gives this file, and not the clipboard's text.
    pub copied_picture: Option<Vec<u8>>,
    pub opened: Vec<String>,
    /// The language of each request for highlighting.
    pub highlighted: Vec<String>,
    /// Without one, code has no colours, which saves loading the grammars.
    pub highlighter: Option<Box<dyn FnMut(HighlightRequest) -> Reply>>,
    /// How many times a picture has been decoded or scaled.
    pub decoded: usize,
    pub has_quit: bool,
    pub now: Instant,
    /// What it has asked to have saved, in order.
    pub saved: Vec<FileRequest>,
    /// What it has asked of the window and the desktop.
    pub asked: Vec<Effect>,
    /// Other ops never reach the agent.
    pub lets_through: fn(&Op) -> bool,
    turns_ended: usize,
    agent_state: ClientState,
    /// The requests and commands that the agent has yet to answer.
    unanswered: HashSet<OpId>,
    /// The agent has answered an op.
    has_reply: bool,
    agent: JoinHandle<Option<String>>,
    runtime: Runtime,
}

/// Returns the commands of a window on a local agent.
pub fn window_commands() -> CommandRegistry<Action> {
    let custom_commands = agent::LoadedFiles::default().command_choices();
    zcoder_gui::ui::commands::registry(&Status {
        commands: agent::agent_commands(),
        custom_commands,
        ..Status::default()
    })
}

fn app(status: Status, settings: &Settings) -> App {
    let mut app = App::new(status, settings);
    app.configure(settings, &services::load_preferences(settings.home.as_deref()));
    app
}

impl Driver {
    pub fn new(files: &[(&str, &str)], flags: &[&str], script: impl IntoIterator<Item = Step>) -> Self {
        Self::open(Project::new(files).into(), Model::new(script).into(), flags, None)
    }

    /// A window of its own on a project that others may share.
    pub fn open(project: Arc<Project>, model: Arc<Model>, flags: &[&str], resume: Option<Resume>) -> Self {
        let settings = project.settings(&model.host, flags);
        let runtime = Runtime::new().unwrap();
        let (link, agent_handle) = protocol::channel();
        let app = app(agent::initial_status(&settings), &settings);
        let exec_policy = agent::exec_policy(&settings).unwrap();
        let mut agent = runtime.block_on(async {
            SessionManager::new(settings, exec_policy, ClientMode::Interactive, agent_handle.events.clone())
        });
        if let Some(which) = resume {
            agent.resume(which).unwrap();
        }
        let agent = runtime.spawn(agent.serve(agent_handle));
        let mut driver = Self::on(app, link, project, model, agent, runtime);
        // A resumed session is sent once more in answer to the window's first op, which would undo an earlier key.
        super::wait_for("the first reply", || {
            driver.frame();
            driver.has_reply.then_some(())
        });
        driver.until_screen("the warm-up", |screen| !screen.contains("Warming Up"));
        driver
    }

    /// A window on the agent of the server at `host`, which has yet to answer.
    pub fn connect(project: Arc<Project>, model: Arc<Model>, host: &str) -> Self {
        let settings = project.settings(&model.host, &["--connect", host]);
        let runtime = Runtime::new().unwrap();
        let server = settings.remote.server.as_ref().unwrap();
        let (link, end) = protocol::channel();
        let token = Token::read(&token_file(&project)).unwrap();
        let status = client::initial_status(server, agent::agent_commands());
        let mut client = Client::new(server, token, &settings, status.clone(), true, end.events.clone()).unwrap();
        let agent = runtime.spawn(async move {
            client.connect(Start::New, true).await.unwrap();
            client.serve(end).await.map(|session| session.0)
        });
        Self::on(app(status, &settings), link, project, model, agent, runtime)
    }

    fn on(
        app: App,
        link: ClientHandle,
        project: Arc<Project>,
        model: Arc<Model>,
        agent: JoinHandle<Option<String>>,
        runtime: Runtime,
    ) -> Self {
        let viewport = Viewport { columns: 100, rows: 30, row_height: ROW_HEIGHT, column_width: COLUMN_WIDTH };
        Self {
            app,
            model,
            project,
            link,
            viewport,
            clipboard: String::new(),
            primary: String::new(),
            copied_picture: None,
            opened: Vec::new(),
            highlighted: Vec::new(),
            highlighter: None,
            decoded: 0,
            has_quit: false,
            now: Instant::now(),
            saved: Vec::new(),
            asked: Vec::new(),
            lets_through: |_| true,
            turns_ended: 0,
            agent_state: ClientState::default(),
            unanswered: HashSet::new(),
            has_reply: false,
            agent,
            runtime,
        }
    }

    /// Quits, and opens a new window on the newest session.
    pub fn reopen(self, flags: &[&str]) -> Self {
        let project = self.project.clone();
        let model = self.model.clone();
        self.close();
        Self::open(project, model, flags, Some(Resume::Newest))
    }

    /// Quits, and waits until the agent has ended.
    pub fn close(mut self) {
        self.app.leave();
        self.frame();
        drop(self.link);
        self.runtime.block_on(self.agent).unwrap();
    }

    pub fn chatting(script: impl IntoIterator<Item = Step>) -> Self {
        Self::new(&[], &[], script)
    }

    pub fn frame(&mut self) -> Frame {
        for message in self.link.drain() {
            match &message {
                AgentMessage::Event(event) => self.agent_state.fold(event),
                AgentMessage::Reply(reply) => {
                    self.unanswered.remove(&reply.id);
                    self.has_reply = true;
                }
                AgentMessage::Accepted(_) => {}
            }
            self.turns_ended +=
                usize::from(matches!(message, AgentMessage::Event(Event { kind: EventKind::WorkEnded { .. }, .. })));
            self.app.receive(message, self.now);
        }
        loop {
            let frame = self.app.frame(self.viewport, self.now);
            let effects = self.app.take_effects();
            if effects.is_empty() {
                return frame;
            }
            for effect in effects {
                self.carry_out(effect);
            }
        }
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Agent(submission) if !(self.lets_through)(&submission.op) => {}
            Effect::Agent(submission) => {
                if matches!(submission.op, Op::Submit { .. } | Op::Command(_)) {
                    self.unanswered.insert(submission.id);
                }
                self.link.send(submission).unwrap();
            }
            Effect::DescribeRenderer => {
                self.app.show_renderer(vec![("Graphics", vec![InfoRow::new("Adapter", "none")])])
            }
            Effect::Quit => self.has_quit = true,
            Effect::Service(_, Request::Notify { .. } | Request::WatchAppearance | Request::EditDraft(..))
            | Effect::AskForAttention
            | Effect::ToggleFullScreen
            | Effect::Screenshot(_)
            | Effect::OpenProject(_) => self.asked.push(effect),
            Effect::Service(id, request) => {
                let reply = match request {
                    Request::Copy(board, text) => {
                        *self.board(board) = text;
                        Reply::Done
                    }
                    Request::Paste(board) => match self.copied_picture.take() {
                        Some(file) => Reply::PastedPicture(file),
                        None => Reply::Pasted(self.board(board).clone()),
                    },
                    Request::Decode(source, size) => {
                        self.decoded += 1;
                        services::attachments::decode((source, size))
                    }
                    Request::Attach(attachable) => services::attachments::attach(attachable),
                    Request::FindSecrets => {
                        services::secrets::worker(&self.project.settings(&self.model.host, &[]))(())
                    }
                    Request::OpenLink(link) => {
                        self.opened.push(link);
                        Reply::Done
                    }
                    Request::File(FileRequest::LoadHistory) => Reply::History(vec!["from an earlier run".into()]),
                    Request::File(FileRequest::LoadThemes) => {
                        Reply::Themes(services::load_preferences(Some(&self.project.outside.join("home"))).themes)
                    }
                    Request::File(FileRequest::LoadProjects) => {
                        Reply::Projects(services::recent_projects(&self.project.outside.join("home")).unwrap())
                    }
                    Request::Notify { .. } | Request::WatchAppearance | Request::EditDraft(..) => unreachable!(),
                    Request::File(request) => {
                        self.saved.push(request);
                        Reply::Done
                    }
                    Request::Highlight(request) => {
                        self.highlighted.push(request.language.name.clone());
                        self.highlighter.as_mut().map_or(Reply::Highlighted(Vec::new()), |highlight| highlight(request))
                    }
                };
                self.app.service_reply(id, reply, self.now);
            }
        }
    }

    fn board(&mut self, board: ClipboardKind) -> &mut String {
        if board == ClipboardKind::Primary { &mut self.primary } else { &mut self.clipboard }
    }

    pub fn screen(&mut self) -> String {
        self.frame().text()
    }

    #[track_caller]
    pub fn until_screen(&mut self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            let screen = self.screen();
            if holds(&screen) {
                return screen;
            }
            assert!(Instant::now() < deadline, "gave up waiting for {what}:\n{screen}");
            std::thread::sleep(POLL);
        }
    }

    #[track_caller]
    pub fn until(&mut self, text: &str) -> String {
        self.until_screen(text, |screen| screen.contains(text))
    }

    /// Waits until the clipboard holds `text`.
    #[track_caller]
    pub fn until_copied(&mut self, text: &str) {
        super::wait_for(text, || {
            self.frame();
            self.clipboard.contains(text).then_some(())
        });
    }

    /// Waits until the agent has answered every request and command, and has ended the work that they started.
    #[track_caller]
    pub fn until_idle(&mut self) -> String {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            let screen = self.screen();
            if self.unanswered.is_empty() && !self.agent_state.is_working() {
                return screen;
            }
            assert!(Instant::now() < deadline, "gave up waiting for the turn to end:\n{screen}");
            std::thread::sleep(POLL);
        }
    }

    pub fn input(&mut self, input: Input) {
        self.app.input(input, self.now);
        self.frame();
    }

    pub fn types(&mut self, text: &str) {
        for character in text.chars() {
            self.input(Input::Text(character.into()));
        }
    }

    /// Chords, separated by spaces.
    pub fn press(&mut self, keys: &str) {
        for key in keys.split(' ') {
            self.input(Input::Key(key.parse().unwrap()));
        }
    }

    pub fn send(&mut self, text: &str) {
        self.input(Input::Paste(text.into()));
        self.press("Enter");
    }

    /// Sends a request and returns the screen when its turn is over.
    pub fn ask(&mut self, text: &str) -> String {
        self.send(text);
        self.until_idle()
    }

    /// Sends a command that starts work, and returns the screen when that is over.
    #[track_caller]
    pub fn ask_agent(&mut self, command: &str) -> String {
        let ended = self.turns_ended;
        self.send(command);
        super::wait_for(command, || {
            let screen = self.screen();
            (self.turns_ended > ended).then_some(screen)
        })
    }

    /// Waits for a dialog, and until it takes keys.
    #[track_caller]
    pub fn until_armed(&mut self, text: &str) -> String {
        self.until(text);
        self.pause(600);
        self.screen()
    }

    /// Presses keys at the dialog on screen, once its guard lets them through.
    pub fn answer(&mut self, keys: &str) {
        self.pause(600);
        self.press(keys);
    }

    pub fn allow(&mut self) {
        self.answer("Alt+Y");
    }

    pub fn refuse(&mut self) {
        self.answer("Alt+N");
    }

    /// Types a line key by key, and presses Enter.
    pub fn enter(&mut self, line: &str) {
        self.types(line);
        self.press("Enter");
    }

    pub fn pause(&mut self, milliseconds: u64) {
        self.now += Duration::from_millis(milliseconds);
        self.frame();
    }

    pub fn resize(&mut self, columns: usize, rows: usize) -> String {
        (self.viewport.columns, self.viewport.rows) = (columns, rows);
        self.screen()
    }

    /// Where `text` starts on the screen, in the lowest row that has it.
    #[track_caller]
    pub fn point_at(&mut self, text: &str) -> Point {
        let screen = self.until(text);
        let (row, line) = screen.lines().enumerate().filter(|(_, line)| line.contains(text)).last().unwrap();
        let column = text::width::width(&line[..line.find(text).unwrap()]);
        let [x, y] = [column * COLUMN_WIDTH, row * ROW_HEIGHT + ROW_HEIGHT / 2].map(usize::cast_signed);
        Point { column, right_half: false, x, y }
    }

    /// Returns the colour in which `text` starts, in the lowest row that has it.
    #[track_caller]
    pub fn colour_of(&mut self, text: &str) -> Rgb {
        let Point { column, y, .. } = self.point_at(text);
        let row = y as usize / ROW_HEIGHT;
        let frame = self.frame();
        let holds =
            |pane: &&Pane| pane.clip.columns().contains(&column) && (pane.clip.y..pane.clip.bottom()).contains(&row);
        let pane = frame.panes.iter().rfind(holds).unwrap();
        pane.rows[row - pane.clip.y].cells[column - pane.clip.x].fg
    }

    /// Presses Ctrl+V, and returns the id under which the test is to answer for the clipboard.
    pub fn start_slow_paste(&mut self) -> RequestId {
        self.app.input(Input::Key("Ctrl+V".parse().unwrap()), self.now);
        let [Effect::Service(id, Request::Paste(_))] = self.app.take_effects()[..] else { panic!("no paste") };
        id
    }

    /// Has the chip of a long paste put into the draft as text.
    #[track_caller]
    pub fn unfold_paste(&mut self) {
        let chip = self.point_at("⟦Pasted");
        self.input(Input::RightPress(chip));
        self.click("Put it in as text");
    }

    /// Returns how many rows show a picture that starts with this colour.
    pub fn rows_of(&mut self, colour: Colour) -> usize {
        let has_picture = |row: &&Row| row.pictures.iter().any(|picture| picture.bitmap.row(0)[0][..3] == colour);
        self.frame().panes.iter().flat_map(|pane| &pane.rows).filter(has_picture).count()
    }

    #[track_caller]
    pub fn until_rows_of(&mut self, colour: Colour, rows: usize) {
        let deadline = Instant::now() + TIMEOUT;
        while self.rows_of(colour) != rows {
            assert!(Instant::now() < deadline, "{colour:?} is on {} rows:\n{}", self.rows_of(colour), self.screen());
            std::thread::sleep(POLL);
        }
    }

    /// Returns where the top left corner of a tab's picture is, in pixels.
    #[track_caller]
    pub fn corner_of_picture(&mut self) -> [i64; 2] {
        let frame = self.frame();
        let (pane, picture) =
            frame.panes.iter().find_map(|pane| Some((pane, pane.rows.first()?.pictures.first()?))).unwrap();
        let origin = [pane.clip.x * COLUMN_WIDTH, pane.clip.y * ROW_HEIGHT];
        [0, 1].map(|axis| origin[axis] as i64 + picture.corner[axis])
    }

    #[track_caller]
    pub fn click(&mut self, text: &str) {
        let point = self.point_at(text);
        self.hold(point);
        self.input(Input::Release);
    }

    pub fn hold(&mut self, point: Point) {
        self.input(Input::Press { point, shift: false, ctrl: false });
    }

    /// The right edge of `text`.
    #[track_caller]
    pub fn point_after(&mut self, text: &str) -> Point {
        let start = self.point_at(text);
        Point { column: start.column + text::width::width(text) - 1, right_half: true, ..start }
    }

    /// Selects from the start of one text to the end of another.
    #[track_caller]
    pub fn drag(&mut self, from: &str, to: &str) {
        self.pause(1000);
        let from = self.point_at(from);
        let to = self.point_after(to);
        self.hold(from);
        self.input(Input::Motion(to));
        self.input(Input::Release);
    }

    pub fn wheel(&mut self, pixels: isize) {
        self.input(Input::Wheel { point: point_at(600, 6 * ROW_HEIGHT as isize), pixels });
    }
}

/// Returns the point that is so many pixels from the grid's corner.
pub fn point_at(x: usize, y: isize) -> Point {
    Point { column: x / COLUMN_WIDTH, right_half: x % COLUMN_WIDTH >= COLUMN_WIDTH / 2, x: x.cast_signed(), y }
}

/// Waits until the sidebar shows `mark` beside the session with this title.
#[track_caller]
pub fn until_marked(driver: &mut Driver, title: &str, mark: &str) -> String {
    let is_marked = |line: &str| line.split('│').nth(1).is_some_and(|row| row.contains(title) && row.contains(mark));
    driver.until_screen(mark, |screen| screen.lines().any(is_marked))
}
