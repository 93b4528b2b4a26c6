//! The interface with a renderer but no display, on a clock that only its owner moves.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::Project;
use crate::gpu::{Gpu, Renderer, Typeface};
use crate::protocol::{AgentMessage, ClientHandle};
use crate::ui::App;
use crate::ui::canvas::grid::Image;
use crate::ui::effect::{Effect, FileRequest, Reply, Request, RequestId};
use crate::window::services::{self, Services};

/// How long to wait for one answer from the agent, the highlighter or the fonts.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

/// A window that is drawn only to take its picture.
pub struct OffScreenWindow {
    pub app: App,
    pub now: Instant,
    renderer: Renderer,
    link: ClientHandle,
    services: Services,
    replies: mpsc::Receiver<(RequestId, Reply)>,
    woken: mpsc::Receiver<()>,
}

impl OffScreenWindow {
    /// Sets up the interface and the renderer. `pixels` is the picture's size after scaling.
    pub fn open(Project { settings, status, link, replay }: Project, pixels: [u32; 2], scale: f64) -> Result<Self> {
        let (wake, woken) = mpsc::channel();
        let (deliver, replies) = mpsc::channel();
        let waker = Arc::new(move || _ = wake.send(()));
        let for_agent = waker.clone();
        let for_services = waker.clone();
        link.wake_with(move || for_agent());
        let services = Services::new(&settings, None, move |id, reply| {
            if deliver.send((id, reply)).is_ok() {
                for_services();
            }
        });
        let gpu = Gpu::off_screen()
            .context("no graphics adapter. Install a driver (on Debian: apt install mesa-vulkan-drivers)")?;
        let largest = gpu.device.limits().max_texture_dimension_2d;
        ensure!(pixels.iter().all(|side| *side <= largest), "this adapter draws {largest} pixels a side at most");
        let typeface = Typeface::load(&settings.window.font);
        if let Some(problem) = &typeface.problem {
            bail!("{problem}");
        }
        let mut renderer = Renderer::new(gpu, waker, typeface);
        let mut app = App::new(status, &settings);
        if let Some(session) = replay {
            app.replay_only(session);
        }
        app.configure(&settings, &services::load_preferences(settings.home.as_deref()));
        renderer.resize(pixels, scale * app.magnification());
        Ok(Self { app, now: Instant::now(), renderer, link, services, replies, woken })
    }

    /// Returns the window's picture, once all that it has asked for has come.
    pub fn picture(&mut self) -> Result<Image> {
        let mut unanswered = 0;
        loop {
            for message in self.link.drain() {
                unanswered -= usize::from(matches!(message, AgentMessage::Reply(_)));
                self.app.receive(message, self.now);
            }
            for (id, reply) in self.replies.try_iter() {
                unanswered -= 1;
                self.app.service_reply(id, reply, self.now);
            }
            let frame = self.app.frame(self.renderer.geometry().viewport(), self.now);
            unanswered += self.pass_on_requests();
            if unanswered == 0 {
                let background = frame.background();
                self.renderer.update(frame.panes, background);
                let image = self.renderer.image()?;
                if !self.renderer.is_waiting_for_fonts() {
                    return Ok(image);
                }
            }
            self.woken.recv_timeout(ANSWER_TIMEOUT).context("the session did not load")?;
        }
    }

    /// Passes on what the interface needs for its picture, and returns how many answers will come.
    fn pass_on_requests(&mut self) -> usize {
        let mut count = 0;
        for effect in self.app.take_effects() {
            match effect {
                Effect::Agent(submission) => count += usize::from(self.link.send(submission).is_ok()),
                // The draft and the history belong to real windows.
                Effect::Service(
                    id,
                    request @ (Request::Highlight(_)
                    | Request::FindSecrets
                    | Request::Decode(..)
                    | Request::File(FileRequest::LoadSidebar)),
                ) => {
                    count += 1;
                    self.services.request(id, request);
                }
                _ => {}
            }
        }
        count
    }
}
