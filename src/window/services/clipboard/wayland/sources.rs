//! Offers copied text, and writes it to the programs that paste it.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::rc::Rc;

use smithay_client_toolkit::data_device_manager::WritePipe;
use smithay_client_toolkit::data_device_manager::data_source::{CopyPasteSource, DataSourceHandler};
use smithay_client_toolkit::primary_selection::selection::{PrimarySelectionSource, PrimarySelectionSourceHandler};
use smithay_client_toolkit::reexports::calloop::generic::Generic;
use smithay_client_toolkit::reexports::calloop::{Interest, Mode, PostAction};
use smithay_client_toolkit::reexports::client::protocol::wl_data_device_manager::DndAction;
use smithay_client_toolkit::reexports::client::protocol::wl_data_source::WlDataSource;
use smithay_client_toolkit::reexports::client::{Connection, QueueHandle};
use smithay_client_toolkit::reexports::protocols::wp::primary_selection::zv1::client::zwp_primary_selection_source_v1::ZwpPrimarySelectionSourceV1 as PrimarySource;

use super::event_thread::State;
use crate::ui::effect::ClipboardKind;

const OFFERED_TYPES: [&str; 3] = ["text/plain;charset=utf-8", "UTF8_STRING", "text/plain"];

/// The texts on offer. Each stays until the compositor cancels it, since that may have refused a later one.
#[derive(Default)]
pub struct Sources {
    clipboard: Vec<(CopyPasteSource, Rc<str>)>,
    primary: Vec<(PrimarySelectionSource, Rc<str>)>,
}

impl State {
    /// Puts text on a clipboard. Without the focus, or without such a clipboard, it does nothing.
    pub fn copy(&mut self, kind: ClipboardKind, text: String) {
        let Some(seat) = self.active_seat() else { return };
        match kind {
            ClipboardKind::Clipboard => {
                let source = self.data_manager.create_copy_paste_source(&self.queue, OFFERED_TYPES);
                source.set_selection(&seat.data_device, seat.serial);
                self.sources.clipboard.push((source, text.into()));
            }
            ClipboardKind::Primary => {
                let (Some(manager), Some(device)) = (&self.primary_manager, &seat.primary_device) else { return };
                let source = manager.create_selection_source(&self.queue, OFFERED_TYPES);
                source.set_selection(device, seat.serial);
                self.sources.primary.push((source, text.into()));
            }
        }
    }

    /// Writes text to a pipe whenever that has room, so that a slow reader holds nothing up.
    fn send_text(&self, text: Rc<str>, pipe: WritePipe) {
        let pipe = File::from(OwnedFd::from(pipe));
        if rustix::io::ioctl_fionbio(&pipe, true).is_err() {
            return;
        }
        let mut sent = 0;
        let source = Generic::new(pipe, Interest::WRITE, Mode::Level);
        // If this fails the pipe is closed, and the reader gets nothing.
        let _ = self.event_loop.insert_source(source, move |_, pipe, _| {
            let mut pipe: &File = pipe;
            match pipe.write(&text.as_bytes()[sent..]) {
                Ok(length) => sent += length,
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                Err(_) => return Ok(PostAction::Remove),
            }
            Ok(if sent == text.len() { PostAction::Remove } else { PostAction::Continue })
        });
    }
}

impl DataSourceHandler for State {
    fn send_request(
        &mut self,
        _: &Connection,
        _: &QueueHandle<Self>,
        source: &WlDataSource,
        mime_type: String,
        pipe: WritePipe,
    ) {
        if let Some((_, text)) = self.sources.clipboard.iter().find(|(own, _)| own.inner() == source)
            && OFFERED_TYPES.contains(&mime_type.as_str())
        {
            self.send_text(text.clone(), pipe);
        }
    }

    fn cancelled(&mut self, _: &Connection, _: &QueueHandle<Self>, source: &WlDataSource) {
        self.sources.clipboard.retain(|(own, _)| own.inner() != source);
    }

    // The rest is about drags, and the window starts none.

    fn accept_mime(&mut self, _: &Connection, _: &QueueHandle<Self>, _: &WlDataSource, _: Option<String>) {}

    fn dnd_dropped(&mut self, _: &Connection, _: &QueueHandle<Self>, _: &WlDataSource) {}

    fn dnd_finished(&mut self, _: &Connection, _: &QueueHandle<Self>, _: &WlDataSource) {}

    fn action(&mut self, _: &Connection, _: &QueueHandle<Self>, _: &WlDataSource, _: DndAction) {}
}

impl PrimarySelectionSourceHandler for State {
    fn send_request(
        &mut self,
        _: &Connection,
        _: &QueueHandle<Self>,
        source: &PrimarySource,
        mime_type: String,
        pipe: WritePipe,
    ) {
        if let Some((_, text)) = self.sources.primary.iter().find(|(own, _)| own.inner() == source)
            && OFFERED_TYPES.contains(&mime_type.as_str())
        {
            self.send_text(text.clone(), pipe);
        }
    }

    fn cancelled(&mut self, _: &Connection, _: &QueueHandle<Self>, source: &PrimarySource) {
        self.sources.primary.retain(|(own, _)| own.inner() != source);
    }
}
