//! The ways of showing the renderer's kept texture on a window have this in common.

use crate::gpu::Renderer;

pub enum Presented {
    Shown,
    /// The window is hidden or busy: try again later.
    NotNow,
    /// The screen has to be made again.
    Lost,
}

pub trait Presenter {
    /// Whether `present` can leave the unchanged part of the window as it is.
    fn shows_changes_alone(&self) -> bool;

    /// How frames get to the window, and in which format.
    fn describe(&self) -> String;

    /// Draws and shows. `whole` says that the window may have lost its pixels, and `about_to_show`
    /// is called just before a swap.
    fn present(&mut self, renderer: &mut Renderer, whole: bool, about_to_show: &dyn Fn()) -> Presented;
}
