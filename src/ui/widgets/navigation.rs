//! The arithmetic of moving through a list, which fields, menus and searches share.

/// Returns the index after or before `index` among `count`, going round at the ends.
pub fn neighbour(index: usize, count: usize, forwards: bool) -> usize {
    let count = count.max(1);
    (index + if forwards { 1 } else { count - 1 }) % count
}

/// Returns the first row of a view of this height, after scrolling from `top` as little as shows `row`.
pub fn top_showing(row: usize, top: usize, height: usize) -> usize {
    top.clamp((row + 1).saturating_sub(height.max(1)), row)
}
