//! The clipboard service with real owners on X11 and Wayland, and drops on Wayland.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use rustix::process::Signal;
use zcoder_gui::ui::effect::{ClipboardKind, Reply, Request, RequestId};
use zcoder_gui::window::services::{Services, Wayland};

use crate::support::display::Display;
use crate::support::process::Running;
use crate::support::project::{Project, finish};
use crate::support::sway::Sway;
use crate::support::wayland_client::WaylandClient;
use crate::support::{assert_has, wait_for};

const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
const NOTHING: &str = "There is nothing to paste";
/// The variable that marks a test's run in a process of its own, with a private X server.
const ON_OWN_DISPLAY: &str = "ZCODER_TEST_ON_OWN_DISPLAY";

/// A window's services, with their replies.
struct Clipboard {
    services: Services,
    replies: Receiver<Reply>,
}

impl Clipboard {
    fn new(project: &Project, wayland: Option<Wayland>) -> Self {
        let (sender, replies) = mpsc::channel();
        let settings = project.settings("127.0.0.1:1", &[]);
        Self { services: Services::new(&settings, wayland, move |_, reply| _ = sender.send(reply)), replies }
    }

    fn ask(&mut self, request: Request) -> Reply {
        self.services.request(RequestId(1), request);
        self.replies.recv_timeout(REPLY_TIMEOUT).unwrap()
    }

    /// Pastes until the reply is the expected one, since an owner that was just started may not have the clipboard yet.
    #[track_caller]
    fn until_pasted(&mut self, kind: ClipboardKind, expected: Reply) {
        wait_for("the paste", || (self.ask(Request::Paste(kind)) == expected).then_some(()));
    }
}

/// Returns bytes in which a lost or repeated chunk would show. They need not be a picture, as nothing decodes them.
fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

fn start_owner(command: &mut Command, content: &[u8]) -> Running {
    let mut owner = Running::start(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()));
    owner.0.stdin.take().unwrap().write_all(content).unwrap();
    owner
}

/// Checks what holds on both systems. `offer` starts an owner, and `read` pastes text in another program.
fn check_clipboard(
    clipboard: &mut Clipboard,
    offer: impl Fn(ClipboardKind, &str, &[u8]) -> Running,
    read: impl Fn(ClipboardKind) -> String,
    press_key: impl Fn(),
) {
    use ClipboardKind::{Clipboard, Primary};
    let failure = |reason: &str| Reply::Failed(reason.to_owned());
    assert_eq!(clipboard.ask(Request::Paste(Clipboard)), failure(NOTHING));

    let large = noise(6 << 20);
    let too_large = failure("That is too large to paste or drop: the limit is 64 MiB");
    let files = Reply::PastedFiles(vec!["/a b".into(), "/é".into()]);
    let cases: [(_, _, &[u8], _); _] = [
        (Clipboard, "image/jpeg", b"\xff\xd8\0", Reply::PastedPicture(b"\xff\xd8\0".into())),
        (Clipboard, "image/png", &large, Reply::PastedPicture(large.clone())),
        (Clipboard, "text/uri-list", b"# two\r\nfile:///a%20b\r\nfile:///%C3%A9\r\n", files),
        (Clipboard, "image/png", &vec![0; 65 << 20], too_large),
        (Clipboard, "UTF8_STRING", "é\n".as_bytes(), Reply::Pasted("é\n".into())),
        (Primary, "UTF8_STRING", b"selected", Reply::Pasted("selected".into())),
        (Primary, "image/png", b"PNG", failure(NOTHING)),
        (Clipboard, "application/pdf", b"PDF", failure(NOTHING)),
    ];
    // The owners stay, so that an empty clipboard is never taken for the answer.
    let mut owners = Vec::new();
    for (kind, mime_type, content, expected) in cases {
        owners.push(offer(kind, mime_type, content));
        clipboard.until_pasted(kind, expected.clone());
        assert!(clipboard.ask(Request::Paste(kind)) == expected, "a second paste of {mime_type} differs");
    }

    // A compositor takes a copy only after input that is newer than the clipboard's content.
    press_key();
    // The first text is more than a pipe holds.
    for (kind, text) in [(Clipboard, "copied é\n".repeat(20_000)), (Primary, "marked".to_owned())] {
        assert_eq!(clipboard.ask(Request::Copy(kind, text.clone())), Reply::Done);
        wait_for("the copy", || (read(kind) == text).then_some(()));
        clipboard.until_pasted(kind, Reply::Pasted(text));
    }
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn x11_gives_text_pictures_and_files_and_gives_up_on_a_frozen_owner() {
    let project = Project::new(&[]);
    // The service finds its display in the environment, which tests that share a process cannot change.
    if std::env::var_os(ON_OWN_DISPLAY).is_none() {
        let display = Display::new();
        let mut again = project.program(std::env::current_exe().unwrap().to_str().unwrap());
        again.args(["--ignored", "--exact", std::thread::current().name().unwrap()]);
        let run = finish(again.env("DISPLAY", &display.name).env(ON_OWN_DISPLAY, "1"));
        return assert_has(&run.stdout, "ok. 1 passed");
    }
    let xclip = |kind| {
        let mut command = Command::new("xclip");
        command.args(["-selection", if kind == ClipboardKind::Primary { "primary" } else { "clipboard" }]);
        command
    };
    let offer = |kind, mime_type: &str, content: &[u8]| {
        start_owner(xclip(kind).args(["-quiet", "-target", mime_type]), content)
    };
    let mut clipboard = Clipboard::new(&project, None);
    check_clipboard(&mut clipboard, offer, |kind| finish(xclip(kind).arg("-out")).stdout, || {});

    let owner = offer(ClipboardKind::Clipboard, "image/gif", b"GIF");
    clipboard.until_pasted(ClipboardKind::Clipboard, Reply::PastedPicture("GIF".into()));
    owner.signal(Signal::STOP);
    let reply = clipboard.ask(Request::Paste(ClipboardKind::Clipboard));
    owner.signal(Signal::CONT);
    assert_eq!(reply, Reply::Failed("The other program took too long to hand over its content".into()));
}

/// Opens the clipboard on a window's connection. Returns it with what is dropped on that window.
///
/// # Safety
/// The clipboard is closed or dropped before the window.
unsafe fn open_wayland(window: &WaylandClient) -> (Wayland, Receiver<Reply>) {
    let (sender, drops) = mpsc::channel();
    let display = window.connection.backend().display_ptr();
    // SAFETY: the caller's promise.
    (unsafe { Wayland::new(display.cast(), move |content| _ = sender.send(content)) }, drops)
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn wayland_gives_text_pictures_and_files_and_fails_once_closed() {
    let project = Project::new(&[]);
    let sway = Sway::new();
    let window = WaylandClient::open(&sway, "target");
    // SAFETY: it is closed below.
    let (wayland, _) = unsafe { open_wayland(&window) };
    let tool = |program, kind| {
        let mut command = sway.client(program);
        command.args((kind == ClipboardKind::Primary).then_some("--primary"));
        command
    };
    let mut clipboard = Clipboard::new(&project, Some(wayland.clone()));
    check_clipboard(
        &mut clipboard,
        |kind, mime_type, content| {
            start_owner(tool("wl-copy", kind).args(["--foreground", "--type", mime_type]), content)
        },
        |kind| finish(tool("wl-paste", kind).args(["--no-newline", "--type", "text"])).stdout,
        || sway.keys(&[]),
    );
    wayland.close();
    assert!(matches!(clipboard.ask(Request::Paste(ClipboardKind::Clipboard)), Reply::Failed(_)));
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn a_drag_from_a_browser_on_wayland_gives_its_picture_and_a_link_is_refused() {
    let sway = Sway::new();
    let window = WaylandClient::open(&sway, "target");
    // SAFETY: it is declared after the window, and so dropped before it.
    let (_wayland, drops) = unsafe { open_wayland(&window) };
    let link = ("text/uri-list", b"https://example.org/a.png\r\n".to_vec());
    let picture = noise(3 << 20);

    WaylandClient::open(&sway, "browser").drag_to_the_left(vec![link.clone(), ("image/webp", picture.clone())]);
    assert!(drops.recv_timeout(REPLY_TIMEOUT).unwrap() == Reply::PastedPicture(picture));
    wait_for("the browser to close", || (sway.windows().len() == 1).then_some(()));
    WaylandClient::open(&sway, "browser").drag_to_the_left(vec![link]);
    let refusal = Reply::Failed("Only local files and pictures can be dropped".into());
    assert_eq!(drops.recv_timeout(REPLY_TIMEOUT).unwrap(), refusal);
}
