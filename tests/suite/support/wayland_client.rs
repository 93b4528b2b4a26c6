//! A bare Wayland window that can take the focus, and drag with a virtual mouse.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use smithay_client_toolkit::reexports::client::globals::{GlobalList, GlobalListContents, registry_queue_init};
use smithay_client_toolkit::reexports::client::protocol::wl_data_device_manager::{DndAction, WlDataDeviceManager};
use smithay_client_toolkit::reexports::client::protocol::wl_pointer::ButtonState;
use smithay_client_toolkit::reexports::client::protocol::{
    wl_buffer, wl_compositor, wl_data_device, wl_data_offer, wl_data_source, wl_pointer, wl_registry, wl_seat, wl_shm,
    wl_shm_pool, wl_surface,
};
use smithay_client_toolkit::reexports::client::{
    Connection, Dispatch, EventQueue, QueueHandle, WEnum, delegate_noop, event_created_child,
};
use smithay_client_toolkit::reexports::protocols::xdg::shell::client::{xdg_surface, xdg_toplevel, xdg_wm_base};
use smithay_client_toolkit::reexports::protocols_wlr::virtual_pointer::v1::client::{
    zwlr_virtual_pointer_manager_v1::ZwlrVirtualPointerManagerV1, zwlr_virtual_pointer_v1::ZwlrVirtualPointerV1,
};

use super::sway::Sway;
use super::wait_for;

const LEFT_BUTTON: u32 = 0x110;
/// The width and height of the window, which cover its half of the screen.
const SIZE: [i32; 2] = [600, 800];

/// What the compositor has told the client.
#[derive(Default)]
struct Heard {
    is_configured: bool,
    has_pointer: bool,
    press_serial: Option<u32>,
    is_accepted: bool,
    action: Option<WEnum<DndAction>>,
    is_finished: bool,
}

/// The forms in which something is dragged, by type.
type Forms = Vec<(&'static str, Vec<u8>)>;

pub struct WaylandClient {
    pub connection: Connection,
    globals: GlobalList,
    events: EventQueue<Heard>,
    heard: Heard,
    seat: wl_seat::WlSeat,
    surface: wl_surface::WlSurface,
}

impl WaylandClient {
    /// Opens a window, which sway puts to the right of any other, and waits until it has the focus.
    pub fn open(sway: &Sway, name: &str) -> Self {
        let connection = Connection::from_socket(UnixStream::connect(&sway.socket).unwrap()).unwrap();
        let (globals, events) = registry_queue_init(&connection).unwrap();
        let queue = events.handle();
        let compositor: wl_compositor::WlCompositor = globals.bind(&queue, 1..=1, ()).unwrap();
        let shell: xdg_wm_base::XdgWmBase = globals.bind(&queue, 1..=1, ()).unwrap();
        let memory: wl_shm::WlShm = globals.bind(&queue, 1..=1, ()).unwrap();
        // Sway tells a client of its focus only if that has had a seat since before.
        let seat = globals.bind(&queue, 1..=1, ()).unwrap();
        let surface = compositor.create_surface(&queue, ());
        shell.get_xdg_surface(&surface, &queue, ()).get_toplevel(&queue, ()).set_app_id(name.to_owned());
        surface.commit();
        let mut client = Self { connection, globals, events, heard: Heard::default(), seat, surface };
        client.until("the window's size", |heard| heard.is_configured);

        let [width, height] = SIZE;
        let pixels = tempfile::tempfile().unwrap();
        pixels.set_len((width * height * 4) as u64).unwrap();
        let pool = memory.create_pool(pixels.as_fd(), width * height * 4, &queue, ());
        let buffer = pool.create_buffer(0, width, height, width * 4, wl_shm::Format::Xrgb8888, &queue, ());
        client.surface.attach(Some(&buffer), 0, 0);
        client.surface.commit();
        client.until("the focus", |_| sway.windows().iter().any(|it| it["app_id"] == name && it["focused"] == true));
        client
    }

    /// Drags from this window, on the right of the screen, to the one on the left, until that has taken the drop.
    pub fn drag_to_the_left(mut self, forms: Forms) {
        let queue = self.events.handle();
        let seat = self.seat.clone();
        let mice: ZwlrVirtualPointerManagerV1 = self.globals.bind(&queue, 1..=1, ()).unwrap();
        let manager: WlDataDeviceManager = self.globals.bind(&queue, 3..=3, ()).unwrap();
        let mouse = mice.create_virtual_pointer(Some(&seat), &queue, ());
        let device = manager.get_data_device(&seat, &queue, ());
        seat.get_pointer(&queue, ());
        let move_to = |percent| {
            mouse.motion_absolute(0, percent, 50, 100, 100);
            mouse.frame();
        };
        let set_button = |state| {
            mouse.button(0, LEFT_BUTTON, state);
            mouse.frame();
        };

        self.until("the pointer", |heard| {
            move_to(75);
            heard.has_pointer
        });
        set_button(ButtonState::Pressed);
        self.until("the press", |heard| heard.press_serial.is_some());
        let types: Vec<_> = forms.iter().map(|(name, _)| name.to_string()).collect();
        let source = manager.create_data_source(&queue, forms);
        for name in types {
            source.offer(name);
        }
        source.set_actions(DndAction::Copy | DndAction::Move);
        device.start_drag(Some(&source), &self.surface, None, self.heard.press_serial.unwrap());
        self.until("the drag to be accepted as a copy", |heard| {
            move_to(25);
            heard.is_accepted && heard.action == Some(WEnum::Value(DndAction::Copy))
        });
        set_button(ButtonState::Released);
        self.until("the drop to be finished", |heard| heard.is_finished);
    }

    fn until(&mut self, what: &str, mut holds: impl FnMut(&Heard) -> bool) {
        wait_for(what, || {
            self.events.roundtrip(&mut self.heard).unwrap();
            holds(&self.heard).then_some(())
        });
    }
}

impl Dispatch<xdg_surface::XdgSurface, ()> for Heard {
    fn event(
        heard: &mut Self,
        surface: &xdg_surface::XdgSurface,
        event: xdg_surface::Event,
        _: &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        if let xdg_surface::Event::Configure { serial } = event {
            surface.ack_configure(serial);
            heard.is_configured = true;
        }
    }
}

impl Dispatch<wl_pointer::WlPointer, ()> for Heard {
    fn event(
        heard: &mut Self,
        _: &wl_pointer::WlPointer,
        event: wl_pointer::Event,
        _: &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        match event {
            wl_pointer::Event::Enter { .. } => heard.has_pointer = true,
            wl_pointer::Event::Button { serial, .. } => heard.press_serial = Some(serial),
            _ => {}
        }
    }
}

impl Dispatch<wl_data_source::WlDataSource, Forms> for Heard {
    fn event(
        heard: &mut Self,
        _: &wl_data_source::WlDataSource,
        event: wl_data_source::Event,
        forms: &Forms,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        match event {
            wl_data_source::Event::Target { mime_type } => heard.is_accepted = mime_type.is_some(),
            wl_data_source::Event::Action { dnd_action } => heard.action = Some(dnd_action),
            wl_data_source::Event::Send { mime_type, fd } => {
                let (_, bytes) = forms.iter().find(|(name, _)| *name == mime_type).unwrap();
                File::from(fd).write_all(bytes).unwrap();
            }
            wl_data_source::Event::DndFinished => heard.is_finished = true,
            wl_data_source::Event::Cancelled => assert!(heard.is_finished, "the drag was cancelled"),
            _ => {}
        }
    }
}

impl Dispatch<wl_data_device::WlDataDevice, ()> for Heard {
    fn event(
        _: &mut Self,
        _: &wl_data_device::WlDataDevice,
        _: wl_data_device::Event,
        _: &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
    }

    event_created_child!(Heard, wl_data_device::WlDataDevice, [
        wl_data_device::EVT_DATA_OFFER_OPCODE => (wl_data_offer::WlDataOffer, ()),
    ]);
}

impl Dispatch<wl_registry::WlRegistry, GlobalListContents> for Heard {
    fn event(
        _: &mut Self,
        _: &wl_registry::WlRegistry,
        _: wl_registry::Event,
        _: &GlobalListContents,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
    }
}

delegate_noop!(Heard: ignore wl_buffer::WlBuffer);
delegate_noop!(Heard: ignore wl_compositor::WlCompositor);
delegate_noop!(Heard: ignore wl_data_offer::WlDataOffer);
delegate_noop!(Heard: ignore wl_seat::WlSeat);
delegate_noop!(Heard: ignore wl_shm::WlShm);
delegate_noop!(Heard: ignore wl_shm_pool::WlShmPool);
delegate_noop!(Heard: ignore wl_surface::WlSurface);
delegate_noop!(Heard: ignore xdg_toplevel::XdgToplevel);
delegate_noop!(Heard: ignore xdg_wm_base::XdgWmBase);
delegate_noop!(Heard: ignore WlDataDeviceManager);
delegate_noop!(Heard: ignore ZwlrVirtualPointerManagerV1);
delegate_noop!(Heard: ignore ZwlrVirtualPointerV1);
