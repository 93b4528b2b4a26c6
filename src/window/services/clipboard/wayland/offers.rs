//! Lends what other programs offer to the threads that read it.

use std::collections::HashMap;
use std::io::PipeWriter;

use smithay_client_toolkit::data_device_manager::data_offer::{DragOffer, SelectionOffer, receive_to_fd};
use smithay_client_toolkit::primary_selection::device::PrimarySelectionDeviceHandler;
use smithay_client_toolkit::primary_selection::offer::PrimarySelectionOffer;
use smithay_client_toolkit::reexports::client::protocol::wl_data_device_manager::DndAction;
use smithay_client_toolkit::reexports::client::{Connection, QueueHandle};
use smithay_client_toolkit::reexports::protocols::wp::primary_selection::zv1::client::zwp_primary_selection_device_v1::ZwpPrimarySelectionDeviceV1 as PrimaryDevice;

use super::event_thread::{Command, Commands, State};
use crate::ui::effect::{ClipboardKind, Reply};
use crate::window::services::clipboard::Error;
use crate::window::services::clipboard::choice::{Offer, Wanted, choose};
use crate::window::services::clipboard::transfer::Transfer;

/// The number by which other threads name an offer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct OfferId(u64);

/// The Wayland object behind an offer.
pub enum OfferObject {
    Clipboard(SelectionOffer),
    Primary(PrimarySelectionOffer),
    Dropped(DragOffer),
}

/// The offers that are being read.
pub struct Offers {
    lent: HashMap<OfferId, OfferObject>,
    last_id: OfferId,
    commands: Commands,
}

impl Offers {
    pub fn new(commands: Commands) -> Self {
        Self { lent: HashMap::new(), last_id: OfferId(0), commands }
    }

    /// Keeps an offer until the returned handle is dropped.
    pub fn lend(&mut self, object: OfferObject) -> OfferHandle {
        let types = match &object {
            OfferObject::Clipboard(offer) => offer.with_mime_types(<[_]>::to_vec),
            OfferObject::Primary(offer) => offer.with_mime_types(<[_]>::to_vec),
            OfferObject::Dropped(offer) => offer.with_mime_types(<[_]>::to_vec),
        };
        self.last_id.0 += 1;
        self.lent.insert(self.last_id, object);
        OfferHandle { id: self.last_id, types, commands: self.commands.clone() }
    }

    /// Passes a pipe to an offer's owner. If the offer has been withdrawn, the pipe is closed empty.
    pub fn receive(&self, id: OfferId, mime_type: String, pipe: PipeWriter) {
        match self.lent.get(&id) {
            Some(OfferObject::Clipboard(offer)) => receive_to_fd(offer.inner(), mime_type, pipe.into()),
            Some(OfferObject::Primary(offer)) => offer.receive_to_fd(mime_type, pipe.into()),
            Some(OfferObject::Dropped(offer)) => receive_to_fd(offer.inner(), mime_type, pipe.into()),
            None => {}
        }
    }

    /// Forgets an offer, and tells the source of a drop that it is over.
    pub fn release(&mut self, id: OfferId) {
        if let Some(OfferObject::Dropped(offer)) = self.lent.remove(&id) {
            // To finish without an agreed action is a protocol error, which would end the window's connection.
            if offer.selected_action == DndAction::Copy {
                offer.finish();
            }
            offer.destroy();
        }
    }
}

impl State {
    pub fn open_selection(&mut self, kind: ClipboardKind) -> Option<OfferHandle> {
        let seat = self.active_seat()?;
        let object = match kind {
            ClipboardKind::Clipboard => OfferObject::Clipboard(seat.data_device.data().selection_offer()?),
            ClipboardKind::Primary => OfferObject::Primary(seat.primary_device.as_ref()?.data().selection_offer()?),
        };
        Some(self.offers.lend(object))
    }
}

impl PrimarySelectionDeviceHandler for State {
    // The toolkit keeps the latest offer, and it is only looked at for a paste.
    fn selection(&mut self, _: &Connection, _: &QueueHandle<Self>, _: &PrimaryDevice) {}
}

/// An offer as another thread reads it. It holds no Wayland object, and so may outlive the display.
pub struct OfferHandle {
    id: OfferId,
    types: Vec<String>,
    commands: Commands,
}

impl OfferHandle {
    pub fn read_best(mut self, wanted: Wanted) -> Result<Reply, Error> {
        let types = std::mem::take(&mut self.types);
        choose(&types, wanted, &mut self)
    }
}

impl Offer for OfferHandle {
    fn read(&mut self, mime_type: &str) -> Result<Vec<u8>, Error> {
        let (reader, writer) = std::io::pipe().map_err(Error::system)?;
        self.commands.send(Command::Receive(self.id, mime_type.to_owned(), writer))?;
        Transfer::start().read_pipe(reader)
    }

    fn read_text(&mut self, mime_type: &str) -> Result<String, Error> {
        // GTK ends the lines of `text/plain` with CRLF, as MIME prescribes.
        Ok(String::from_utf8_lossy(&self.read(mime_type)?).replace("\r\n", "\n"))
    }
}

impl Drop for OfferHandle {
    fn drop(&mut self) {
        // If the event thread has ended, the offer has gone with it.
        let _ = self.commands.send(Command::Release(self.id));
    }
}
