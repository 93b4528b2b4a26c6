//! Follows each seat's focus and input, since a compositor gives the clipboard only to the window in use.

use smithay_client_toolkit::data_device_manager::data_device::DataDevice;
use smithay_client_toolkit::primary_selection::device::PrimarySelectionDevice;
use smithay_client_toolkit::reexports::client::protocol::wl_keyboard::{self, WlKeyboard};
use smithay_client_toolkit::reexports::client::protocol::wl_pointer::{self, WlPointer};
use smithay_client_toolkit::reexports::client::protocol::wl_seat::WlSeat;
use smithay_client_toolkit::reexports::client::{Connection, Dispatch, Proxy, QueueHandle};
use smithay_client_toolkit::seat::{Capability, SeatHandler, SeatState};

use super::event_thread::State;

/// One user's keyboard and pointer, with their clipboards.
pub struct Seat {
    seat: WlSeat,
    pub data_device: DataDevice,
    pub primary_device: Option<PrimarySelectionDevice>,
    keyboard: Option<WlKeyboard>,
    pointer: Option<WlPointer>,
    has_focus: bool,
    /// The number of the latest input, with which a copy shows that the user has asked for it.
    pub serial: u32,
}

impl Seat {
    fn release_keyboard(&mut self) {
        self.has_focus = false;
        if let Some(keyboard) = self.keyboard.take()
            && keyboard.version() >= wl_keyboard::REQ_RELEASE_SINCE
        {
            keyboard.release();
        }
    }

    fn release_pointer(&mut self) {
        if let Some(pointer) = self.pointer.take()
            && pointer.version() >= wl_pointer::REQ_RELEASE_SINCE
        {
            pointer.release();
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.release_keyboard();
        self.release_pointer();
    }
}

impl State {
    pub fn add_seat(&mut self, seat: WlSeat) {
        let data_device = self.data_manager.get_data_device(&self.queue, &seat);
        let primary_device =
            self.primary_manager.as_ref().map(|manager| manager.get_selection_device(&self.queue, &seat));
        self.seats.push(Seat {
            seat,
            data_device,
            primary_device,
            keyboard: None,
            pointer: None,
            has_focus: false,
            serial: 0,
        });
    }

    /// Returns the seat that was last used, among those whose focus the window has.
    pub fn active_seat(&self) -> Option<&Seat> {
        self.seats.iter().rfind(|seat| seat.has_focus)
    }

    fn seat_mut(&mut self, seat: &WlSeat) -> Option<&mut Seat> {
        self.seats.iter_mut().find(|known| known.seat == *seat)
    }

    fn set_focus(&mut self, seat: &WlSeat, has_focus: bool) {
        if let Some(seat) = self.seat_mut(seat) {
            seat.has_focus = has_focus;
        }
    }

    fn note_input(&mut self, seat: &WlSeat, serial: u32) {
        if let Some(index) = self.seats.iter().position(|known| known.seat == *seat) {
            self.seats[index].serial = serial;
            self.seats[index..].rotate_left(1);
        }
    }
}

impl SeatHandler for State {
    fn seat_state(&mut self) -> &mut SeatState {
        &mut self.seat_state
    }

    fn new_seat(&mut self, _: &Connection, _: &QueueHandle<Self>, seat: WlSeat) {
        self.add_seat(seat);
    }

    fn remove_seat(&mut self, _: &Connection, _: &QueueHandle<Self>, seat: WlSeat) {
        self.seats.retain(|known| known.seat != seat);
    }

    fn new_capability(&mut self, _: &Connection, queue: &QueueHandle<Self>, seat: WlSeat, capability: Capability) {
        let Some(known) = self.seat_mut(&seat) else { return };
        match capability {
            Capability::Keyboard => known.keyboard = Some(seat.get_keyboard(queue, seat.clone())),
            Capability::Pointer => known.pointer = Some(seat.get_pointer(queue, seat.clone())),
            _ => {}
        }
    }

    fn remove_capability(&mut self, _: &Connection, _: &QueueHandle<Self>, seat: WlSeat, capability: Capability) {
        let Some(known) = self.seat_mut(&seat) else { return };
        match capability {
            Capability::Keyboard => known.release_keyboard(),
            Capability::Pointer => known.release_pointer(),
            _ => {}
        }
    }
}

impl Dispatch<WlKeyboard, WlSeat> for State {
    fn event(
        state: &mut Self,
        _: &WlKeyboard,
        event: wl_keyboard::Event,
        seat: &WlSeat,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        match event {
            wl_keyboard::Event::Enter { serial, .. } => {
                state.set_focus(seat, true);
                state.note_input(seat, serial);
            }
            wl_keyboard::Event::Leave { .. } => state.set_focus(seat, false),
            wl_keyboard::Event::Key { serial, .. } | wl_keyboard::Event::Modifiers { serial, .. } => {
                state.note_input(seat, serial);
            }
            _ => {}
        }
    }
}

impl Dispatch<WlPointer, WlSeat> for State {
    fn event(
        state: &mut Self,
        _: &WlPointer,
        event: wl_pointer::Event,
        seat: &WlSeat,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        if let wl_pointer::Event::Button { serial, .. } = event {
            state.note_input(seat, serial);
        }
    }
}
