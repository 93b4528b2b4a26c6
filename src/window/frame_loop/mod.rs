//! Feeds the interface, carries out its effects, and draws when, and only when, something changed.

mod effects;
mod scheduler;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use scheduler::FrameScheduler;
use winit::application::ApplicationHandler;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoop, EventLoopProxy};
use winit::window::{Theme, WindowId};

use super::desktop::instances::Registration;
use super::desktop::visibility::{DEFAULT_SIZE, Visibility};
use super::graphics::Graphics;
use super::inspector::FrameTimes;
use super::open_project::OpenProject;
use super::os_window::{DEFAULT_FRAME_INTERVAL, OsWindow};
use super::{EventProxy, Launch, Opener, UserEvent};
use crate::gpu::Presented;
use crate::protocol::Notice;
use crate::ui::effect::{FileRequest, Preference, Reply};
use crate::ui::input::Input;
use crate::window::services::{self, Wayland};

const MAX_REBUILDS: u32 = 3;

/// The handler of winit's events, which owns the window, the graphics and the open project.
pub struct FrameLoop {
    pub result: Result<()>,
    pub open_project: OpenProject,
    open: Opener,
    visibility: Visibility,
    /// The window size that the preferences hold.
    saved_size: [u32; 2],
    registration: Option<Registration>,
    /// The token with which the next window that is made may take the focus.
    activation_token: Option<String>,
    #[cfg_attr(target_os = "macos", expect(dead_code, reason = "macOS has no Wayland"))]
    wayland: Option<Wayland>,
    has_screen_reader: bool,
    event_proxy: EventProxy,
    window_size: [u32; 2],
    scale: f64,
    frame_times: FrameTimes,
    /// The window is declared before `graphics`, so that its surface is dropped before the device.
    os_window: Option<OsWindow>,
    graphics: Graphics,
    /// winit's own handle to the loop, which AccessKit needs.
    proxy: EventLoopProxy<UserEvent>,
    scheduler: FrameScheduler,
    /// The window does not show the latest frame yet.
    needs_present: bool,
    /// Whether other windows cover this one.
    is_covered: bool,
    /// How often the surface has been made again since a frame was last shown.
    rebuilds: u32,
}

impl FrameLoop {
    pub fn new(launch: Launch, graphics: Graphics, event_proxy: EventProxy, event_loop: &EventLoop<UserEvent>) -> Self {
        let Launch { project, asks_for_project, registration, activation_token, open } = launch;
        let preferences = services::load_preferences(project.settings.home.as_deref());
        let wayland = wayland_clipboard(event_loop, event_proxy.clone());
        let now = Instant::now();
        let mut open_project = OpenProject::new(project, 0, &preferences, &event_proxy, wayland.clone());
        let size = preferences.size.unwrap_or(DEFAULT_SIZE);
        if asks_for_project {
            open_project.app.choose_project("");
        }
        Self {
            result: Ok(()),
            open_project,
            open,
            visibility: Visibility::new(size),
            saved_size: size,
            registration,
            activation_token,
            wayland,
            has_screen_reader: false,
            event_proxy,
            window_size: size,
            scale: 1.0,
            frame_times: FrameTimes::default(),
            os_window: None,
            graphics,
            proxy: event_loop.create_proxy(),
            scheduler: FrameScheduler::new(now),
            needs_present: false,
            is_covered: false,
            rebuilds: 0,
        }
    }

    fn frame_interval(&self) -> Duration {
        self.os_window.as_ref().map_or(DEFAULT_FRAME_INTERVAL, |os_window| os_window.frame_interval)
    }

    fn is_in_sight(&self) -> bool {
        !self.is_covered && !self.visibility.is_hidden
    }

    /// Opens the window if there is none, and gives it a surface.
    fn attach(&mut self, event_loop: &ActiveEventLoop) -> Result<()> {
        let os_window = match &mut self.os_window {
            Some(os_window) => os_window,
            none => none.insert(OsWindow::open(
                event_loop,
                self.proxy.clone(),
                self.visibility.placement,
                self.activation_token.take(),
            )?),
        };
        os_window.note_display();
        os_window.presenter = None;
        os_window.presenter = Some(self.graphics.attach(&os_window.window, event_loop)?);
        if let Some(problem) = self.graphics.renderer.as_mut().and_then(|renderer| renderer.typeface.problem.take()) {
            self.open_project.app.notify(Notice::error(problem));
        }
        if cfg!(target_os = "macos") {
            self.open_project.app.set_desktop_is_light(os_window.window.theme() == Some(Theme::Light));
        }
        self.needs_present = true;
        self.resize();
        Ok(())
    }

    fn resize(&mut self) {
        if let (Some(os_window), Some(renderer)) = (&self.os_window, &mut self.graphics.renderer) {
            self.window_size = os_window.window.inner_size().into();
            self.scale = os_window.window.scale_factor();
            renderer.resize(self.window_size, self.scale * self.open_project.app.magnification());
        }
        self.scheduler.schedule(Instant::now());
    }

    /// Passes on a drop that winit has not seen. Files take the way of those that it does report.
    #[cfg(target_os = "linux")]
    fn take_drop(&mut self, content: Reply, event_loop: &ActiveEventLoop) {
        let Some(id) = self.os_window.as_ref().map(|os_window| os_window.window.id()) else { return };
        match content {
            Reply::PastedFiles(paths) => {
                for path in paths {
                    self.window_event(event_loop, id, WindowEvent::DroppedFile(path));
                }
            }
            reply => self.open_project.app.service_reply(crate::ui::effect::RequestId::UNASKED, reply, Instant::now()),
        }
    }

    fn exit_on_error(&mut self, result: Result<()>, event_loop: &ActiveEventLoop) {
        if result.is_err() {
            self.result = result;
            event_loop.exit();
        }
    }

    /// Makes the next frame if one is due, and returns whether it has to be shown.
    fn advance(&mut self, event_loop: &ActiveEventLoop) -> bool {
        let now = Instant::now();
        if !self.scheduler.take_due(now) {
            return false;
        }
        for message in self.open_project.link.drain() {
            self.scheduler.note_agent_message(now);
            self.open_project.app.receive(message, now);
        }
        if self.open_project.link.has_ended() {
            self.open_project.app.agent_lost();
        }
        let mut changed = false;
        if self.is_in_sight()
            && let Some(os_window) = &mut self.os_window
            && let Some(renderer) = &mut self.graphics.renderer
        {
            renderer.resize(self.window_size, self.scale * self.open_project.app.magnification());
            let frame = self.open_project.app.frame(renderer.geometry().viewport(), now);
            os_window.describe(&frame, renderer.geometry());
            let background = frame.background();
            for time in [frame.wake, os_window.accessibility.due()].into_iter().flatten() {
                self.scheduler.schedule(time);
            }
            changed = renderer.update(frame.panes, background) || self.needs_present;
            self.frame_times.composing = now.elapsed();
        }
        self.carry_out_effects(event_loop);
        changed
    }

    fn present(&mut self, whole: bool, event_loop: &ActiveEventLoop) -> Result<()> {
        let (Some(OsWindow { presenter: Some(presenter), window, .. }), Some(renderer)) =
            (&mut self.os_window, &mut self.graphics.renderer)
        else {
            return Ok(());
        };
        let began = Instant::now();
        // wgpu treats some failures of a lost device as fatal, whatever handler is set.
        let present = AssertUnwindSafe(|| presenter.present(renderer, whole, &|| window.pre_present_notify()));
        match catch_unwind(present).unwrap_or(Presented::Lost) {
            Presented::Shown => {
                self.needs_present = false;
                self.rebuilds = 0;
                self.scheduler.note_presented(Instant::now());
                self.frame_times.note_shown(began.elapsed());
            }
            Presented::NotNow => {
                self.needs_present = true;
                self.scheduler.schedule(Instant::now() + DEFAULT_FRAME_INTERVAL);
            }
            Presented::Lost if self.rebuilds == MAX_REBUILDS => {
                return Err(anyhow!(
                    "the graphics device keeps failing: {}",
                    renderer.gpu.failure().unwrap_or("the surface is lost")
                ));
            }
            Presented::Lost => {
                self.rebuilds += 1;
                self.attach(event_loop)?;
            }
        }
        Ok(())
    }
}

impl ApplicationHandler<UserEvent> for FrameLoop {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        self.carry_out_effects(event_loop);
        self.register_hotkey(event_loop);
        let result = self.attach(event_loop);
        self.exit_on_error(result, event_loop);
    }

    fn suspended(&mut self, _: &ActiveEventLoop) {
        self.os_window = None;
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, id: WindowId, event: WindowEvent) {
        let (Some(os_window), Some(renderer)) =
            (self.os_window.as_mut().filter(|os_window| os_window.window.id() == id), &self.graphics.renderer)
        else {
            return;
        };
        os_window.accessibility.process_event(&os_window.window, &event);
        let now = Instant::now();
        if event == WindowEvent::Focused(true) {
            os_window.window.request_user_attention(None);
            if let Some(registration) = &self.registration {
                registration.touch();
            }
            self.open_project.note_use();
            // The Dock shows a hidden application without asking it.
            if cfg!(target_os = "macos") && std::mem::take(&mut self.visibility.is_hidden) {
                self.needs_present = true;
            }
        }
        match event {
            WindowEvent::RedrawRequested => {
                self.advance(event_loop);
                let result = self.present(true, event_loop);
                return self.exit_on_error(result, event_loop);
            }
            WindowEvent::Moved(_) => {
                os_window.note_display();
                return self.visibility.note_placement(&os_window.window);
            }
            WindowEvent::Resized(_) => {
                os_window.note_display();
                self.visibility.note_placement(&os_window.window);
                self.resize();
            }
            // On X11, a window that is hidden under the pointer is told once more that it has the focus.
            WindowEvent::Focused(true) if self.visibility.is_hidden => return,
            WindowEvent::ScaleFactorChanged { .. } => self.resize(),
            WindowEvent::Occluded(is_covered) => self.is_covered = is_covered,
            WindowEvent::ThemeChanged(theme) => self.open_project.app.set_desktop_is_light(theme == Theme::Light),
            WindowEvent::Destroyed => {
                self.os_window = None;
                event_loop.exit();
            }
            event => match os_window.input(event, renderer.geometry(), self.open_project.app.is_in_terminal()) {
                Some(input) => {
                    if !matches!(input, Input::Motion(_)) && self.open_project.app.is_in_terminal() {
                        self.scheduler.note_terminal_input(now);
                    }
                    self.open_project.app.input(input, now);
                }
                None => return,
            },
        }
        self.scheduler.schedule(now);
    }

    fn user_event(&mut self, event_loop: &ActiveEventLoop, event: UserEvent) {
        let now = Instant::now();
        match event {
            UserEvent::Wake => return self.scheduler.schedule_throttled(self.frame_interval()),
            UserEvent::TerminalOutput => return self.scheduler.schedule_terminal_output(now, self.frame_interval()),
            UserEvent::Reply(number, id, reply) if number == self.open_project.number => {
                let is_highlighting = matches!(reply, Reply::Highlighted(_));
                self.open_project.app.service_reply(id, reply, now);
                if is_highlighting {
                    return self.scheduler.schedule_throttled(self.frame_interval());
                }
            }
            UserEvent::Reply(..) => return,
            #[cfg(target_os = "linux")]
            UserEvent::Dropped(content) => self.take_drop(content, event_loop),
            UserEvent::Accessibility(accesskit_winit::WindowEvent::ActionRequested(request)) => {
                // The action is judged by a fresh frame, and a window that is out of sight makes none.
                self.needs_present |= self.advance(event_loop);
                if let Some((node, action)) = super::accessibility::requested_action(&request)
                    && self.is_in_sight()
                {
                    self.open_project.app.act_on_node(node, action, Instant::now());
                }
            }
            UserEvent::Accessibility(event) => {
                self.has_screen_reader = event != accesskit_winit::WindowEvent::AccessibilityDeactivated;
                self.open_project.app.set_screen_reader(self.has_screen_reader);
            }
            #[cfg(target_os = "macos")]
            UserEvent::RegisterHotkey(request) => request.carry_out(),
            UserEvent::Notice(notice) => self.open_project.app.notify(notice),
            UserEvent::Toggle(token) => {
                let result = self.toggle(token, event_loop);
                tracing::debug!(is_hidden = self.visibility.is_hidden, "toggled");
                self.exit_on_error(result, event_loop);
            }
            UserEvent::Reconfigure(settings) => {
                let result = self.reconfigure(*settings, event_loop);
                self.exit_on_error(result, event_loop);
            }
            UserEvent::Close(result) => {
                self.exit_on_error(result, event_loop);
                event_loop.exit();
            }
        }
        self.scheduler.schedule(now);
    }

    fn about_to_wait(&mut self, event_loop: &ActiveEventLoop) {
        if self.advance(event_loop)
            && let Some(os_window) = &self.os_window
        {
            if os_window.presenter.as_ref().is_some_and(|presenter| presenter.shows_changes_alone()) {
                let result = self.present(false, event_loop);
                self.exit_on_error(result, event_loop);
            } else {
                // This way the compositor paces the frames, and holds them back from a hidden window.
                os_window.window.request_redraw();
            }
        }
        event_loop.set_control_flow(self.scheduler.due().map_or(ControlFlow::Wait, ControlFlow::WaitUntil));
    }

    /// Saves what is left, and drops the surfaces, which have to go while the connection to the display is still open.
    fn exiting(&mut self, event_loop: &ActiveEventLoop) {
        self.open_project.app.leave();
        self.carry_out_effects(event_loop);
        if let Some(os_window) = self.os_window.take() {
            self.visibility.note_placement(&os_window.window);
        }
        if self.visibility.placement.size != self.saved_size {
            self.open_project.file(FileRequest::Prefer(Preference::Size(self.visibility.placement.size)));
        }
        // When macOS itself quits the application, as for Cmd+Q, the process ends as soon as this returns.
        self.open_project.services.finish();
        self.registration = None;
        #[cfg(target_os = "linux")]
        if let Some(wayland) = &self.wayland {
            wayland.close();
        }
        self.graphics.finish_starting();
        self.graphics.renderer = None;
    }
}

#[cfg(target_os = "linux")]
fn wayland_clipboard(event_loop: &EventLoop<UserEvent>, event_proxy: EventProxy) -> Option<Wayland> {
    use winit::raw_window_handle::{HasDisplayHandle, RawDisplayHandle};
    let RawDisplayHandle::Wayland(handle) = event_loop.display_handle().ok()?.as_raw() else { return None };
    let on_drop = move |content| event_proxy.send(UserEvent::Dropped(content));
    // SAFETY: `exiting` closes it, while the event loop still has the display open.
    Some(unsafe { Wayland::new(handle.display.as_ptr(), on_drop) })
}

#[cfg(not(target_os = "linux"))]
fn wayland_clipboard(_: &EventLoop<UserEvent>, _: EventProxy) -> Option<Wayland> {
    None
}
