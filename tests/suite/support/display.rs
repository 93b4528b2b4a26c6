//! A private X server with the real binary's window on it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use x11rb::properties::WmHints;
use x11rb::protocol::xproto::{AtomEnum, ConnectionExt, ImageFormat};
use x11rb::rust_connection::RustConnection;
use zcoder_gui::gpu::{Geometry, Typeface};
use zcoder_gui::text::style::Role;
use zcoder_gui::ui::canvas::grid::Image;
use zcoder_gui::ui::canvas::theme::Theme;

use super::process::Running;
use super::project::{Project, finish};
use super::wait_for;

pub fn geometry(size: [u32; 2]) -> Geometry {
    Geometry::new(size, Typeface::default().cell(1.0))
}

pub struct Display {
    pub name: String,
    connection: RustConnection,
    manager: Option<Running>,
    pub server: Running,
}

impl Display {
    pub fn new() -> Self {
        let arguments =
            ["-displayfd", "1", "-screen", "0", "1600x1000x24", "-nolisten", "tcp", "-noreset", "-nocursor"];
        let mut server =
            Running::start(Command::new("Xvfb").args(arguments).stdout(Stdio::piped()).stderr(Stdio::null()));
        let number =
            BufReader::new(server.0.stdout.take().unwrap()).lines().next().expect("Xvfb's display number").unwrap();
        let name = format!(":{number}");
        Self { connection: x11rb::connect(Some(&name)).unwrap().0, name, manager: None, server }
    }

    /// With Openbox as its window manager.
    pub fn managed(project: &Project) -> Self {
        let mut display = Self::new();
        let mut command = project.program("openbox");
        command.args(["--sm-disable", "--startup", "touch managed"]).env("DISPLAY", &display.name);
        display.manager = Some(Running::start(command.stdout(Stdio::null()).stderr(Stdio::null())));
        // It runs programs in the home folder.
        wait_for("Openbox", || project.has("../managed").then_some(()));
        display
    }

    pub fn open(&self, command: &mut Command) -> Window<'_> {
        let earlier = self.visible();
        let process = Running::start(command.env("DISPLAY", &self.name));
        let id = wait_for("the window", || self.visible().into_iter().find(|id| !earlier.contains(id)));
        let window = Window { display: self, process, id };
        wait_for("the first frame", || {
            let pixels = window.screenshot().pixels;
            pixels.iter().any(|pixel| *pixel != pixels[0]).then_some(())
        });
        if self.manager.is_none() {
            self.xdotool(&["windowfocus", &id.to_string()]);
        }
        window.until_focused();
        window
    }

    pub fn visible(&self) -> Vec<u32> {
        self.xdotool(&["search", "--onlyvisible", "--class", "zcoder-gui"]).lines().flat_map(str::parse).collect()
    }

    pub fn xdotool(&self, arguments: &[&str]) -> String {
        finish(Command::new("xdotool").env("DISPLAY", &self.name).args(arguments)).stdout
    }

    /// `selection` is `clipboard` or `primary`.
    pub fn selection(&self, selection: &str) -> String {
        finish(Command::new("xclip").env("DISPLAY", &self.name).args(["-out", "-selection", selection])).stdout
    }

    /// The text is on offer for as long as the result lives.
    pub fn offer(&self, selection: &str, text: &str) -> Running {
        let mut command = Command::new("xclip");
        command.env("DISPLAY", &self.name).args(["-in", "-quiet", "-selection", selection]);
        let mut owner = Running::start(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()));
        owner.0.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
        wait_for("xclip", || (self.selection(selection) == text).then_some(()));
        owner
    }
}

pub struct Window<'a> {
    display: &'a Display,
    pub process: Running,
    pub id: u32,
}

impl Window<'_> {
    pub fn screenshot(&self) -> Image {
        let connection = &self.display.connection;
        // A window manager may resize it between the two requests.
        wait_for("a picture of the window", || {
            let size = connection.get_geometry(self.id).unwrap().reply().unwrap();
            let image = connection
                .get_image(ImageFormat::Z_PIXMAP, self.id, 0, 0, size.width, size.height, u32::MAX)
                .unwrap()
                .reply()
                .ok()?;
            let pixels = image.data.as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes) & 0xff_ffff).collect();
            Some(Image { width: size.width.into(), pixels })
        })
    }

    #[track_caller]
    pub fn until_focused(&self) {
        let focus = || self.display.connection.get_input_focus().unwrap().reply().unwrap().focus;
        wait_for("the focus", || (focus() == self.id).then_some(()));
    }

    #[track_caller]
    pub fn until_hidden(&self) {
        wait_for("the window to hide", || (!self.display.visible().contains(&self.id)).then_some(()));
    }

    pub fn title(&self) -> String {
        self.display.xdotool(&["getwindowname", &self.id.to_string()]).trim_end().to_owned()
    }

    #[track_caller]
    pub fn until_titled(&self, title: &str) {
        wait_for(title, || (self.title() == title).then_some(()));
    }

    /// Its left, top, width and height on the screen.
    pub fn place(&self) -> [i32; 4] {
        let connection = &self.display.connection;
        let size = connection.get_geometry(self.id).unwrap().reply().unwrap();
        let corner = connection.translate_coordinates(self.id, size.root, 0, 0).unwrap().reply().unwrap();
        [corner.dst_x.into(), corner.dst_y.into(), size.width.into(), size.height.into()]
    }

    pub fn asks_for_attention(&self) -> bool {
        WmHints::get(&self.display.connection, self.id).unwrap().reply().unwrap().is_some_and(|hints| hints.urgent)
    }

    /// Returns the hint from which a window manager chooses a light or a dark title bar.
    pub fn theme_variant(&self) -> String {
        let connection = &self.display.connection;
        let atom = connection.intern_atom(false, b"_GTK_THEME_VARIANT").unwrap().reply().unwrap().atom;
        let property = connection.get_property(false, self.id, atom, AtomEnum::ANY, 0, 16).unwrap().reply().unwrap();
        String::from_utf8(property.value).unwrap()
    }

    pub fn send(&self, text: &str) {
        self.types(text);
        self.press("Return");
    }

    pub fn until_shows(&self, role: Role) -> Image {
        let [red, green, blue] = Theme::default().colour(role).0;
        let colour = u32::from_be_bytes([0, red, green, blue]);
        wait_for(&format!("the colour of {role:?}"), || {
            Some(self.screenshot()).filter(|image| image.pixels.contains(&colour))
        })
    }

    /// Presses Alt+Y, each time after a pause longer than the dialog's guard, until `done`.
    pub fn approve(&self, done: impl Fn() -> bool) {
        wait_for("the approval to take", || {
            std::thread::sleep(Duration::from_millis(800));
            done().then_some(()).or_else(|| {
                self.press("alt+y");
                None
            })
        });
    }

    pub fn types(&self, text: &str) {
        self.display.xdotool(&["type", "--", text]);
    }

    pub fn press(&self, key: &str) {
        self.display.xdotool(&["key", key]);
    }
}
