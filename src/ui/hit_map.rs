//! Finds what is under the pointer, in the frame that the user is looking at.

use super::canvas::frame::{Hit, Point, Target};

/// The clickable areas of the last frame, each with the layer that painted it.
#[derive(Default)]
pub struct HitMap {
    hits: Vec<Hit>,
    /// How many layers were open in that frame.
    layer_count: usize,
    /// The stack index of the layer that is being offered input.
    addressee: Option<usize>,
}

impl HitMap {
    pub fn update(&mut self, hits: &[Hit], layer_count: usize) {
        hits.clone_into(&mut self.hits);
        self.layer_count = layer_count;
    }

    /// Returns whether a stack of so many layers is the one that was painted. If not, its indices mean other layers.
    pub fn matches_stack(&self, layer_count: usize) -> bool {
        self.layer_count == layer_count
    }

    /// Sets the layer whose areas [`own_target_at`](Self::own_target_at) finds. With `None` it finds nothing.
    pub fn set_addressee(&mut self, layer: Option<usize>) {
        self.addressee = layer;
    }

    fn hit_at(&self, point: Point) -> Option<&Hit> {
        self.hits.iter().rfind(|hit| hit.contains(point))
    }

    pub fn target_at(&self, point: Point) -> Option<Target> {
        self.hit_at(point).map(|hit| hit.target)
    }

    /// Returns what is at `point`, unless a layer has painted it. An approval has the same kinds of target as the review.
    pub fn panel_target_at(&self, point: Point) -> Option<Target> {
        self.hit_at(point).filter(|hit| hit.layer.is_none()).map(|hit| hit.target)
    }

    /// Returns what is at `point`, provided that the layer being offered input painted it. Every dialog numbers its
    /// choices from 0, so one must never take another's click for its own.
    pub fn own_target_at(&self, point: Point) -> Option<Target> {
        self.hit_at(point).filter(|hit| hit.layer.is_some() && hit.layer == self.addressee).map(|hit| hit.target)
    }

    pub fn is_on_dialog(&self, point: Point) -> bool {
        self.own_target_at(point).is_some()
    }

    /// Returns a point of an area that no other area covers.
    pub fn uncovered_point(&self, hit: &Hit) -> Option<Point> {
        hit.points().find(|point| self.hit_at(*point) == Some(hit))
    }
}
