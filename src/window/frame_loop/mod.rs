//! Feeds the interface, carries out its effects, and draws when, and only when, something changed.

mod effects;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use anyhow::{Result, anyhow};
use winit::application::ApplicationHandler;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoop, EventLoopProxy};
use winit::window::{Theme, WindowId};

use super::graphics::Graphics;
use super::inspector::FrameTimes;
use super::instances::Registration;
use super::presence::{Presence, USUAL_SIZE};
use super::shell::{Shell, USUAL_PACE};
use super::workbench::Workbench;
use super::{Launch, Opener, Remote, Signal};
use crate::gpu::Presented;
use crate::protocol::Notice;
use crate::services::{self, Wayland};
use crate::ui::effect::{FileRequest, Preference, Reply};

const MOST_REBUILDS: u32 = 3;

pub struct FrameLoop {
    pub result: Result<()>,
    pub workbench: Workbench,
    open: Opener,
    presence: Presence,
    /// As it is remembered.
    saved_size: [u32; 2],
    registration: Option<Registration>,
    /// For the next window that is made.
    activation_token: Option<String>,
    wayland: Option<Wayland>,
    has_screen_reader: bool,
    remote: Remote,
    window_size: [u32; 2],
    scale: f64,
    frame_times: FrameTimes,
    /// Before `graphics`, so that the surface goes before its device.
    shell: Option<Shell>,
    graphics: Graphics,
    proxy: EventLoopProxy<Signal>,
    /// When the next frame is due; `None` while idle.
    due: Option<Instant>,
    events_taken: Instant,
    /// The last frame could not be shown.
    unshown: bool,
    /// By other windows.
    is_covered: bool,
    /// Since a frame was last shown.
    rebuilds: u32,
}

impl FrameLoop {
    pub fn new(launch: Launch, graphics: Graphics, remote: Remote, event_loop: &EventLoop<Signal>) -> Self {
        let Launch { project, asks_for_project, registration, activation_token, open } = launch;
        let (recalled, wayland, now) =
            (services::recall(project.settings.home.as_deref()), wayland_clipboard(event_loop), Instant::now());
        let (mut workbench, size) =
            (Workbench::new(project, 0, &recalled, &remote, wayland.clone()), recalled.size.unwrap_or(USUAL_SIZE));
        if asks_for_project {
            workbench.app.choose_project("");
        }
        Self {
            result: Ok(()),
            workbench,
            open,
            presence: Presence::new(size),
            saved_size: size,
            registration,
            activation_token,
            wayland,
            has_screen_reader: false,
            remote,
            window_size: size,
            scale: 1.0,
            frame_times: FrameTimes::default(),
            shell: None,
            graphics,
            proxy: event_loop.create_proxy(),
            due: Some(now),
            events_taken: now,
            unshown: false,
            is_covered: false,
            rebuilds: 0,
        }
    }

    fn schedule(&mut self, time: Instant) {
        self.due = Some(self.due.map_or(time, |due| due.min(time)));
    }

    /// What other threads bring makes at most one frame for each of the display's. The user's input never waits for that.
    fn schedule_in_pace(&mut self) {
        self.schedule(self.events_taken + self.shell.as_ref().map_or(USUAL_PACE, |shell| shell.pace));
    }

    /// Opens the window if there is none, and gives it a surface.
    fn attach(&mut self, event_loop: &ActiveEventLoop) -> Result<()> {
        let shell = match &mut self.shell {
            Some(shell) => shell,
            none => none.insert(Shell::open(
                event_loop,
                self.proxy.clone(),
                self.presence.placement,
                self.activation_token.take(),
            )?),
        };
        shell.note_display();
        shell.screen = None;
        shell.screen = Some(self.graphics.attach(&shell.window, event_loop)?);
        if let Some(problem) = self.graphics.renderer.as_mut().and_then(|renderer| renderer.typeface.problem.take()) {
            self.workbench.app.notify(Notice::error(problem));
        }
        if cfg!(target_os = "macos") {
            self.workbench.app.set_desktop_is_light(shell.window.theme() == Some(Theme::Light));
        }
        self.unshown = true;
        self.resize();
        Ok(())
    }

    fn resize(&mut self) {
        if let (Some(shell), Some(renderer)) = (&self.shell, &mut self.graphics.renderer) {
            (self.window_size, self.scale) = (shell.window.inner_size().into(), shell.window.scale_factor());
            renderer.resize(self.window_size, self.scale * self.workbench.app.magnification());
        }
        self.schedule(Instant::now());
    }

    fn exit_on_error(&mut self, result: Result<()>, event_loop: &ActiveEventLoop) {
        if result.is_err() {
            self.result = result;
            event_loop.exit();
        }
    }

    /// Makes the next frame if one is due, and says whether it has to be shown.
    fn advance(&mut self, event_loop: &ActiveEventLoop) -> bool {
        let now = Instant::now();
        if self.due.take_if(|due| *due <= now).is_none() {
            return false;
        }
        for event in self.workbench.link.drain() {
            self.events_taken = now;
            self.workbench.app.event(event, now);
        }
        if self.workbench.link.has_ended() {
            self.workbench.app.agent_lost();
        }
        let mut changed = false;
        if let (Some(shell), Some(renderer), false) =
            (&mut self.shell, &mut self.graphics.renderer, self.is_covered || self.presence.is_away)
        {
            renderer.resize(self.window_size, self.scale * self.workbench.app.magnification());
            let frame = self.workbench.app.frame(renderer.geometry().viewport(), now);
            shell.describe(&frame, renderer.geometry());
            let background = frame.background();
            self.due = frame.wake;
            changed = renderer.update(frame.panes, background) || self.unshown;
            self.frame_times.composing = now.elapsed();
        }
        self.carry_out_effects(event_loop);
        changed
    }

    fn present(&mut self, whole: bool, event_loop: &ActiveEventLoop) -> Result<()> {
        let (Some(Shell { screen: Some(screen), window, .. }), Some(renderer)) =
            (&mut self.shell, &mut self.graphics.renderer)
        else {
            return Ok(());
        };
        let began = Instant::now();
        // wgpu treats some failures of a lost device as fatal, whatever handler is set.
        let present = AssertUnwindSafe(|| screen.present(renderer, whole, &|| window.pre_present_notify()));
        match catch_unwind(present).unwrap_or(Presented::Lost) {
            Presented::Shown => {
                (self.unshown, self.rebuilds) = (false, 0);
                self.frame_times.shown(began.elapsed());
            }
            Presented::NotNow => {
                self.unshown = true;
                self.schedule(Instant::now() + USUAL_PACE);
            }
            Presented::Lost if self.rebuilds == MOST_REBUILDS => {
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

impl ApplicationHandler<Signal> for FrameLoop {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        self.carry_out_effects(event_loop);
        self.register_hotkey(event_loop);
        let result = self.attach(event_loop);
        self.exit_on_error(result, event_loop);
    }

    fn suspended(&mut self, _: &ActiveEventLoop) {
        self.shell = None;
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, id: WindowId, event: WindowEvent) {
        let (Some(shell), Some(renderer)) =
            (self.shell.as_mut().filter(|shell| shell.window.id() == id), &self.graphics.renderer)
        else {
            return;
        };
        shell.accessibility.process_event(&shell.window, &event);
        let now = Instant::now();
        if event == WindowEvent::Focused(true) {
            shell.window.request_user_attention(None);
            self.registration.iter().for_each(Registration::touch);
            self.workbench.note_use();
        }
        match event {
            WindowEvent::RedrawRequested => {
                self.advance(event_loop);
                let result = self.present(true, event_loop);
                return self.exit_on_error(result, event_loop);
            }
            WindowEvent::Moved(_) => {
                shell.note_display();
                return self.presence.note(&shell.window);
            }
            WindowEvent::Resized(_) => {
                shell.note_display();
                self.presence.note(&shell.window);
                self.resize();
            }
            WindowEvent::ScaleFactorChanged { .. } => self.resize(),
            WindowEvent::Occluded(is_covered) => self.is_covered = is_covered,
            WindowEvent::ThemeChanged(theme) => self.workbench.app.set_desktop_is_light(theme == Theme::Light),
            WindowEvent::Destroyed => {
                self.shell = None;
                event_loop.exit();
            }
            event => match shell.input(event, renderer.geometry()) {
                Some(input) => self.workbench.app.input(input, now),
                None => return,
            },
        }
        self.schedule(now);
    }

    fn user_event(&mut self, event_loop: &ActiveEventLoop, signal: Signal) {
        let now = Instant::now();
        match signal {
            Signal::Wake => return self.schedule_in_pace(),
            Signal::Reply(number, id, reply) if number == self.workbench.number => {
                let is_colours = matches!(reply, Reply::Highlighted(_));
                self.workbench.app.reply(id, reply, now);
                if is_colours {
                    return self.schedule_in_pace();
                }
            }
            Signal::Reply(..) => return,
            Signal::Accessibility(event) => {
                self.has_screen_reader = event != accesskit_winit::WindowEvent::AccessibilityDeactivated;
                self.workbench.app.set_screen_reader(self.has_screen_reader);
            }
            Signal::Notice(notice) => self.workbench.app.notify(notice),
            Signal::Toggle(token) => {
                let result = self.toggle(token, event_loop);
                self.exit_on_error(result, event_loop);
            }
            Signal::Reconfigure(settings) => {
                let result = self.reconfigure(*settings, event_loop);
                self.exit_on_error(result, event_loop);
            }
            Signal::Close(result) => {
                self.exit_on_error(result, event_loop);
                event_loop.exit();
            }
        }
        self.schedule(now);
    }

    fn about_to_wait(&mut self, event_loop: &ActiveEventLoop) {
        if self.advance(event_loop)
            && let Some(shell) = &self.shell
        {
            if shell.screen.as_ref().is_some_and(|screen| screen.shows_changes_alone()) {
                let result = self.present(false, event_loop);
                self.exit_on_error(result, event_loop);
            } else {
                // This way the compositor paces the frames, and holds them back from a hidden window.
                shell.window.request_redraw();
            }
        }
        event_loop.set_control_flow(self.due.map_or(ControlFlow::Wait, ControlFlow::WaitUntil));
    }

    /// Surfaces have to go while the connection to the display is still open.
    fn exiting(&mut self, event_loop: &ActiveEventLoop) {
        self.workbench.app.leave();
        self.carry_out_effects(event_loop);
        if let Some(shell) = self.shell.take() {
            self.presence.note(&shell.window);
        }
        if self.presence.placement.size != self.saved_size {
            self.workbench.file(FileRequest::Prefer(Preference::Size(self.presence.placement.size)));
        }
        self.registration = None;
        #[cfg(target_os = "linux")]
        self.wayland.iter().for_each(Wayland::close);
        self.graphics.finish_starting();
        self.graphics.renderer = None;
    }
}

#[cfg(target_os = "linux")]
fn wayland_clipboard(event_loop: &EventLoop<Signal>) -> Option<Wayland> {
    use winit::raw_window_handle::{HasDisplayHandle, RawDisplayHandle};
    let RawDisplayHandle::Wayland(handle) = event_loop.display_handle().ok()?.as_raw() else { return None };
    // SAFETY: `exiting` closes it, while the event loop still has the display open.
    Some(unsafe { Wayland::new(handle.display.as_ptr()) })
}

#[cfg(not(target_os = "linux"))]
fn wayland_clipboard(_: &EventLoop<Signal>) -> Option<Wayland> {
    None
}
