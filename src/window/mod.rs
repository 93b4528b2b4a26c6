//! The desktop window: winit, input methods, accessibility and the hotkey around the frame loop.

mod accessibility;
pub mod desktop;
mod frame_loop;
mod graphics;
mod inspector;
mod keyboard;
mod off_screen;
mod open_project;
mod os_window;
pub mod screenshot;
pub mod services;
mod title_bar;

use std::panic::{AssertUnwindSafe, PanicHookInfo, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow};
use desktop::instances::Registration;
pub use desktop::visibility::DEFAULT_SIZE;
use desktop::visibility::WindowSystem;
use frame_loop::FrameLoop;
use graphics::Graphics;
use winit::event_loop::{EventLoop, EventLoopProxy};

use crate::config::Settings;
use crate::protocol::{ClientHandle, Notice, SessionId, Status};
use crate::ui::effect::{Reply, RequestId};
use crate::util::crash_text;

const DISPLAY_LOST: &str = "the connection to the display was lost";
const WITHOUT_WINDOW: &str = "use --prompt TEXT or --repl, which need no window.";

/// A workspace with its agent.
pub struct Project {
    pub settings: Settings,
    pub status: Status,
    pub link: ClientHandle,
    /// The session to replay, if that is all the window is for. The link then leads to no agent.
    pub replay: Option<SessionId>,
}

/// A function that starts an agent in another workspace.
pub type Opener = Box<dyn FnMut(&Path) -> Result<Project>>;

/// All that the window is started with.
pub struct Launch {
    pub project: Project,
    /// Whether to open the project picker, because nothing has said which workspace is meant.
    pub asks_for_project: bool,
    pub registration: Option<Registration>,
    /// The launcher's token, with which the compositor lets the window take the focus.
    pub activation_token: Option<String>,
    pub open: Opener,
}

/// A message from another thread to the frame loop.
#[derive(Debug)]
enum UserEvent {
    /// The agent has events, or a font has arrived.
    Wake,
    /// A terminal has more to show.
    TerminalOutput,
    /// A reply from the services of the project with this number.
    Reply(u32, RequestId, Reply),
    /// What was dropped on the window under Wayland, as the reply that a paste of it would get.
    #[cfg(target_os = "linux")]
    Dropped(Reply),
    Accessibility(accesskit_winit::WindowEvent),
    /// A request to hide or show the window, with any activation token.
    Toggle(Option<String>),
    #[cfg(target_os = "macos")]
    RegisterHotkey(desktop::macos::HotkeyRequest),
    Notice(Notice),
    Reconfigure(Box<Settings>),
    Close(Result<()>),
}

impl From<accesskit_winit::Event> for UserEvent {
    fn from(event: accesskit_winit::Event) -> Self {
        Self::Accessibility(event.window_event)
    }
}

/// A way to the frame loop that can be handed out before the loop exists.
#[derive(Clone, Default)]
pub struct EventProxy(Arc<OnceLock<EventLoopProxy<UserEvent>>>);

impl EventProxy {
    pub fn close(&self, result: Result<()>) {
        self.send(UserEvent::Close(result));
    }

    /// Hands the window settings that have only now become known.
    pub fn reconfigure(&self, settings: Settings) {
        self.send(UserEvent::Reconfigure(Box::new(settings)));
    }

    pub fn notify(&self, notice: Notice) {
        self.send(UserEvent::Notice(notice));
    }

    /// Sends an event. It is dropped if the loop is not running: once that has ended, nobody needs to know.
    fn send(&self, event: UserEvent) {
        if let Some(proxy) = self.0.get() {
            let _ = proxy.send_event(event);
        }
    }
}

/// The graphics while they load on a thread. The driver takes longest to load, and so starts before all else.
pub struct GpuPreload {
    event_proxy: EventProxy,
    graphics: Graphics,
}

impl GpuPreload {
    pub fn new(settings: &Settings) -> Self {
        let event_proxy = EventProxy::default();
        Self { graphics: Graphics::start(event_proxy.clone(), &settings.window), event_proxy }
    }
}

fn connect() -> Result<EventLoop<UserEvent>> {
    EventLoop::with_user_event().build().map_err(|error| {
        // winit puts a path in its own source before the cause.
        let text = error.to_string();
        let cause = text
            .strip_prefix("os error at ")
            .and_then(|rest| rest.split_once(": "))
            .map_or(text.as_str(), |(_, cause)| cause);
        anyhow!(
            "there is no display to open a window on ({}). Run it in a desktop session, or {WITHOUT_WINDOW}",
            cause.trim_end_matches('.')
        )
    })
}

/// Connects to the display, and returns its kind. A process can connect only once.
pub fn check_display() -> Result<&'static str> {
    Ok(match WindowSystem::of(&connect()?) {
        WindowSystem::Wayland => "Wayland",
        WindowSystem::X11 => "X11",
        WindowSystem::Other => "native",
    })
}

/// Returns whether a panic is winit's, which unwraps the replies of an X server even when that has gone.
fn is_lost_display(panic: &PanicHookInfo) -> bool {
    let is_in_winit = panic.location().is_some_and(|location| location.file().contains("winit-"));
    is_in_winit && crash_text(panic.payload()).contains("Connection")
}

/// Runs until the window closes. `started` gets a handle with which to reach it from outside.
pub fn run(
    GpuPreload { event_proxy, graphics }: GpuPreload,
    launch: Launch,
    started: impl FnOnce(EventProxy),
) -> Result<()> {
    let event_loop = connect()?;
    event_proxy.0.get_or_init(|| event_loop.create_proxy());
    if let Some(registration) = &launch.registration {
        let event_proxy = event_proxy.clone();
        registration
            .listen(move |token| event_proxy.send(UserEvent::Toggle(token)))
            .context("cannot listen for --toggle")?;
    }
    started(event_proxy.clone());

    let print_panic = std::panic::take_hook();
    static HAS_LOST_DISPLAY: AtomicBool = AtomicBool::new(false);
    std::panic::set_hook(Box::new(move |panic| {
        if is_lost_display(panic) {
            HAS_LOST_DISPLAY.store(true, Ordering::Relaxed);
        } else {
            print_panic(panic);
        }
    }));
    let mut frame_loop = FrameLoop::new(launch, graphics, event_proxy, &event_loop);
    let result = match catch_unwind(AssertUnwindSafe(|| event_loop.run_app(&mut frame_loop))) {
        Ok(ending) => ending.context(DISPLAY_LOST),
        Err(panic) => {
            frame_loop.save_after_panic();
            Err(if HAS_LOST_DISPLAY.load(Ordering::Relaxed) {
                anyhow!(DISPLAY_LOST)
            } else {
                anyhow!(crash_text(&*panic))
            })
        }
    };
    let result = result.and(frame_loop.result);
    frame_loop.open_project.services.finish();
    match frame_loop.open_project.app.draft() {
        "" => result,
        draft => result.map_err(|error| anyhow!("{error:#}\nYour unsent draft:\n{draft}")),
    }
}
