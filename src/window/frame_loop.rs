//! Feeds the interface, carries out its effects, and draws when, and only when, something changed.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use winit::application::ApplicationHandler;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoopProxy};
use winit::window::WindowId;

use super::Signal;
use super::graphics::Graphics;
use super::inspector::{self, FrameTimes};
use super::shell::Shell;
use crate::gpu::Presented;
use crate::protocol::ClientEnd;
use crate::services::Services;
use crate::ui::App;
use crate::ui::effect::Effect;

/// The agent's events make at most one frame in this time. The user's input never waits for it.
const EVENT_PACE: Duration = Duration::from_millis(16);
const MOST_REBUILDS: u32 = 3;

pub struct FrameLoop {
    pub result: Result<()>,
    pub app: App,
    pub services: Services,
    link: ClientEnd,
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
    hidden: bool,
    /// Since a frame was last shown.
    rebuilds: u32,
}

impl FrameLoop {
    pub fn new(
        app: App,
        link: ClientEnd,
        services: Services,
        graphics: Graphics,
        proxy: EventLoopProxy<Signal>,
    ) -> Self {
        let now = Instant::now();
        Self {
            result: Ok(()),
            app,
            link,
            services,
            frame_times: FrameTimes::default(),
            shell: None,
            graphics,
            proxy,
            due: Some(now),
            events_taken: now,
            unshown: false,
            hidden: false,
            rebuilds: 0,
        }
    }

    fn schedule(&mut self, time: Instant) {
        self.due = Some(self.due.map_or(time, |due| due.min(time)));
    }

    /// Opens the window if there is none, and gives it a surface.
    fn attach(&mut self, event_loop: &ActiveEventLoop) -> Result<()> {
        let shell = match &mut self.shell {
            Some(shell) => shell,
            none => none.insert(Shell::open(event_loop, self.proxy.clone())?),
        };
        shell.screen = None;
        shell.screen = Some(self.graphics.attach(&shell.window, event_loop)?);
        self.unshown = true;
        self.resize();
        Ok(())
    }

    fn resize(&mut self) {
        if let (Some(shell), Some(renderer)) = (&self.shell, &mut self.graphics.renderer) {
            renderer.resize(shell.window.inner_size().into(), shell.window.scale_factor());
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
        for event in self.link.drain() {
            self.events_taken = now;
            self.app.event(event, now);
        }
        let mut changed = false;
        if let (Some(shell), Some(renderer), false) = (&mut self.shell, &mut self.graphics.renderer, self.hidden) {
            let frame = self.app.frame(renderer.geometry().viewport(), now);
            shell.describe(&frame, renderer.geometry());
            let background = frame.background();
            self.due = frame.wake;
            changed = renderer.update(frame.panes, background) || self.unshown;
            self.frame_times.composing = now.elapsed();
        }
        self.carry_out_effects(event_loop);
        changed
    }

    fn carry_out_effects(&mut self, event_loop: &ActiveEventLoop) {
        for effect in self.app.take_effects() {
            match effect {
                Effect::Agent(op) => {
                    if let Err(op) = self.link.send(op) {
                        self.app.undelivered(op);
                        self.schedule(Instant::now());
                    }
                }
                Effect::Service(id, request) => self.services.request(id, request),
                Effect::DescribeRenderer => {
                    if let (Some(Shell { screen: Some(screen), window, .. }), Some(renderer)) =
                        (&self.shell, &self.graphics.renderer)
                    {
                        self.app.show_renderer(inspector::facts(
                            renderer,
                            screen.as_ref(),
                            window.scale_factor(),
                            &self.frame_times,
                        ));
                        self.schedule(Instant::now());
                    }
                }
                Effect::Quit => event_loop.exit(),
            }
        }
    }

    fn present(&mut self, whole: bool, event_loop: &ActiveEventLoop) -> Result<()> {
        let (Some(Shell { screen: Some(screen), window, .. }), Some(renderer)) =
            (&mut self.shell, &mut self.graphics.renderer)
        else {
            return Ok(());
        };
        let began = Instant::now();
        match screen.present(renderer, whole, &|| window.pre_present_notify()) {
            Presented::Shown => {
                (self.unshown, self.rebuilds) = (false, 0);
                self.frame_times.shown(began.elapsed());
            }
            Presented::NotNow => {
                self.unshown = true;
                self.schedule(Instant::now() + EVENT_PACE);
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
        let result = self.attach(event_loop);
        self.exit_on_error(result, event_loop);
    }

    fn suspended(&mut self, _: &ActiveEventLoop) {
        self.shell = None;
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let (Some(shell), Some(renderer)) = (&mut self.shell, &self.graphics.renderer) else { return };
        shell.accessibility.process_event(&shell.window, &event);
        let now = Instant::now();
        match event {
            WindowEvent::RedrawRequested => {
                self.advance(event_loop);
                let result = self.present(true, event_loop);
                return self.exit_on_error(result, event_loop);
            }
            WindowEvent::Resized(_) | WindowEvent::ScaleFactorChanged { .. } => self.resize(),
            WindowEvent::Occluded(hidden) => self.hidden = hidden,
            WindowEvent::CloseRequested => self.app.close_requested(now),
            WindowEvent::Destroyed => event_loop.exit(),
            event => match shell.input(event, renderer.geometry()) {
                Some(input) => self.app.input(input, now),
                None => return,
            },
        }
        self.schedule(now);
    }

    fn user_event(&mut self, event_loop: &ActiveEventLoop, signal: Signal) {
        let now = Instant::now();
        match signal {
            Signal::Wake => return self.schedule(self.events_taken + EVENT_PACE),
            Signal::Reply(id, reply) => self.app.reply(id, reply, now),
            Signal::Accessibility(event) => {
                self.app.set_screen_reader(event != accesskit_winit::WindowEvent::AccessibilityDeactivated)
            }
            Signal::Close => event_loop.exit(),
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
        self.app.leave();
        self.carry_out_effects(event_loop);
        self.shell = None;
        self.graphics.finish_starting();
        self.graphics.renderer = None;
    }
}
