//! What winit leaves out on X11: a key for the whole desktop, and a focus that comes at once.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use x11rb::connection::Connection;
use x11rb::properties::{WmSizeHints, WmSizeHintsSpecification};
use x11rb::protocol::Event;
use x11rb::protocol::xproto::*;
use x11rb::rust_connection::RustConnection;
use x11rb::{CURRENT_TIME, NONE};

use crate::config::Hotkey;

/// The source in `_NET_ACTIVE_WINDOW` that says the user has asked, so no guard against stolen focus applies.
const FROM_PAGER: u32 = 2;
const ALL_DESKTOPS: u32 = u32::MAX;
const GRAB_RETRY_DELAY: Duration = Duration::from_millis(300);

/// A connection of our own to the X server, beside winit's.
pub struct X11 {
    connection: RustConnection,
    root: Window,
}

impl X11 {
    pub fn connect() -> Result<Self> {
        let (connection, screen) = x11rb::connect(None)?;
        Ok(Self { root: connection.setup().roots[screen].root, connection })
    }

    fn atom(&self, name: &str) -> Result<Atom> {
        Ok(self.connection.intern_atom(false, name.as_bytes())?.reply()?.atom)
    }

    /// Asks the server whether the window has the focus. While a hotkey is held, the window itself is told that it has
    /// not.
    pub fn has_focus(&self, window: Window) -> Result<bool> {
        Ok(self.connection.get_input_focus()?.reply()?.focus == window)
    }

    pub fn hide(&self, window: Window) -> Result<()> {
        Ok(self.connection.unmap_window(window)?.check()?)
    }

    /// Shows and focuses the window; one connection keeps the requests in order. `place` is where its frame was when it
    /// was hidden.
    pub fn show(&self, window: Window, place: Option<(i32, i32)>) -> Result<()> {
        let connection = &self.connection;
        if let Some((x, y)) = place {
            let hints = WmSizeHints::get_normal_hints(connection, window)?.reply()?.unwrap_or_default();
            WmSizeHints { position: Some((WmSizeHintsSpecification::UserSpecified, x, y)), ..hints }
                .set_normal_hints(connection, window)?;
            connection.configure_window(window, &ConfigureWindowAux::new().x(x).y(y))?;
        }
        connection.map_window(window)?;
        if self.cardinal(self.root, "_NET_SUPPORTING_WM_CHECK")?.is_none() {
            connection.configure_window(window, &ConfigureWindowAux::new().stack_mode(StackMode::ABOVE))?;
            return Ok(connection.set_input_focus(InputFocus::PARENT, window, CURRENT_TIME)?.check()?);
        }
        let own = self.cardinal(window, "_NET_WM_DESKTOP")?.filter(|desktop| *desktop != ALL_DESKTOPS);
        if let (Some(_), Some(current)) = (own, self.cardinal(self.root, "_NET_CURRENT_DESKTOP")?) {
            self.ask_manager(window, "_NET_WM_DESKTOP", [current, FROM_PAGER])?;
        }
        self.ask_manager(window, "_NET_ACTIVE_WINDOW", [FROM_PAGER, CURRENT_TIME])
    }

    /// Reads a property that holds one number.
    fn cardinal(&self, window: Window, property: &str) -> Result<Option<u32>> {
        let reply = self.connection.get_property(false, window, self.atom(property)?, AtomEnum::ANY, 0, 1)?.reply()?;
        Ok(reply.value32().and_then(|mut numbers| numbers.next()))
    }

    fn ask_manager(&self, window: Window, request: &str, [first, second]: [u32; 2]) -> Result<()> {
        let message = ClientMessageEvent::new(32, window, self.atom(request)?, [first, second, NONE, 0, 0]);
        let mask = EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY;
        Ok(self.connection.send_event(false, self.root, mask, message)?.check()?)
    }

    fn grab(&self, hotkey: &Hotkey) -> Result<()> {
        let connection = &self.connection;
        let setup = self.connection.setup();
        let mapping =
            connection.get_keyboard_mapping(setup.min_keycode, setup.max_keycode - setup.min_keycode + 1)?.reply()?;
        let mut keys = mapping.keysyms.chunks(mapping.keysyms_per_keycode.max(1).into());
        let code = keys.position(|symbols| symbols.contains(&hotkey.keysym)).context("the keyboard has no such key")?;
        connection.ungrab_key(Grab::ANY, self.root, ModMask::ANY)?;
        // Caps Lock and Num Lock count as modifiers.
        for locks in [ModMask::default(), ModMask::LOCK, ModMask::M2, ModMask::LOCK | ModMask::M2] {
            let modifiers = locks | hotkey.modifiers;
            let code = setup.min_keycode + code as u8;
            let grabbed =
                connection.grab_key(false, self.root, modifiers, code, GrabMode::ASYNC, GrabMode::ASYNC)?.check();
            ensure!(grabbed.is_ok(), "another program has taken it");
        }
        Ok(())
    }

    /// Grabs the hotkey, and calls `pressed` for each press. It sleeps in between, and returns only with a failure.
    pub fn watch(&self, hotkey: &Hotkey, pressed: impl Fn()) -> Result<()> {
        // The server may not have seen yet that the key's last owner is gone.
        self.grab(hotkey).or_else(|_| {
            std::thread::sleep(GRAB_RETRY_DELAY);
            self.grab(hotkey)
        })?;
        tracing::debug!("the hotkey is ours");
        let mut released = None;
        loop {
            match self.connection.wait_for_event()? {
                // A held key repeats as a release and a press at one time.
                Event::KeyPress(press) if released != Some(press.time) => pressed(),
                Event::KeyRelease(release) => released = Some(release.time),
                // If the new layout lacks the key, the old grab stays.
                Event::MappingNotify(change) if change.request == Mapping::KEYBOARD => _ = self.grab(hotkey),
                _ => {}
            }
        }
    }
}
