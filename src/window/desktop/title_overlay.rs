//! Shows a title in any script on the bar that winit draws where a Wayland compositor draws none, as on GNOME.
//!
//! winit draws its title in one font, with no fallback and no shaping. For a title that needs more, winit gets an empty
//! one, the compositor is told the real one directly, and our own picture of it is laid over the bar.

use std::sync::mpsc::{self, Receiver, Sender};

use anyhow::{Context, Result, bail};
use smithay_client_toolkit::reexports::client::backend::{Backend, ObjectId};
use smithay_client_toolkit::reexports::client::globals::{GlobalListContents, registry_queue_init};
use smithay_client_toolkit::reexports::client::protocol::wl_buffer::{self, WlBuffer};
use smithay_client_toolkit::reexports::client::protocol::wl_compositor::WlCompositor;
use smithay_client_toolkit::reexports::client::protocol::wl_region::WlRegion;
use smithay_client_toolkit::reexports::client::protocol::wl_registry::{self, WlRegistry};
use smithay_client_toolkit::reexports::client::protocol::wl_shm::Format;
use smithay_client_toolkit::reexports::client::protocol::wl_subcompositor::WlSubcompositor;
use smithay_client_toolkit::reexports::client::protocol::wl_subsurface::WlSubsurface;
use smithay_client_toolkit::reexports::client::protocol::wl_surface::WlSurface;
use smithay_client_toolkit::reexports::client::{Connection, Dispatch, EventQueue, Proxy, QueueHandle, delegate_noop};
use smithay_client_toolkit::reexports::protocols::xdg::shell::client::xdg_toplevel::XdgToplevel;
use smithay_client_toolkit::shm::raw::RawPool;
use smithay_client_toolkit::shm::{Shm, ShmHandler};
use winit::platform::wayland::WindowExtWayland;
use winit::raw_window_handle::{HasDisplayHandle, HasWindowHandle, RawDisplayHandle, RawWindowHandle};
use winit::window::{Theme, Window};

use crate::gpu::{Caption, CaptionPainter};
use crate::ui::canvas::grid::Rgb;
use crate::util::Waker;

/// The room for the bar's three buttons in logical pixels. It is kept on both sides, as they can be on either.
const BUTTONS_WIDTH: u32 = 120;
/// GNOME's 11 points, in logical pixels.
const FONT_SIZE: f32 = 14.7;

/// A title for the overlay, with all that decides its picture.
#[derive(Clone, PartialEq)]
pub struct OverlaidTitle {
    caption: Caption,
    scale: u32,
}

impl OverlaidTitle {
    /// Returns `None` if the window has no bar of winit's, or if winit can draw the title itself.
    pub fn of(text: &str, window: &Window) -> Option<Self> {
        let is_in_every_font = |letter| letter <= 'ÿ' || "–—‘’“”…".contains(letter);
        if text.chars().all(is_in_every_font) || window.xdg_toplevel().is_none() {
            return None;
        }
        let [inner, outer] =
            [window.inner_size(), window.outer_size()].map(|size| size.to_logical::<u32>(window.scale_factor()));
        let height = outer.height.checked_sub(inner.height).filter(|height| *height > 0)?;
        let width = inner.width.saturating_sub(2 * BUTTONS_WIDTH).max(1);
        // These are the colours of winit's own titles.
        let colour = Rgb::hex(match (window.theme(), window.has_focus()) {
            (Some(Theme::Dark), true) => 0xffffff,
            (Some(Theme::Dark), false) => 0x909090,
            (_, true) => 0x2f2f2f,
            (_, false) => 0x969696,
        });
        let scale = window.scale_factor().ceil() as u32;
        let size = [width * scale, height * scale];
        Some(Self {
            caption: Caption { text: text.to_owned(), size, font_size: FONT_SIZE * scale as f32, colour },
            scale,
        })
    }
}

/// A surface over the title bar, with the thread that paints titles for it.
pub struct TitleOverlay {
    wanted: Option<OverlaidTitle>,
    jobs: Sender<OverlaidTitle>,
    pictures: Receiver<(OverlaidTitle, Vec<[u8; 4]>)>,
    toplevel: XdgToplevel,
    surface: WlSurface,
    subsurface: WlSubsurface,
    queue: EventQueue<Events>,
    events: Events,
}

impl TitleOverlay {
    /// Makes an empty overlay. `waker` is called when [`present`](Self::present) has a picture to show.
    ///
    /// # Safety
    /// The overlay has to be dropped before `window`.
    pub unsafe fn new(window: &Window, title: &OverlaidTitle, waker: Waker) -> Result<Self> {
        let (RawDisplayHandle::Wayland(display), RawWindowHandle::Wayland(handle), Some(toplevel)) =
            (window.display_handle()?.as_raw(), window.window_handle()?.as_raw(), window.xdg_toplevel())
        else {
            bail!("the window is not on Wayland");
        };
        // SAFETY: winit keeps the display for as long as the window, which outlives the overlay.
        let backend = unsafe { Backend::from_foreign_display(display.display.as_ptr().cast()) };
        // SAFETY: the same holds for the window's surface.
        let parent = unsafe { ObjectId::from_ptr(WlSurface::interface(), handle.surface.as_ptr().cast())? };
        // SAFETY: the same holds for its toplevel.
        let toplevel = unsafe { ObjectId::from_ptr(XdgToplevel::interface(), toplevel.as_ptr().cast())? };
        let connection = Connection::from_backend(backend);
        let parent = WlSurface::from_id(&connection, parent)?;
        let toplevel = XdgToplevel::from_id(&connection, toplevel)?;
        let (globals, queue) = registry_queue_init(&connection)?;
        let handle = queue.handle();
        let compositor: WlCompositor = globals.bind(&handle, 4..=4, ())?;
        let subcompositor: WlSubcompositor = globals.bind(&handle, 1..=1, ())?;
        let events = Events { shm: Shm::bind(&globals, &handle)? };

        let (jobs, inbox) = mpsc::channel::<OverlaidTitle>();
        let (outbox, pictures) = mpsc::channel();
        let paint = move || {
            let mut painter = CaptionPainter::load();
            while let Ok(first) = inbox.recv() {
                let newest = inbox.try_iter().last().unwrap_or(first);
                let pixels = painter.paint(&newest.caption);
                // If the overlay has gone, the next `recv` ends the loop.
                let _ = outbox.send((newest, pixels));
                waker();
            }
        };
        std::thread::Builder::new().name("title".to_owned()).spawn(paint).context("cannot start a thread")?;

        let surface = compositor.create_surface(&handle, ());
        // With an empty input region, clicks and drags reach the bar below.
        let nowhere = compositor.create_region(&handle, ());
        surface.set_input_region(Some(&nowhere));
        nowhere.destroy();
        let subsurface = subcompositor.get_subsurface(&surface, &parent, &handle, ());
        subsurface.set_desync();
        subsurface.set_position(BUTTONS_WIDTH as i32, -((title.caption.size[1] / title.scale) as i32));
        // A subsurface takes its place with its parent's next frame.
        window.request_redraw();
        Ok(Self { wanted: None, jobs, pictures, toplevel, surface, subsurface, queue, events })
    }

    /// Tells the compositor the title, for its overview and its window switcher.
    pub fn announce(&self, text: &str) {
        self.toplevel.set_title(text.to_owned());
    }

    /// Asks for `title` to be painted if it is new, and shows its picture once that is ready. `None` hides the overlay.
    pub fn present(&mut self, title: Option<OverlaidTitle>) -> Result<()> {
        if self.wanted != title {
            if let Some(title) = &title {
                self.jobs.send(title.clone())?;
            } else {
                self.surface.attach(None, 0, 0);
                self.surface.commit();
            }
            self.wanted = title;
        }
        let ready = self.pictures.try_iter().filter(|(title, _)| self.wanted.as_ref() == Some(title)).last();
        if let Some((title, pixels)) = ready {
            let bytes = pixels.as_flattened();
            let [width, height] = title.caption.size.map(u32::cast_signed);
            let mut pool = RawPool::new(bytes.len(), &self.events.shm)?;
            pool.mmap().copy_from_slice(bytes);
            let buffer = pool.create_buffer(0, width, height, 4 * width, Format::Argb8888, (), &self.queue.handle());
            self.surface.set_buffer_scale(title.scale.cast_signed());
            self.surface.attach(Some(&buffer), 0, 0);
            self.surface.damage_buffer(0, 0, width, height);
            self.surface.commit();
        }
        self.queue.dispatch_pending(&mut self.events)?;
        Ok(())
    }
}

impl Drop for TitleOverlay {
    fn drop(&mut self) {
        self.subsurface.destroy();
        self.surface.destroy();
    }
}

/// The handler of the compositor's events, of which only a buffer's release matters.
struct Events {
    shm: Shm,
}

impl Dispatch<WlBuffer, ()> for Events {
    fn event(_: &mut Self, buffer: &WlBuffer, _: wl_buffer::Event, _: &(), _: &Connection, _: &QueueHandle<Self>) {
        buffer.destroy();
    }
}

impl Dispatch<WlRegistry, GlobalListContents> for Events {
    fn event(
        _: &mut Self,
        _: &WlRegistry,
        _: wl_registry::Event,
        _: &GlobalListContents,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
    }
}

impl ShmHandler for Events {
    fn shm_state(&mut self) -> &mut Shm {
        &mut self.shm
    }
}

smithay_client_toolkit::delegate_shm!(Events);
delegate_noop!(Events: WlCompositor);
delegate_noop!(Events: WlRegion);
delegate_noop!(Events: WlSubcompositor);
delegate_noop!(Events: WlSubsurface);
delegate_noop!(Events: ignore WlSurface);
