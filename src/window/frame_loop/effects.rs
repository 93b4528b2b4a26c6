//! Carries out what the interface asks of the window, and what other processes do.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use winit::event_loop::ActiveEventLoop;
use winit::window::{Fullscreen, UserAttentionType};

use super::FrameLoop;
use crate::config::Settings;
use crate::protocol::{Notice, Op};
use crate::ui::effect::{Effect, FileRequest, Request};
use crate::ui::input::Input;
use crate::window::desktop::hotkey;
use crate::window::desktop::visibility::WindowSystem;
use crate::window::graphics::Graphics;
use crate::window::open_project::OpenProject;
use crate::window::os_window::OsWindow;
use crate::window::{inspector, services};

impl FrameLoop {
    pub(super) fn carry_out_effects(&mut self, event_loop: &ActiveEventLoop) {
        let mut project = None;
        for effect in self.open_project.app.take_effects() {
            let window = self.os_window.as_ref().map(|os_window| &os_window.window);
            let OpenProject { app, link, services, .. } = &mut self.open_project;
            match effect {
                Effect::Agent(submission) => match link.send(submission) {
                    Ok(_) => continue,
                    Err(op) => app.undelivered(op),
                },
                Effect::Service(id, request) => {
                    services.request(id, request);
                    continue;
                }
                Effect::DescribeRenderer => {
                    if let (Some(OsWindow { presenter: Some(presenter), window, .. }), Some(renderer)) =
                        (&self.os_window, &self.graphics.renderer)
                    {
                        app.show_renderer(inspector::facts(
                            renderer,
                            presenter.as_ref(),
                            window.scale_factor(),
                            &self.frame_times,
                        ));
                    }
                }
                Effect::AskForAttention => {
                    if let Some(window) = window {
                        window.request_user_attention(Some(UserAttentionType::Informational));
                    }
                }
                Effect::ToggleFullScreen => {
                    if let Some(window) = &window {
                        window.set_fullscreen(window.fullscreen().is_none().then_some(Fullscreen::Borderless(None)));
                    }
                }
                Effect::Screenshot(file) => match self.graphics.renderer.as_mut().map(|renderer| renderer.peek()) {
                    Some(Ok(image)) => self.open_project.file(FileRequest::SavePicture(image, file)),
                    _ => app.notify(Notice::error("The picture cannot be read back from the graphics device")),
                },
                Effect::OpenProject(path) => project = Some(path),
                Effect::Quit => event_loop.exit(),
            }
            self.scheduler.schedule(Instant::now());
        }
        if let Some(path) = project {
            self.open_project(&path, event_loop);
        }
    }

    /// Saves the draft after a panic, and sees that the display is not spoken to again.
    pub fn save_after_panic(&mut self) {
        // Dropping these would use a connection that may be gone.
        std::mem::forget((self.os_window.take(), self.graphics.renderer.take()));
        self.open_project.app.leave();
        for effect in self.open_project.app.take_effects() {
            if let Effect::Service(_, Request::File(request)) = effect {
                self.open_project.file(request);
            }
        }
    }

    /// Replaces the open project with the one at `path`. The window stays, and with it any sharing of it.
    fn open_project(&mut self, path: &Path, event_loop: &ActiveEventLoop) {
        let path = crate::config::expanded(path, self.open_project.settings.users_home.as_deref());
        let path = self.open_project.settings.workspace.join(path);
        if path.canonicalize().is_ok_and(|path| path == self.open_project.settings.workspace) {
            return;
        }
        let mut project = match (self.open)(&path) {
            Ok(project) => project,
            Err(error) => return self.open_project.app.notify(Notice::error(format!("{error:#}"))),
        };
        project.settings.window.present = self.open_project.app.is_presenting();
        self.open_project.app.leave();
        self.carry_out_effects(event_loop);
        if let Some(registration) = &mut self.registration {
            registration.move_to(&project.settings.workspace);
        }
        let number = self.open_project.number + 1;
        let preferences = services::load_preferences(project.settings.home.as_deref());
        let mut next = OpenProject::new(project, number, &preferences, &self.event_proxy, None);
        next.app.set_screen_reader(self.has_screen_reader);
        if let Some(os_window) = self.os_window.as_ref().filter(|_| cfg!(target_os = "macos")) {
            next.app.set_desktop_is_light(os_window.window.theme() == Some(winit::window::Theme::Light));
        }
        next.services.take_clipboard_from(&mut self.open_project.services);
        std::mem::replace(&mut self.open_project, next).services.finish();
        self.carry_out_effects(event_loop);
    }

    /// Applies settings that have become known after the start, unless another project has been opened meanwhile.
    pub(super) fn reconfigure(&mut self, settings: Settings, event_loop: &ActiveEventLoop) -> Result<()> {
        if settings.workspace != self.open_project.settings.workspace {
            return Ok(());
        }
        self.open_project
            .app
            .configure(&settings, &services::load_preferences(self.open_project.settings.home.as_deref()));
        let old = std::mem::replace(&mut self.open_project.settings, settings).window;
        let new = self.open_project.settings.window.clone();
        if old.hotkey.is_none() {
            self.register_hotkey(event_loop);
        }
        if old.font != new.font
            && let Some(os_window) = &mut self.os_window
        {
            os_window.presenter = None;
            self.graphics = Graphics::start(self.event_proxy.clone(), &new);
            self.attach(event_loop)?;
        }
        Ok(())
    }

    pub(super) fn register_hotkey(&self, event_loop: &ActiveEventLoop) {
        if let Some(hotkey) = self.open_project.settings.window.hotkey.clone() {
            let instances = self.registration.as_ref().map(|registration| registration.instances.clone());
            hotkey::register(hotkey, instances, WindowSystem::of(event_loop), self.event_proxy.clone());
        }
    }

    /// Hides the window if it has the focus, and otherwise brings it forward. On Wayland that takes a new window.
    pub(super) fn toggle(&mut self, token: Option<String>, event_loop: &ActiveEventLoop) -> Result<()> {
        let is_wayland = WindowSystem::of(event_loop) == WindowSystem::Wayland;
        let is_shared = self.open_project.app.is_presenting();
        let window = self.os_window.as_ref().map(|os_window| os_window.window.clone());
        match window {
            Some(window) if self.visibility.has_focus(&window) => {
                if !is_shared {
                    self.visibility.hide(&window);
                    if is_wayland {
                        self.os_window = None;
                    }
                    self.open_project.app.input(Input::WindowFocus(false), Instant::now());
                    self.open_project.app.save_draft_and_view();
                }
                return Ok(());
            }
            // A new window would end the sharing of this one.
            Some(window) if is_wayland && is_shared => {
                window.request_user_attention(Some(UserAttentionType::Informational))
            }
            Some(window) if !is_wayland => {
                self.visibility.show(&window);
                // The window is not told again of a focus that it was given while it was hidden.
                self.open_project.app.input(Input::WindowFocus(window.has_focus()), Instant::now());
            }
            window => {
                if let Some(window) = &window {
                    self.visibility.note_placement(window);
                }
                self.os_window = None;
                self.activation_token = token;
                self.visibility.is_hidden = false;
                self.attach(event_loop)?;
            }
        }
        self.needs_present = true;
        self.is_covered = false;
        let _ = self.open_project.link.send(Op::WarmUp);
        Ok(())
    }
}
