//! All that lives only as long as one window of the window system.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use winit::dpi::{LogicalSize, PhysicalPosition, PhysicalSize};
use winit::event::{ElementState, Ime, Modifiers, MouseButton, MouseScrollDelta, WindowEvent};
use winit::event_loop::{ActiveEventLoop, EventLoopProxy};
#[cfg(not(target_os = "macos"))]
use winit::platform::{startup_notify::WindowAttributesExtStartupNotify, x11::WindowAttributesExtX11};
#[cfg(not(target_os = "macos"))]
use winit::window::ActivationToken;
use winit::window::{CursorIcon, Fullscreen, Window};

use super::UserEvent;
use super::accessibility::Accessibility;
use super::desktop::visibility::{Placement, WindowSystem};
use super::keyboard::{self, KeyPress};
use super::title_bar::TitleBar;
use crate::gpu::{Geometry, Presenter};
use crate::ui::canvas::frame::{Frame, Point, PointerShape};
use crate::ui::input::{Input, Platform, Preedit};
use crate::window::services::APPLICATION;

const ROWS_PER_NOTCH: f64 = 3.0;
/// A display that states a lower rate is not believed.
const MIN_REFRESH_MILLIHERTZ: u32 = 20_000;
/// The time between frames on a display that does not tell its rate.
pub const DEFAULT_FRAME_INTERVAL: Duration = Duration::from_micros(16_667);

/// Shrinks a size that is too large for the screen, leaving room for the window's frame and the desktop's panels. A
/// Wayland compositor sees to that itself.
fn fit_to_screen([width, height]: [u32; 2], event_loop: &ActiveEventLoop) -> [u32; 2] {
    let monitors = event_loop.available_monitors().filter(|_| WindowSystem::of(event_loop) != WindowSystem::Wayland);
    let sizes = monitors.map(|monitor| monitor.size().to_logical::<u32>(monitor.scale_factor()));
    match sizes.filter(|size| size.height > 0).max_by_key(|size| size.height) {
        Some(screen) if width > screen.width || height > screen.height => {
            [width.min(screen.width * 9 / 10), height.min(screen.height * 17 / 20)]
        }
        _ => [width, height],
    }
}

/// One winit window, with its presenter and the state of its input.
pub struct OsWindow {
    /// The presenter is declared before `window`, so that it is dropped first.
    pub presenter: Option<Box<dyn Presenter>>,
    pub window: Arc<Window>,
    pub accessibility: Accessibility,
    /// The time between two of the display's frames.
    pub frame_interval: Duration,
    modifiers: Modifiers,
    pointer: Point,
    pointer_shape: PointerShape,
    /// What a touchpad has sent that is less than a pixel.
    wheel_remainder: f64,
    composing: bool,
    title_bar: TitleBar,
    /// The left and top of the text cursor in pixels, as the input method was last told.
    caret: Option<[i32; 2]>,
}

impl OsWindow {
    #[cfg_attr(target_os = "macos", expect(unused_variables, reason = "macOS has no activation tokens"))]
    pub fn open(
        event_loop: &ActiveEventLoop,
        proxy: EventLoopProxy<UserEvent>,
        placement: Placement,
        token: Option<String>,
    ) -> Result<Self> {
        // AccessKit's adapter has to exist before the window is first shown.
        let attributes = Window::default_attributes()
            .with_title(APPLICATION)
            .with_inner_size(LogicalSize::<u32>::from(fit_to_screen(placement.size, event_loop)))
            .with_maximized(placement.maximised)
            .with_fullscreen(placement.full_screen.then_some(Fullscreen::Borderless(None)))
            .with_visible(false);
        #[cfg(not(target_os = "macos"))]
        let attributes = attributes.with_name(APPLICATION, APPLICATION);
        #[cfg(not(target_os = "macos"))]
        let attributes = match token {
            Some(token) => attributes.with_activation_token(ActivationToken::from_raw(token)),
            None => attributes,
        };
        let window = event_loop
            .create_window(attributes)
            .with_context(|| format!("cannot open a window; {}", super::WITHOUT_WINDOW))?;
        let accessibility = Accessibility::new(event_loop, &window, proxy.clone());
        let window = Arc::new(window);
        let waker = Arc::new(move || _ = proxy.send_event(UserEvent::Wake));
        // The input method stays on: turning it off would drop a composition and reset fcitx to its first input method.
        window.set_ime_allowed(true);
        window.set_visible(true);
        Ok(Self {
            presenter: None,
            title_bar: TitleBar::new(window.clone(), APPLICATION, waker),
            window,
            accessibility,
            frame_interval: DEFAULT_FRAME_INTERVAL,
            modifiers: Modifiers::default(),
            pointer: Point::default(),
            pointer_shape: PointerShape::Arrow,
            wheel_remainder: 0.0,
            composing: false,
            caret: None,
        })
    }

    /// Reads the display's refresh rate again, as the window may be on another display now.
    pub fn note_display(&mut self) {
        let rate = self.window.current_monitor().and_then(|monitor| monitor.refresh_rate_millihertz());
        self.frame_interval = rate
            .filter(|rate| *rate >= MIN_REFRESH_MILLIHERTZ)
            .map_or(DEFAULT_FRAME_INTERVAL, |rate| Duration::from_secs(1000) / rate);
    }

    /// Returns the interface's input for one of winit's events, if there is any.
    pub fn input(&mut self, event: WindowEvent, geometry: Geometry, is_in_terminal: bool) -> Option<Input> {
        match event {
            WindowEvent::ModifiersChanged(modifiers) => self.modifiers = modifiers,
            // Synthetic presses replay the keys that were held when the focus came.
            WindowEvent::KeyboardInput { event, is_synthetic: false, .. } if !self.composing => {
                return KeyPress::new(&event, self.modifiers)?.translate(Platform::HOST, is_in_terminal);
            }
            WindowEvent::Ime(Ime::Commit(text)) => return Some(Input::Text(text)),
            WindowEvent::Ime(ime @ (Ime::Preedit(..) | Ime::Disabled)) => {
                let preedit = match ime {
                    Ime::Preedit(text, cursor) => Preedit { text, caret: cursor.map(|(_, end)| end) },
                    _ => Preedit::default(),
                };
                self.composing = !preedit.is_empty();
                return Some(Input::Preedit(preedit));
            }
            WindowEvent::CloseRequested => return Some(Input::CloseRequested),
            WindowEvent::Focused(focused) => return Some(Input::WindowFocus(focused)),
            WindowEvent::CursorMoved { position, .. } => {
                self.pointer = geometry.point(position.x, position.y);
                return Some(Input::Motion(self.pointer));
            }
            WindowEvent::CursorLeft { .. } => return Some(Input::PointerLeft),
            WindowEvent::MouseInput { state, button, .. } => {
                let point = self.pointer;
                let shift = self.modifiers.state().shift_key();
                let ctrl = keyboard::is_link_modifier(self.modifiers.state());
                return match (button, state) {
                    (MouseButton::Left, ElementState::Pressed) => Some(Input::Press { point, shift, ctrl }),
                    (MouseButton::Left, ElementState::Released) => Some(Input::Release),
                    (MouseButton::Middle, ElementState::Pressed) => Some(Input::MiddlePress(point)),
                    (MouseButton::Right, ElementState::Pressed) => Some(Input::RightPress(point)),
                    (MouseButton::Middle | MouseButton::Right, ElementState::Released) => Some(Input::OtherRelease),
                    _ => None,
                };
            }
            WindowEvent::DroppedFile(path) => return Some(Input::Dropped(path)),
            WindowEvent::MouseWheel { delta, .. } => {
                let upwards = match delta {
                    MouseScrollDelta::LineDelta(_, notches) => {
                        f64::from(notches) * ROWS_PER_NOTCH * f64::from(geometry.cell.height)
                    }
                    MouseScrollDelta::PixelDelta(pixels) => pixels.y,
                };
                let downwards = self.wheel_remainder - upwards;
                self.wheel_remainder = downwards.fract();
                return Some(Input::Wheel { point: self.pointer, pixels: downwards as isize });
            }
            _ => {}
        }
        None
    }

    /// Passes on the parts of a frame that are not pixels.
    pub fn describe(&mut self, frame: &Frame, geometry: Geometry) {
        self.title_bar.show(frame);
        if std::mem::replace(&mut self.pointer_shape, frame.pointer) != frame.pointer {
            self.window.set_cursor(match frame.pointer {
                PointerShape::Arrow => CursorIcon::Default,
                PointerShape::Text => CursorIcon::Text,
                PointerShape::Hand => CursorIcon::Pointer,
                PointerShape::Resize => CursorIcon::ColResize,
            });
        }
        let caret = frame.caret.map(|caret| geometry.pixels(caret.columns(), caret.y..caret.bottom()));
        if let Some(area) = caret
            && self.caret != Some([area.left, area.top])
        {
            self.caret = Some([area.left, area.top]);
            // X11 takes one point, under which the candidates go.
            let top = if WindowSystem::of(&*self.window) == WindowSystem::X11 { area.bottom } else { area.top };
            self.window.set_ime_cursor_area(
                PhysicalPosition::new(area.left, top),
                PhysicalSize::new(geometry.cell.width, geometry.cell.height),
            );
        }
        self.accessibility.show(frame, geometry);
    }
}
