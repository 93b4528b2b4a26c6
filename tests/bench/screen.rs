//! A private X server under Openbox, driven with synthetic input and watched through its damage events.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::damage::{ConnectionExt as _, ReportLevel};
use x11rb::protocol::xproto::{self, AtomEnum, ConfigureWindowAux, ConnectionExt as _, ImageFormat, Rectangle};
use x11rb::protocol::xtest::ConnectionExt as _;
use x11rb::rust_connection::RustConnection;
use x11rb::{CURRENT_TIME, NONE};

use crate::figures::milliseconds;
use crate::process::Running;
use crate::project::Project;

pub const SIZE: [u16; 2] = [1200, 800];
const SCREEN_TIMEOUT: Duration = Duration::from_secs(20);
const LEFT_BUTTON: u8 = 1;
const WHEEL_UP: u8 = 4;

pub mod key {
    pub const ESCAPE: u8 = 9;
    pub const BACKSPACE: u8 = 22;
    pub const ENTER: u8 = 36;
    pub const CONTROL: u8 = 37;
    pub const F9: u8 = 75;
    pub const F12: u8 = 96;
    pub const PAGE_UP: u8 = 112;

    /// On Xvfb's US layout.
    pub fn of(letter: char) -> u8 {
        let rows = [("qwertyuiop", 24), ("asdfghjkl", 38), ("zxcvbnm", 52)];
        rows.into_iter().find_map(|(row, first)| Some(first + row.find(letter)? as u8)).expect("a small letter")
    }
}

pub struct Screen {
    connection: RustConnection,
    root: u32,
    display: String,
    repaints: Receiver<(Instant, Rectangle)>,
    /// The window manager, and then the server.
    _programs: [Running; 2],
}

impl Screen {
    pub fn new(project: &Project) -> Result<Self> {
        let arguments = "-displayfd 1 -screen 0 1920x1200x24 -nolisten tcp -noreset -nocursor".split(' ');
        let mut server =
            Running::start(project.program("Xvfb").args(arguments).stdout(Stdio::piped()).stderr(Stdio::null()))?;
        let said = BufReader::new(server.0.stdout.take().context("no pipe")?).lines().next();
        let display = format!(":{}", said.context("Xvfb did not start")??);
        let manager = Running::start(quiet(project.program("openbox").arg("--sm-disable"), &display))?;
        sleep(Duration::from_secs(1));

        // On a thread that only sleeps and notes the time, so that the program measured has the processors.
        let (watcher, number) = x11rb::connect(Some(&display))?;
        let (sender, repaints) = channel();
        let root = watcher.setup().roots[number].root;
        watcher.damage_query_version(1, 1)?.reply()?;
        watcher.damage_create(watcher.generate_id()?, root, ReportLevel::RAW_RECTANGLES)?.check()?;
        std::thread::spawn(move || {
            while let Ok(event) = watcher.wait_for_event() {
                if let Event::DamageNotify(damage) = event {
                    let _ = sender.send((Instant::now(), damage.area));
                }
            }
        });
        Ok(Self {
            connection: x11rb::connect(Some(&display))?.0,
            root,
            display,
            repaints,
            _programs: [manager, server],
        })
    }

    pub fn start(&self, command: &mut Command) -> Result<Running> {
        Running::start(quiet(command, &self.display))
    }

    fn window(&self) -> Option<u32> {
        let clients = self.connection.intern_atom(false, b"_NET_CLIENT_LIST").ok()?.reply().ok()?.atom;
        self.connection
            .get_property(false, self.root, clients, AtomEnum::ANY, 0, 1)
            .ok()?
            .reply()
            .ok()?
            .value32()?
            .next()
    }

    /// Of the only window, on the screen.
    pub fn area(&self) -> Option<Rectangle> {
        let window = self.window()?;
        let size = self.connection.get_geometry(window).ok()?.reply().ok()?;
        let corner = self.connection.translate_coordinates(window, self.root, 0, 0).ok()?.reply().ok()?;
        Some(Rectangle { x: corner.dst_x, y: corner.dst_y, width: size.width, height: size.height })
    }

    fn pixels(&self, Rectangle { x, y, width, height }: Rectangle) -> Result<Vec<u8>> {
        Ok(self.connection.get_image(ImageFormat::Z_PIXMAP, self.root, x, y, width, height, u32::MAX)?.reply()?.data)
    }

    /// The times of the repaints until there has been none for `pause`.
    pub fn until_still(&self, pause: Duration) -> Vec<Instant> {
        let began = Instant::now();
        let times = std::iter::from_fn(|| Some(self.repaints.recv_timeout(pause).ok()?.0));
        times.take_while(|_| began.elapsed() < SCREEN_TIMEOUT).collect()
    }

    /// The time of the first repaint that touches `area`, after which `is_done`.
    fn repaint_of(&self, area: Option<Rectangle>, is_done: impl Fn() -> bool) -> Result<Instant> {
        let touches = |a: Rectangle, b: Rectangle| a.y < b.y + b.height as i16 && b.y < a.y + a.height as i16;
        loop {
            let (first, place) = self.repaints.recv_timeout(SCREEN_TIMEOUT).context("nothing was drawn")?;
            // What is about to be read holds all that has been drawn by now.
            let burst = [(first, place)].into_iter().chain(self.repaints.try_iter());
            let last = burst.filter(|(_, place)| area.is_none_or(|area| touches(area, *place))).last();
            if let Some((time, _)) = last.filter(|_| is_done()) {
                return Ok(time);
            }
        }
    }

    /// Also gives the milliseconds until it shows text and until its last repaint. It ends up at [`SIZE`].
    pub fn open(&self, command: &mut Command) -> Result<(Running, [f64; 2])> {
        self.until_still(Duration::from_millis(300));
        ensure!(self.window().is_none(), "an earlier window is still open");
        // Antialiased text has many shades; a background and a cursor do not.
        let has_text = || {
            let mut shades = [false; 256];
            let top = self.area().map(|area| Rectangle { height: 60, ..area });
            let pixels = top.and_then(|area| self.pixels(area).ok()).unwrap_or_default();
            for blue in pixels.iter().step_by(4) {
                shades[usize::from(*blue)] = true;
            }
            shades.iter().filter(|seen| **seen).count() > 24
        };
        let began = Instant::now();
        let program = self.start(command)?;
        let shown = self.repaint_of(None, has_text)?;
        let settled = self.until_still(Duration::from_secs(1)).pop().unwrap_or(shown);
        let [width, height] = SIZE.map(u32::from);
        let place = ConfigureWindowAux::new().x(40).y(40).width(width).height(height);
        self.connection.configure_window(self.window().context("the window has gone")?, &place)?.check()?;
        self.connection
            .xtest_fake_input(xproto::MOTION_NOTIFY_EVENT, 0, CURRENT_TIME, self.root, 800, 300, 0)?
            .check()?;
        self.until_still(Duration::from_millis(500));
        Ok((program, [shown, settled].map(|time| milliseconds(time - began))))
    }

    fn fake<const N: usize>(&self, kinds: [u8; N], detail: u8) -> Result<Instant> {
        let time = Instant::now();
        for kind in kinds {
            self.connection.xtest_fake_input(kind, detail, CURRENT_TIME, NONE, 0, 0, 0)?;
        }
        Ok(self.connection.flush().map(|()| time)?)
    }

    pub fn press(&self, key: u8) -> Result<Instant> {
        self.fake([xproto::KEY_PRESS_EVENT, xproto::KEY_RELEASE_EVENT], key)
    }

    pub fn press_with_control(&self, letter: char) -> Result<()> {
        self.fake([xproto::KEY_PRESS_EVENT], key::CONTROL)?;
        self.press(key::of(letter))?;
        self.fake([xproto::KEY_RELEASE_EVENT], key::CONTROL).map(drop)
    }

    pub fn click(&self, x: i16, y: i16) -> Result<()> {
        self.connection.xtest_fake_input(xproto::MOTION_NOTIFY_EVENT, 0, CURRENT_TIME, self.root, x, y, 0)?;
        self.fake([xproto::BUTTON_PRESS_EVENT, xproto::BUTTON_RELEASE_EVENT], LEFT_BUTTON).map(drop)
    }

    pub fn send(&self, word: &str) -> Result<()> {
        word.chars().map(key::of).chain([key::ENTER]).try_for_each(|key| self.press(key).map(drop))
    }

    /// The milliseconds that each of `count` letters takes to change `area`. They are then rubbed out.
    pub fn keys_to_pixels(&self, area: Rectangle, count: usize) -> Result<Vec<f64>> {
        let mut random = fastrand::Rng::with_seed(1);
        let times = "asdf".chars().cycle().take(count).map(|letter| {
            let before = self.pixels(area)?;
            // Uneven, so that no key keeps step with a program's frames.
            sleep(Duration::from_micros(random.u64(60_000..100_000)));
            self.repaints.try_iter().for_each(drop);
            let pressed = self.press(key::of(letter))?;
            let painted = self.repaint_of(Some(area), || self.pixels(area).is_ok_and(|now| now != before))?;
            Ok(milliseconds(painted - pressed))
        });
        let times = times.collect();
        (0..count).try_for_each(|_| self.press(key::BACKSPACE).map(drop)).and(times)
    }

    /// The milliseconds until all of one step upwards is on the screen.
    pub fn wheel_step(&self) -> Result<f64> {
        let turned = self.fake([xproto::BUTTON_PRESS_EVENT, xproto::BUTTON_RELEASE_EVENT], WHEEL_UP)?;
        let times = self.until_still(Duration::from_millis(100));
        Ok(milliseconds(*times.last().context("the wheel moved nothing")? - turned))
    }

    /// The milliseconds from a second `toggle` until the window has the focus and all its pixels back.
    pub fn hide_and_show(&self, mut toggle: impl FnMut() -> Result<()>) -> Result<f64> {
        let focus = || anyhow::Ok(self.connection.get_input_focus()?.reply()?.focus);
        let window = focus()?;
        let area = self.area().context("there is no window")?;
        let shown = self.pixels(area)?;
        toggle()?;
        self.until_still(Duration::from_millis(300));
        ensure!(self.window().is_none(), "the window did not hide");
        let pressed = Instant::now();
        toggle()?;
        while focus()? != window || self.pixels(area)? != shown {
            ensure!(pressed.elapsed() < SCREEN_TIMEOUT, "the window did not come back");
            sleep(Duration::from_millis(1));
        }
        let time = milliseconds(pressed.elapsed());
        self.until_still(Duration::from_millis(300));
        Ok(time)
    }
}

fn quiet<'a>(command: &'a mut Command, display: &str) -> &'a mut Command {
    command.env("DISPLAY", display).stdout(Stdio::null()).stderr(Stdio::null())
}
