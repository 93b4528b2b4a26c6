//! The desktop window: winit, input methods and accessibility around the frame loop.

mod accessibility;
mod frame_loop;
mod graphics;
mod inspector;
mod keyboard;
mod shell;

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow};
use frame_loop::FrameLoop;
use graphics::Graphics;
use winit::event_loop::{EventLoop, EventLoopProxy};
use winit::raw_window_handle::{HasDisplayHandle, RawDisplayHandle};

use crate::config::Settings;
use crate::protocol::{ClientEnd, Status};
use crate::services::Services;
use crate::ui::App;
use crate::ui::effect::{Reply, RequestId};

const WITHOUT_WINDOW: &str = "use --prompt TEXT or --repl, which need no window.";

/// How other threads reach the frame loop.
#[derive(Debug)]
enum Signal {
    /// The agent has events, or a font has arrived.
    Wake,
    Reply(RequestId, Reply),
    Accessibility(accesskit_winit::WindowEvent),
    Close,
}

impl From<accesskit_winit::Event> for Signal {
    fn from(event: accesskit_winit::Event) -> Self {
        Self::Accessibility(event.window_event)
    }
}

/// A way to the frame loop that can be handed out before the loop exists.
#[derive(Clone, Default)]
pub struct Remote(Arc<OnceLock<EventLoopProxy<Signal>>>);

impl Remote {
    pub fn close(&self) {
        self.send(Signal::Close);
    }

    /// Once the loop has ended, nobody needs to know.
    fn send(&self, signal: Signal) {
        let _ = self.0.get().map(|proxy| proxy.send_event(signal));
    }
}

fn connect() -> Result<EventLoop<Signal>> {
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

/// The kind of display. A process can connect only once.
pub fn check_display() -> Result<&'static str> {
    Ok(match connect()?.display_handle()?.as_raw() {
        RawDisplayHandle::Wayland(_) => "Wayland",
        RawDisplayHandle::Xlib(_) | RawDisplayHandle::Xcb(_) => "X11",
        _ => "native",
    })
}

/// Runs until the window closes. `started` gets a handle with which to close it from outside.
pub fn run(settings: &Settings, status: Status, link: ClientEnd, started: impl FnOnce(Remote)) -> Result<()> {
    let remote = Remote::default();
    let (waking, replying) = (remote.clone(), remote.clone());
    let wake = move || waking.send(Signal::Wake);
    let mut graphics = Graphics::start(Arc::new(wake.clone()), settings.always_swapchain);
    let event_loop = connect().inspect_err(|_| graphics.finish_starting())?;
    remote.0.get_or_init(|| event_loop.create_proxy());
    link.wake_with(wake);
    started(remote);

    let services = Services::new(settings, move |id, reply| replying.send(Signal::Reply(id, reply)));
    let mut frame_loop =
        FrameLoop::new(App::new(status, settings), link, services, graphics, event_loop.create_proxy());
    let result =
        event_loop.run_app(&mut frame_loop).context("the connection to the display was lost").and(frame_loop.result);
    frame_loop.services.finish();
    match frame_loop.app.draft() {
        "" => result,
        draft => result.map_err(|error| anyhow!("{error:#}\nYour unsent draft:\n{draft}")),
    }
}
