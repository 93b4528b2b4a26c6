//! The clipboard on X11. Text goes through arboard, which can neither list the offered types nor leave a picture
//! encoded, so all else is read here.

use std::time::Duration;

use arboard::{Clipboard, GetExtLinux, LinuxClipboardKind, SetExtLinux};
use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::xproto::{
    Atom, AtomEnum, ConnectionExt, CreateWindowAux, EventMask, GetPropertyReply, Property, Window, WindowClass,
};
use x11rb::rust_connection::RustConnection;
use x11rb::{COPY_DEPTH_FROM_PARENT, COPY_FROM_PARENT, CURRENT_TIME, NONE};

use super::choice::{Offer, Wanted, choose};
use super::transfer::Transfer;
use super::{Error, Job, check_size};
use crate::ui::effect::{ClipboardKind, Reply};

/// The most types that are looked at. An office program offers a few dozen.
const MAX_TARGETS: usize = 1024;
const DISCARD_TIMEOUT: Duration = Duration::from_secs(1);

pub fn run(clipboard: &mut Clipboard, job: Job) -> Result<Reply, Error> {
    match job {
        Job::Copy(kind, text) => {
            clipboard.set().clipboard(arboard_kind(kind)).text(text).map_err(Error::system)?;
            Ok(Reply::Done)
        }
        Job::Paste(kind) => {
            let mut selection = Selection::open(clipboard, kind)?;
            let types = selection.types()?;
            choose(&types, Wanted::from(kind), &mut selection)
        }
    }
}

fn arboard_kind(kind: ClipboardKind) -> LinuxClipboardKind {
    match kind {
        ClipboardKind::Clipboard => LinuxClipboardKind::Clipboard,
        ClipboardKind::Primary => LinuxClipboardKind::Primary,
    }
}

/// The reader of one paste. It has its own connection, so that a late answer to an earlier paste cannot reach it.
struct Selection<'a> {
    clipboard: &'a mut Clipboard,
    kind: ClipboardKind,
    connection: RustConnection,
    /// A window that is never shown, in whose properties the owner puts its answers.
    window: Window,
}

impl<'a> Selection<'a> {
    fn open(clipboard: &'a mut Clipboard, kind: ClipboardKind) -> Result<Self, Error> {
        let (connection, screen) = x11rb::connect(None).map_err(Error::system)?;
        let root = connection.setup().roots[screen].root;
        let window = connection.generate_id().map_err(Error::system)?;
        let events = CreateWindowAux::new().event_mask(EventMask::PROPERTY_CHANGE);
        let class = WindowClass::INPUT_ONLY;
        connection.create_window(
            COPY_DEPTH_FROM_PARENT,
            window,
            root,
            0,
            0,
            1,
            1,
            0,
            class,
            COPY_FROM_PARENT,
            &events,
        )?;
        Ok(Self { clipboard, kind, connection, window })
    }

    /// Asks the owner which types it offers.
    fn types(&mut self) -> Result<Vec<String>, Error> {
        let targets = self.read("TARGETS")?;
        if targets.is_empty() {
            // A simple owner may have text without saying so.
            return Ok(vec!["UTF8_STRING".to_owned()]);
        }
        let mut requests = Vec::new();
        for atom in targets.as_chunks().0.iter().take(MAX_TARGETS) {
            requests.push(self.connection.get_atom_name(Atom::from_ne_bytes(*atom))?);
        }
        let replies = requests.into_iter().filter_map(|request| request.reply().ok());
        Ok(replies.map(|reply| String::from_utf8_lossy(&reply.name).into_owned()).collect())
    }

    fn atom(&self, name: &str) -> Result<Atom, Error> {
        Ok(self.connection.intern_atom(false, name.as_bytes())?.reply()?.atom)
    }

    fn next_event(&self, transfer: &Transfer) -> Result<Event, Error> {
        self.connection.flush()?;
        loop {
            // Events that keep coming must not outlast the deadline either.
            transfer.time_left()?;
            if let Some(event) = self.connection.poll_for_event()? {
                return Ok(event);
            }
            transfer.wait_for(self.connection.stream())?;
        }
    }

    /// Asks for a property's type and size, without its value.
    fn peek(&self, property: Atom) -> Result<GetPropertyReply, Error> {
        Ok(self.connection.get_property(false, self.window, property, AtomEnum::ANY, 0, 0)?.reply()?)
    }

    /// Reads a property, unless it is too large, and deletes it, which tells the owner to go on.
    fn take(&self, property: Atom, transfer: &Transfer) -> Result<GetPropertyReply, Error> {
        let head = self.peek(property)?;
        transfer.check_room(head.bytes_after as usize)?;
        let words = head.bytes_after.div_ceil(4);
        Ok(self.connection.get_property(true, self.window, property, AtomEnum::ANY, 0, words)?.reply()?)
    }

    /// Reads a large content, which comes as one value of the property after another, up to an empty one.
    fn read_chunks(&self, property: Atom, transfer: &mut Transfer) -> Result<(), Error> {
        loop {
            self.wait_for_chunk(property, transfer)?;
            let chunk = self.take(property, transfer)?;
            // A property that was appended to twice is already gone when its second event is read.
            if chunk.value.is_empty() && chunk.type_ != NONE {
                return Ok(());
            }
            transfer.append(&chunk.value)?;
        }
    }

    /// Lets the owner send the rest, unread. X11 cannot cancel a transfer, and some owners answer nobody until it ends.
    fn discard_chunks(&self, property: Atom) -> Result<(), Error> {
        let transfer = Transfer::with_timeout(DISCARD_TIMEOUT);
        loop {
            let head = self.peek(property)?;
            if head.type_ != NONE {
                self.connection.delete_property(self.window, property)?.check()?;
                if head.bytes_after == 0 {
                    return Ok(());
                }
            }
            self.wait_for_chunk(property, &transfer)?;
        }
    }

    fn wait_for_chunk(&self, property: Atom, transfer: &Transfer) -> Result<(), Error> {
        loop {
            if let Event::PropertyNotify(change) = self.next_event(transfer)?
                && change.atom == property
                && change.state == Property::NEW_VALUE
            {
                return Ok(());
            }
        }
    }
}

impl Offer for Selection<'_> {
    fn read(&mut self, mime_type: &str) -> Result<Vec<u8>, Error> {
        let selection = match self.kind {
            ClipboardKind::Clipboard => self.atom("CLIPBOARD")?,
            ClipboardKind::Primary => AtomEnum::PRIMARY.into(),
        };
        let target = self.atom(mime_type)?;
        let incremental = self.atom("INCR")?;
        let property = self.atom("ZCODER_PASTE")?;
        self.connection.convert_selection(self.window, selection, target, property, CURRENT_TIME)?;

        let mut transfer = Transfer::start();
        let answer = loop {
            if let Event::SelectionNotify(answer) = self.next_event(&transfer)? {
                break answer;
            }
        };
        if answer.property == NONE {
            return Ok(Vec::new());
        }
        let first = self.take(property, &transfer)?;
        if first.type_ != incremental {
            return Ok(first.value);
        }
        let announced_bytes = first.value32().and_then(|mut values| values.next()).unwrap_or(0);
        let result =
            transfer.check_room(announced_bytes as usize).and_then(|()| self.read_chunks(property, &mut transfer));
        if result == Err(Error::TooLarge) {
            // The paste is refused whether or not this reaches the end.
            let _ = self.discard_chunks(property);
        }
        result.map(|()| transfer.into_bytes())
    }

    fn read_text(&mut self, _: &str) -> Result<String, Error> {
        match self.clipboard.get().clipboard(arboard_kind(self.kind)).text() {
            Ok(text) => check_size(text.len()).map(|()| text),
            Err(arboard::Error::ContentNotAvailable) => Ok(String::new()),
            Err(error) => Err(Error::system(error)),
        }
    }
}

impl From<x11rb::errors::ConnectionError> for Error {
    fn from(error: x11rb::errors::ConnectionError) -> Self {
        Self::system(error)
    }
}

impl From<x11rb::errors::ReplyError> for Error {
    fn from(error: x11rb::errors::ReplyError) -> Self {
        Self::system(error)
    }
}
