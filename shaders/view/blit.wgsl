// Draws rectangles of a texture, texel for pixel. See `draw/display/blit.rs`.
struct Corner {
    @builtin(position) position: vec4f,
    @location(0) @interpolate(linear) texel: vec2f,
    @location(1) @interpolate(flat) tint: vec4f,
}

@group(0) @binding(0) var picture: texture_2d<f32>;

// Rectangles are their top left and bottom right corners; `place` is in shares of the screen.
@vertex
fn corner(
    @builtin(vertex_index) number: u32,
    @location(0) place: vec4f,
    @location(1) texels: vec4f,
    @location(2) tint: vec4f,
) -> Corner {
    let is_far = vec2(number % 2u == 1u, number >= 2u);
    let at = select(place.xy, place.zw, is_far);
    return Corner(vec4f(2.0 * at.x - 1.0, 1.0 - 2.0 * at.y, 0.0, 1.0), select(texels.xy, texels.zw, is_far), tint);
}

@fragment
fn pixel(here: Corner) -> @location(0) vec4f {
    let colour = textureLoad(picture, vec2i(here.texel), 0) * here.tint;
{% if is_srgb %}
    // The target will encode it again.
    let curved = pow((colour.rgb + 0.055) / 1.055, vec3f(2.4));
    return vec4f(select(curved, colour.rgb / 12.92, colour.rgb < vec3f(0.04045)), colour.a);
{% else %}
    return colour;
{% endif %}
}
