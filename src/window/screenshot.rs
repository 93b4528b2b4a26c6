//! `--screenshot`: the window's picture of a session, drawn with no display.

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};

use super::Project;
use crate::gpu::{Gpu, Renderer, Typeface};
use crate::protocol::AgentMessage;
use crate::ui::App;
use crate::ui::effect::{Effect, FileRequest, Request, Screenshot};
use crate::window::services::{self, Services};

/// How long to wait for one answer from the agent, the highlighter or the fonts.
const SCREENSHOT_TIMEOUT: Duration = Duration::from_secs(60);

/// Draws the project's session off screen, and writes it to `file` as a PNG. `size` is in logical pixels.
pub fn take(Project { settings, status, link }: Project, file: &Path, size: [u32; 2], scale: f64) -> Result<()> {
    let is_png = file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("png"));
    ensure!(is_png || !file.is_file(), "{} exists, and only a .png is written over", file.display());
    let (wake, woken) = mpsc::channel();
    let (deliver, replies) = mpsc::channel();
    let waker = Arc::new(move || _ = wake.send(()));
    let for_agent = waker.clone();
    let for_services = waker.clone();
    link.wake_with(move || for_agent());
    let mut services =
        Services::new(&settings, None, move |id, reply| deliver.send((id, reply)).map_or((), |()| for_services()));
    let gpu = Gpu::off_screen()
        .context("no graphics adapter. Install a driver (on Debian: apt install mesa-vulkan-drivers)")?;
    let pixels = size.map(|side| (f64::from(side) * scale).round() as u32);
    let largest = gpu.device.limits().max_texture_dimension_2d.min(8192);
    ensure!(pixels.iter().all(|side| *side <= largest), "a picture can have {largest} pixels a side at most");
    let typeface = Typeface::load(&settings.window.font);
    typeface.problem.clone().map_or(Ok(()), |problem| Err(anyhow!(problem)))?;
    let mut renderer = Renderer::new(gpu, waker, typeface);
    let mut app = App::new(status, &settings);
    let now = Instant::now();
    app.configure(&settings, &services::load_preferences(settings.home.as_deref()));
    renderer.resize(pixels, scale * app.magnification());

    let mut ops_open = 0;
    let mut requests_open = 0;
    let image = loop {
        for message in link.drain() {
            ops_open -= usize::from(matches!(message, AgentMessage::Reply(_)));
            app.receive(message, now);
        }
        for (id, reply) in replies.try_iter() {
            requests_open -= 1;
            app.service_reply(id, reply, now);
        }
        let frame = app.frame(renderer.geometry().viewport(), now);

        for effect in app.take_effects() {
            match effect {
                Effect::Agent(submission) => ops_open += usize::from(link.send(submission).is_ok()),
                // The draft and the history belong to real windows.
                Effect::Service(
                    id,
                    request @ (Request::Highlight(_)
                    | Request::FindSecrets
                    | Request::Decode(..)
                    | Request::File(FileRequest::LoadSidebar)),
                ) => {
                    requests_open += 1;
                    services.request(id, request);
                }
                _ => {}
            }
        }

        if ops_open + requests_open == 0 {
            let background = frame.background();
            renderer.update(frame.panes, background);
            let image = renderer.image()?;
            if !renderer.is_waiting_for_fonts() {
                break image;
            }
        }
        woken.recv_timeout(SCREENSHOT_TIMEOUT).context("the session did not load")?;
    };
    let bytes = services::encode_png(&Screenshot { width: image.width, pixels: image.pixels })?;
    std::fs::write(file, bytes).with_context(|| format!("cannot write {}", file.display()))
}
