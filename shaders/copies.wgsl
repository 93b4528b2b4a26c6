// Copies cells from their tiles, pixel for pixel. Both textures have the same format, and nothing is blended.

@group(0) @binding(0) var tiles: texture_2d<f32>;
// The width and height of the target, padded to the least size of a uniform.
@group(0) @binding(1) var<uniform> size: vec4<f32>;

struct Cell {
    // Left, top, right and bottom, in pixels of the target.
    @location(0) edges: vec4<u32>,
    // From a pixel of the target to that of the tile.
    @location(1) offset: vec2<i32>,
}

struct Corner {
    @builtin(position) position: vec4<f32>,
    @location(0) @interpolate(flat, either) offset: vec2<i32>,
}

@vertex
fn corner(@builtin(vertex_index) index: u32, cell: Cell) -> Corner {
    let far = vec2((index & 1u) != 0u, (index & 2u) != 0u);
    let place = vec2<f32>(select(cell.edges.xy, cell.edges.zw, far)) / size.xy;
    return Corner(vec4(2.0 * place.x - 1.0, 1.0 - 2.0 * place.y, 0.0, 1.0), cell.offset);
}

@fragment
fn copied(corner: Corner) -> @location(0) vec4<f32> {
    return textureLoad(tiles, vec2<i32>(corner.position.xy) + corner.offset, 0);
}
