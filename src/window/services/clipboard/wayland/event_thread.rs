//! The thread that owns the Wayland objects, and the commands that it takes from the others.

use std::io::PipeWriter;
use std::sync::mpsc;

use anyhow::anyhow;
use smithay_client_toolkit::data_device_manager::DataDeviceManagerState;
use smithay_client_toolkit::primary_selection::PrimarySelectionManagerState;
use smithay_client_toolkit::reexports::calloop::{EventLoop, LoopHandle, channel};
use smithay_client_toolkit::reexports::calloop_wayland_source::WaylandSource;
use smithay_client_toolkit::reexports::client::globals::registry_queue_init;
use smithay_client_toolkit::reexports::client::{Connection, QueueHandle};
use smithay_client_toolkit::registry::{ProvidesRegistryState, RegistryState};
use smithay_client_toolkit::seat::SeatState;
use smithay_client_toolkit::{
    delegate_data_device, delegate_primary_selection, delegate_registry, delegate_seat, registry_handlers,
};

use super::drops::DropHandler;
use super::offers::{OfferHandle, OfferId, Offers};
use super::seats::Seat;
use super::sources::Sources;
use crate::ui::effect::ClipboardKind;
use crate::window::services::clipboard::Error;
use crate::window::services::clipboard::transfer::SILENCE_TIMEOUT;

const STOPPED: &str = "the compositor does not answer";

/// A request to the event thread.
pub enum Command {
    Copy(ClipboardKind, String),
    /// Asks for what a clipboard holds now, if anything.
    OpenSelection(ClipboardKind, mpsc::Sender<Option<OfferHandle>>),
    /// Has an offer's owner write its content of this type to the pipe.
    Receive(OfferId, String, PipeWriter),
    Release(OfferId),
    Exit,
}

/// The way to the event thread.
#[derive(Clone)]
pub struct Commands(pub channel::Sender<Command>);

impl Commands {
    pub fn send(&self, command: Command) -> Result<(), Error> {
        self.0.send(command).map_err(|_| Error::system(STOPPED))
    }

    /// Sends a command, and waits for its answer.
    pub fn ask<T>(&self, command: impl FnOnce(mpsc::Sender<T>) -> Command) -> Result<T, Error> {
        let (sender, answer) = mpsc::channel();
        self.send(command(sender))?;
        answer.recv_timeout(SILENCE_TIMEOUT).map_err(|_| Error::system(STOPPED))
    }
}

/// All that the event thread owns.
pub struct State {
    registry: RegistryState,
    pub seat_state: SeatState,
    /// The seats, with the one that was last used at the end.
    pub seats: Vec<Seat>,
    pub data_manager: DataDeviceManagerState,
    /// Not every compositor has a primary selection.
    pub primary_manager: Option<PrimarySelectionManagerState>,
    pub sources: Sources,
    pub offers: Offers,
    pub on_drop: DropHandler,
    pub queue: QueueHandle<Self>,
    pub event_loop: LoopHandle<'static, Self>,
    pending_commands: Vec<Command>,
}

/// Handles events and commands until [`Command::Exit`], and sleeps between them.
pub fn run(
    connection: Connection,
    inbox: channel::Channel<Command>,
    commands: Commands,
    on_drop: DropHandler,
) -> anyhow::Result<()> {
    let (globals, events) = registry_queue_init(&connection)?;
    let queue = events.handle();
    let mut event_loop = EventLoop::try_new()?;
    let mut state = State {
        registry: RegistryState::new(&globals),
        seat_state: SeatState::new(&globals, &queue),
        seats: Vec::new(),
        data_manager: DataDeviceManagerState::bind(&globals, &queue)?,
        primary_manager: PrimarySelectionManagerState::bind(&globals, &queue).ok(),
        sources: Sources::default(),
        offers: Offers::new(commands),
        on_drop,
        queue,
        event_loop: event_loop.handle(),
        pending_commands: Vec::new(),
    };
    for seat in state.seat_state.seats() {
        state.add_seat(seat);
    }
    let note_command = |event, _: &mut (), state: &mut State| {
        if let channel::Event::Msg(command) = event {
            state.pending_commands.push(command);
        }
    };
    event_loop.handle().insert_source(inbox, note_command).map_err(|error| anyhow!(error.error))?;
    WaylandSource::new(connection, events).insert(event_loop.handle()).map_err(|error| anyhow!(error.error))?;

    loop {
        event_loop.dispatch(None, &mut state)?;
        // Commands come after events, since a copy needs the serial of the very key that has caused it.
        for command in std::mem::take(&mut state.pending_commands) {
            match command {
                Command::Copy(kind, text) => state.copy(kind, text),
                Command::OpenSelection(kind, answer) => _ = answer.send(state.open_selection(kind)),
                Command::Receive(id, mime_type, pipe) => state.offers.receive(id, mime_type, pipe),
                Command::Release(id) => state.offers.release(id),
                Command::Exit => return Ok(()),
            }
        }
    }
}

impl ProvidesRegistryState for State {
    fn registry(&mut self) -> &mut RegistryState {
        &mut self.registry
    }

    registry_handlers![SeatState];
}

delegate_registry!(State);
delegate_seat!(State);
delegate_data_device!(State);
delegate_primary_selection!(State);
