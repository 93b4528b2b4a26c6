// Copies the kept texture pixel for pixel, for surfaces that cannot be the target of a plain copy.

@group(0) @binding(0) var kept: texture_2d<f32>;

// One triangle that covers the whole target.
@vertex
fn corner(@builtin(vertex_index) index: u32) -> @builtin(position) vec4<f32> {
    return vec4(f32(index & 1u) * 4.0 - 1.0, f32(index & 2u) * 2.0 - 1.0, 0.0, 1.0);
}

@fragment
fn raw(@builtin(position) position: vec4<f32>) -> @location(0) vec4<f32> {
    return vec4(textureLoad(kept, vec2<i32>(position.xy), 0).rgb, 1.0);
}

// An sRGB or float target takes linear light, so the bytes are decoded first.
@fragment
fn decoded(@builtin(position) position: vec4<f32>) -> @location(0) vec4<f32> {
    let encoded = textureLoad(kept, vec2<i32>(position.xy), 0).rgb;
    let curved = pow((encoded + 0.055) / 1.055, vec3(2.4));
    return vec4(select(curved, encoded / 12.92, encoded <= vec3(0.04045)), 1.0);
}
