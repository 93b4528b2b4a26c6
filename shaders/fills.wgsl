// Solid rectangles: backgrounds, underlines, strikes and the cursor.
// The target is not an sRGB format, so the theme's bytes are stored as they are.

struct Fill {
    // Left, top, right and bottom as fractions of the target. They fall on whole pixels.
    @location(0) edges: vec4<f32>,
    @location(1) colour: vec4<f32>,
}

struct Corner {
    @builtin(position) position: vec4<f32>,
    @location(0) @interpolate(flat, either) colour: vec4<f32>,
}

@vertex
fn corner(@builtin(vertex_index) index: u32, fill: Fill) -> Corner {
    let far = vec2((index & 1u) != 0u, (index & 2u) != 0u);
    let place = select(fill.edges.xy, fill.edges.zw, far);
    return Corner(vec4(2.0 * place.x - 1.0, 1.0 - 2.0 * place.y, 0.0, 1.0), fill.colour);
}

@fragment
fn solid(corner: Corner) -> @location(0) vec4<f32> {
    return corner.colour;
}
