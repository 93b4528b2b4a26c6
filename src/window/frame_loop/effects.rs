//! Carries out what the interface asks of the window, and what other processes do.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use winit::event_loop::ActiveEventLoop;
use winit::window::{Fullscreen, UserAttentionType};

use super::FrameLoop;
use crate::config::Settings;
use crate::protocol::{Notice, Op};
use crate::services;
use crate::ui::effect::{Effect, FileRequest, Picture, Request};
use crate::ui::input::Input;
use crate::window::graphics::Graphics;
use crate::window::inspector;
use crate::window::presence::{self, System};
use crate::window::shell::Shell;
use crate::window::workbench::Workbench;

impl FrameLoop {
    pub(super) fn carry_out_effects(&mut self, event_loop: &ActiveEventLoop) {
        let mut project = None;
        for effect in self.workbench.app.take_effects() {
            let (window, Workbench { app, link, services, .. }) =
                (self.shell.as_ref().map(|shell| &shell.window), &mut self.workbench);
            match effect {
                Effect::Agent(op) => match link.send(op) {
                    Ok(()) => continue,
                    Err(op) => app.undelivered(op),
                },
                Effect::Service(id, request) => {
                    services.request(id, request);
                    continue;
                }
                Effect::DescribeRenderer => {
                    if let (Some(Shell { screen: Some(screen), window, .. }), Some(renderer)) =
                        (&self.shell, &self.graphics.renderer)
                    {
                        app.show_renderer(inspector::facts(
                            renderer,
                            screen.as_ref(),
                            window.scale_factor(),
                            &self.frame_times,
                        ));
                    }
                }
                Effect::AskForAttention => {
                    _ = window.inspect(|window| window.request_user_attention(Some(UserAttentionType::Informational)))
                }
                Effect::ToggleFullScreen => {
                    window.inspect(|window| {
                        window.set_fullscreen(window.fullscreen().is_none().then_some(Fullscreen::Borderless(None)))
                    });
                }
                Effect::Screenshot(file) => match self.graphics.renderer.as_mut().map(|renderer| renderer.peek()) {
                    Some(Ok(image)) => self
                        .workbench
                        .file(FileRequest::SavePicture(Picture { width: image.width, pixels: image.pixels }, file)),
                    _ => app.notify(Notice::error("The picture cannot be read back from the graphics device")),
                },
                Effect::OpenProject(path) => project = Some(path),
                Effect::Quit => event_loop.exit(),
            }
            self.schedule(Instant::now());
        }
        if let Some(path) = project {
            self.open_project(&path, event_loop);
        }
    }

    /// After a panic: saves the draft, and sees that the display is not spoken to again.
    pub fn salvage(&mut self) {
        std::mem::forget((self.shell.take(), self.graphics.renderer.take()));
        self.workbench.app.leave();
        for effect in self.workbench.app.take_effects() {
            if let Effect::Service(_, Request::File(request)) = effect {
                self.workbench.file(request);
            }
        }
    }

    /// The window stays, and with it any sharing of it.
    fn open_project(&mut self, path: &Path, event_loop: &ActiveEventLoop) {
        let path = crate::config::expanded(path, self.workbench.settings.users_home.as_deref());
        let path = self.workbench.settings.workspace.join(path);
        if path.canonicalize().is_ok_and(|path| path == self.workbench.settings.workspace) {
            return;
        }
        let mut project = match (self.open)(&path) {
            Ok(project) => project,
            Err(error) => return self.workbench.app.notify(Notice::error(format!("{error:#}"))),
        };
        project.settings.window.present = self.workbench.app.is_presenting();
        self.workbench.app.leave();
        self.carry_out_effects(event_loop);
        self.registration.iter_mut().for_each(|registration| registration.move_to(&project.settings.workspace));
        let (number, recalled) = (self.workbench.number + 1, services::recall(project.settings.home.as_deref()));
        let mut next = Workbench::new(project, number, &recalled, &self.remote, None);
        next.app.set_screen_reader(self.has_screen_reader);
        next.services.take_clipboard_from(&mut self.workbench.services);
        std::mem::replace(&mut self.workbench, next).services.finish();
        self.carry_out_effects(event_loop);
    }

    pub(super) fn reconfigure(&mut self, settings: Settings, event_loop: &ActiveEventLoop) -> Result<()> {
        if settings.workspace != self.workbench.settings.workspace {
            return Ok(());
        }
        self.workbench.app.configure(&settings, &services::recall(self.workbench.settings.home.as_deref()));
        let (old, new) =
            (std::mem::replace(&mut self.workbench.settings, settings).window, self.workbench.settings.window.clone());
        if old.hotkey.is_none() {
            self.register_hotkey(event_loop);
        }
        if old.font != new.font
            && let Some(shell) = &mut self.shell
        {
            shell.screen = None;
            self.graphics = Graphics::start(self.remote.clone(), &new);
            self.attach(event_loop)?;
        }
        Ok(())
    }

    pub(super) fn register_hotkey(&self, event_loop: &ActiveEventLoop) {
        if let Some(hotkey) = self.workbench.settings.window.hotkey.clone() {
            let instances = self.registration.as_ref().map(|registration| registration.instances.clone());
            presence::register_hotkey(hotkey, instances, event_loop, self.remote.clone());
        }
    }

    pub(super) fn toggle(&mut self, token: Option<String>, event_loop: &ActiveEventLoop) -> Result<()> {
        let (is_wayland, is_shared) = (System::of(event_loop) == System::Wayland, self.workbench.app.is_presenting());
        let window = self.shell.as_ref().map(|shell| shell.window.clone());
        match window {
            Some(window) if self.presence.has_focus(&window) => {
                if !is_shared {
                    self.presence.hide(&window);
                    self.shell.take_if(|_| is_wayland);
                    self.workbench.app.input(Input::WindowFocus(false), Instant::now());
                    self.workbench.app.leave();
                }
                return Ok(());
            }
            // A new window would end the sharing of this one.
            Some(window) if is_wayland && is_shared => {
                window.request_user_attention(Some(UserAttentionType::Informational))
            }
            Some(window) if !is_wayland => self.presence.show(&window),
            window => {
                window.inspect(|window| self.presence.note(window));
                (self.shell, self.activation_token, self.presence.is_away) = (None, token, false);
                self.attach(event_loop)?;
            }
        }
        (self.unshown, self.is_covered) = (true, false);
        let _ = self.workbench.link.send(Op::WarmUp);
        Ok(())
    }
}
