//! Measures zcoder-gui beside Alacritty from outside, on a private X server: `cargo bench`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use x11rb::connection::Connection;
use x11rb::protocol::damage::{ConnectionExt as _, ReportLevel};
use x11rb::protocol::xproto::{self, ConfigureWindowAux, ConnectionExt as _, ImageFormat, InputFocus, MapState};
use x11rb::protocol::xtest::ConnectionExt as _;
use x11rb::rust_connection::RustConnection;
use x11rb::{CURRENT_TIME, NONE};

const RUNS: usize = 5;
const KEYS: u8 = 40;
const IDLE: Duration = Duration::from_secs(3);
/// The key code of `a`, with `s`, `d` and `f` after it.
const FIRST_KEY: u8 = 38;
const F9: u8 = 75;
const TOGGLES: usize = 21;

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process(rustix::process::Pid::from_child(&self.0), rustix::process::Signal::TERM);
        let _ = self.0.wait();
    }
}

fn start(command: &mut Command) -> Result<Running> {
    let name = command.get_program().to_owned();
    command
        .stderr(Stdio::null())
        .spawn()
        .map(Running)
        .with_context(|| format!("cannot start {name:?}; Debian has xvfb, openbox and alacritty"))
}

struct Screen {
    connection: RustConnection,
    root: u32,
}

impl Screen {
    fn pixels(&self, window: u32) -> Option<Vec<u8>> {
        let size = self.connection.get_geometry(window).ok()?.reply().ok()?;
        Some(
            self.connection
                .get_image(ImageFormat::Z_PIXMAP, window, 0, 0, size.width, size.height, u32::MAX)
                .ok()?
                .reply()
                .ok()?
                .data,
        )
    }

    /// Sleeps, so that the program measured has the processors, until anything is drawn.
    fn next_repaint(&self) -> Result<Instant> {
        self.connection.flush()?;
        self.connection.wait_for_event()?;
        let time = Instant::now();
        self.forget_repaints().map(|()| time)
    }

    fn forget_repaints(&self) -> Result<()> {
        while self.connection.poll_for_event()?.is_some() {}
        Ok(())
    }

    /// Antialiased text has many shades; a background and a cursor do not.
    fn window_with_text(&self) -> Option<u32> {
        let is_shown = |window: &u32| {
            self.connection
                .get_window_attributes(*window)
                .ok()
                .and_then(|asked| asked.reply().ok())
                .is_some_and(|facts| facts.map_state == MapState::VIEWABLE)
        };
        let has_text = |window: &u32| {
            let mut shades = [false; 256];
            self.pixels(*window)
                .iter()
                .flat_map(|bytes| bytes.iter().step_by(4))
                .for_each(|blue| shades[usize::from(*blue)] = true);
            shades.iter().filter(|seen| **seen).count() > 24
        };
        self.connection.query_tree(self.root).ok()?.reply().ok()?.children.into_iter().filter(is_shown).find(has_text)
    }

    fn press(&self, key: u8) -> Result<()> {
        for kind in [xproto::KEY_PRESS_EVENT, xproto::KEY_RELEASE_EVENT] {
            self.connection.xtest_fake_input(kind, key, CURRENT_TIME, NONE, 0, 0, 0)?;
        }
        Ok(self.connection.flush()?)
    }

    /// The median milliseconds until a hidden window has the focus and all its pixels back.
    fn key_to_window(&self, mut toggle: impl FnMut() -> Result<()>) -> Result<f64> {
        let focus = || anyhow::Ok(self.connection.get_input_focus()?.reply()?.focus);
        let (window, mut times) = (focus()?, Vec::new());
        // Without the header, whose badge may change.
        let body = || self.pixels(window).map(|bytes| bytes[bytes.len() / 8..].to_vec());
        let shown = body();
        for _ in 0..TOGGLES {
            toggle()?;
            sleep(Duration::from_millis(300));
            ensure!(shown.is_some() && body().is_none(), "the window did not hide");
            let pressed = Instant::now();
            toggle()?;
            while focus()? != window || body() != shown {
                ensure!(pressed.elapsed() < IDLE, "the window did not come back");
                sleep(Duration::from_millis(1));
            }
            times.push(1000.0 * pressed.elapsed().as_secs_f64());
            sleep(Duration::from_millis(300));
        }
        Ok(median(times))
    }

    fn key_to_pixel(&self, window: u32, key: u8) -> Result<Duration> {
        sleep(Duration::from_millis(100));
        let before = self.pixels(window);
        self.forget_repaints()?;
        let pressed = Instant::now();
        self.press(key)?;
        loop {
            let painted = self.next_repaint()?;
            if self.pixels(window) != before {
                return Ok(painted - pressed);
            }
        }
    }

    /// Start and key in milliseconds, and idle CPU in percent.
    fn measure(&self, command: &mut Command) -> Result<[f64; 3]> {
        self.forget_repaints()?;
        let began = Instant::now();
        let program = start(command)?;
        let (shown, window) = loop {
            let painted = self.next_repaint()?;
            if let Some(window) = self.window_with_text() {
                break (painted, window);
            }
        };
        self.connection.configure_window(window, &ConfigureWindowAux::new().x(0).y(0).width(1200).height(800))?;
        self.connection.set_input_focus(InputFocus::PARENT, window, CURRENT_TIME)?.check()?;
        sleep(Duration::from_secs(2));
        let busy = cpu_time(&program)?;
        sleep(IDLE);
        let idle = cpu_time(&program)?.saturating_sub(busy).as_secs_f64() / IDLE.as_secs_f64();
        let keys: Result<Vec<_>> =
            (0..KEYS).map(|count| Ok(self.key_to_pixel(window, FIRST_KEY + count % 4)?.as_secs_f64())).collect();
        Ok([1000.0 * (shown - began).as_secs_f64(), 1000.0 * median(keys?), 100.0 * idle])
    }
}

fn cpu_time(program: &Running) -> Result<Duration> {
    let threads = std::fs::read_dir(format!("/proc/{}/task", program.0.id()))?.flatten();
    let nanoseconds = threads.filter_map(|thread| {
        std::fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok()
    });
    Ok(Duration::from_nanos(nanoseconds.sum()))
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

fn main() -> Result<()> {
    let mut server = start(
        Command::new("Xvfb")
            .args("-displayfd 1 -screen 0 1920x1200x24 -nolisten tcp -noreset -nocursor".split(' '))
            .stdout(Stdio::piped()),
    )?;
    let display = format!(
        ":{}",
        BufReader::new(server.0.stdout.take().context("no pipe")?).lines().next().context("Xvfb did not start")??
    );
    let (connection, number) = x11rb::connect(Some(&display))?;
    let root = connection.setup().roots[number].root;
    ensure!(connection.damage_query_version(1, 1)?.reply()?.major_version >= 1, "Xvfb lacks DAMAGE");
    connection.damage_create(connection.generate_id()?, root, ReportLevel::RAW_RECTANGLES)?;
    let screen = Screen { connection, root };

    // A server that never answers leaves the window warming up, as a large model does.
    let (home, silent) = (tempfile::tempdir()?, std::net::TcpListener::bind("127.0.0.1:0")?);
    let mut programs = [Command::new(env!("CARGO_BIN_EXE_zcoder-gui")), Command::new("alacritty")];
    programs[0].args(["--host", &silent.local_addr()?.to_string()]);
    programs[1].args([
        "-o",
        "window.dimensions.columns=133",
        "-o",
        "window.dimensions.lines=40",
        "-e",
        "sh",
        "-c",
        "echo Type some text; exec cat",
    ]);
    let workspace = tempfile::tempdir()?;
    let isolate = |program: &mut Command| {
        program.env_clear().envs([("HOME", home.path()), ("XDG_RUNTIME_DIR", home.path())]).current_dir(&workspace);
        program.env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("DISPLAY", &display);
    };
    programs.iter_mut().for_each(isolate);
    let mut runs = [Vec::new(), Vec::new()];
    for _ in 0..RUNS {
        for (program, runs) in programs.iter_mut().zip(&mut runs) {
            runs.push(screen.measure(program)?);
        }
    }
    println!("{:18}{:>12}{:>12}{:>8}", "", "zcoder-gui", "Alacritty", "ratio");
    for (index, name) in ["start to text, ms", "key to pixel, ms", "idle CPU, %"].into_iter().enumerate() {
        let [ours, theirs] = runs.each_ref().map(|runs| median(runs.iter().map(|figures| figures[index]).collect()));
        println!(
            "{name:18}{ours:12.1}{theirs:12.1}{:>8}",
            if theirs > 0.05 { format!("{:.2}", ours / theirs) } else { String::new() }
        );
    }

    let mut manager = Command::new("openbox");
    isolate(manager.arg("--sm-disable").stdout(Stdio::null()));
    let _manager = start(&mut manager)?;
    sleep(Duration::from_secs(1));
    let [ours, _] = &mut programs;
    let _window = start(ours.args(["--hotkey", "f9"]))?;
    sleep(Duration::from_secs(2));
    let by_key = screen.key_to_window(|| screen.press(F9))?;
    let by_command = screen.key_to_window(|| Ok(ours.arg("--toggle").status().map(drop)?))?;
    println!("hotkey to focused window, ms: {by_key:.1}\n--toggle to focused window, ms: {by_command:.1}");
    Ok(())
}
