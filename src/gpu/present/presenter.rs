//! The interface that the swap chain and shared memory have in common.

use crate::gpu::Renderer;

/// How an attempt to show a frame ended.
pub enum Presented {
    Shown,
    /// The window is hidden or busy: try again later.
    NotNow,
    /// The surface or the device is lost, and the presenter has to be made again.
    Lost,
}

/// A way to show the renderer's frames on a window.
pub trait Presenter {
    /// Returns whether `present` can leave the unchanged part of the window as it is.
    fn shows_changes_alone(&self) -> bool;

    /// Describes how frames get to the window, and in which format.
    fn describe(&self) -> String;

    /// Draws and shows. `whole` says that the window may have lost its pixels, and `about_to_show`
    /// is called just before a swap.
    fn present(&mut self, renderer: &mut Renderer, whole: bool, about_to_show: &dyn Fn()) -> Presented;
}
