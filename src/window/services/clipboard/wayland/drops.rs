//! Accepts files and pictures that are dragged onto the window, which winit does not do on Wayland.

use std::sync::Arc;

use smithay_client_toolkit::data_device_manager::data_device::{DataDeviceData, DataDeviceHandler};
use smithay_client_toolkit::data_device_manager::data_offer::{DataOfferHandler, DragOffer};
use smithay_client_toolkit::reexports::client::protocol::wl_data_device::WlDataDevice;
use smithay_client_toolkit::reexports::client::protocol::wl_data_device_manager::DndAction;
use smithay_client_toolkit::reexports::client::protocol::wl_surface::WlSurface;
use smithay_client_toolkit::reexports::client::{Connection, Proxy, QueueHandle};

use super::event_thread::State;
use super::offers::OfferObject;
use crate::ui::effect::Reply;
use crate::window::services::clipboard::Error;
use crate::window::services::clipboard::choice::{Wanted, droppable_type};

const NOT_DROPPABLE: &str = "Only local files and pictures can be dropped";

/// The callback that takes a drop's content to the frame loop.
pub type DropHandler = Arc<dyn Fn(Reply) + Send + Sync>;

fn drag_offer(device: &WlDataDevice) -> Option<DragOffer> {
    device.data::<DataDeviceData>()?.drag_offer()
}

fn accepted_type(offer: &DragOffer) -> Option<String> {
    offer.with_mime_types(|types| droppable_type(types).map(str::to_owned))
}

impl DataDeviceHandler for State {
    fn enter(&mut self, _: &Connection, _: &QueueHandle<Self>, device: &WlDataDevice, _: f64, _: f64, _: &WlSurface) {
        let Some(offer) = drag_offer(device) else { return };
        let mime_type = accepted_type(&offer);
        // A move is never agreed to, since the source would then delete its files.
        let action = if mime_type.is_some() { DndAction::Copy } else { DndAction::None };
        offer.accept_mime_type(offer.serial, mime_type);
        offer.set_actions(action, action);
    }

    fn drop_performed(&mut self, _: &Connection, _: &QueueHandle<Self>, device: &WlDataDevice) {
        let Some(offer) = drag_offer(device) else { return };
        if accepted_type(&offer).is_none() {
            return offer.destroy();
        }
        let offer = self.offers.lend(OfferObject::Dropped(offer));
        let on_drop = self.on_drop.clone();
        let read = move || {
            on_drop(match offer.read_best(Wanted::FilesOrPicture) {
                Ok(content) => content,
                Err(Error::Empty) => Reply::Failed(NOT_DROPPABLE.to_owned()),
                Err(error) => Reply::Failed(error.to_string()),
            });
        };
        if let Err(error) = std::thread::Builder::new().name("drop reader".to_owned()).spawn(read) {
            (self.on_drop)(Reply::Failed(Error::system(error).to_string()));
        }
    }

    // The whole window takes drops, and the toolkit keeps the latest offers, so the rest needs no answer.

    fn motion(&mut self, _: &Connection, _: &QueueHandle<Self>, _: &WlDataDevice, _: f64, _: f64) {}

    fn leave(&mut self, _: &Connection, _: &QueueHandle<Self>, _: &WlDataDevice) {}

    fn selection(&mut self, _: &Connection, _: &QueueHandle<Self>, _: &WlDataDevice) {}
}

impl DataOfferHandler for State {
    fn source_actions(&mut self, _: &Connection, _: &QueueHandle<Self>, _: &mut DragOffer, _: DndAction) {}

    fn selected_action(&mut self, _: &Connection, _: &QueueHandle<Self>, _: &mut DragOffer, _: DndAction) {}
}
