//! Draws large rectangles with a shader that does nothing else. A driver that runs on the CPU
//! takes every branch of egui's own, which costs it about ten times as much for each pixel.

use std::sync::Arc;

use eframe::egui_wgpu::{Callback, CallbackResources, CallbackTrait};
use egui::emath::GuiRounding;
use egui::epaint::RectShape;
use egui::{Color32, CornerRadius, PaintCallbackInfo, Rect, Shape, pos2};
use serde_json::json;

use crate::compute::gpu::Gpu;
use crate::compute::shader::Shader;

/// A smaller fill, in square points, is not worth a draw of its own.
const LEAST_FILL: f32 = 10_000.0;

/// Where egui draws: the device, and what draws on its kind of target.
#[derive(Clone)]
pub struct Screen {
    pub gpu: Arc<Gpu>,
    pipeline: wgpu::RenderPipeline,
}

/// Some texels of a texture, and where they go, in points.
pub(super) struct Part {
    pub texels: Rect,
    pub place: Rect,
}

/// A plugin for egui that draws the plain backgrounds of panels.
pub struct Backgrounds {
    screen: Screen,
    white: wgpu::BindGroup,
}

struct Blit {
    screen: Screen,
    texture: wgpu::BindGroup,
    parts: Vec<Part>,
    tint: Color32,
}

/// The arguments of `corner` in `blit.wgsl`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Instance {
    place: [f32; 4],
    texels: [f32; 4],
    tint: [u8; 4],
}

impl Screen {
    pub fn new(gpu: Arc<Gpu>, format: wgpu::TextureFormat) -> Self {
        let shader = Shader::new("view/blit.wgsl", json!({ "is_srgb": format.is_srgb() }));
        let source = wgpu::ShaderSource::Wgsl(shader.wgsl().expect("it is built in").into());
        let label = Some(shader.name());
        let module =
            gpu.device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source });
        let instances = wgpu::VertexBufferLayout {
            array_stride: size_of::<Instance>() as u64,
            step_mode: wgpu::VertexStepMode::Instance,
            attributes: &wgpu::vertex_attr_array![0 => Float32x4, 1 => Float32x4, 2 => Unorm8x4],
        };
        let blend = Some(wgpu::BlendState::PREMULTIPLIED_ALPHA_BLENDING);
        let pipeline = gpu.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label,
            layout: None,
            vertex: wgpu::VertexState {
                module: &module,
                entry_point: None,
                compilation_options: Default::default(),
                buffers: &[Some(instances)],
            },
            primitive: wgpu::PrimitiveState {
                topology: wgpu::PrimitiveTopology::TriangleStrip,
                ..Default::default()
            },
            depth_stencil: None,
            multisample: Default::default(),
            fragment: Some(wgpu::FragmentState {
                module: &module,
                entry_point: None,
                compilation_options: Default::default(),
                targets: &[Some(wgpu::ColorTargetState { blend, ..format.into() })],
            }),
            multiview_mask: None,
            cache: None,
        });
        Self { gpu, pipeline }
    }

    /// `texture` has premultiplied colours.
    pub(super) fn bind(&self, texture: &wgpu::TextureView) -> wgpu::BindGroup {
        let resource = wgpu::BindingResource::TextureView(texture);
        self.gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some("blit"),
            layout: &self.pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource }],
        })
    }

    pub(super) fn blit(&self, texture: &wgpu::BindGroup, parts: Vec<Part>, tint: Color32) -> Shape {
        let whole = parts.iter().fold(Rect::NOTHING, |whole, part| whole | part.place);
        let blit = Blit { screen: self.clone(), texture: texture.clone(), parts, tint };
        Callback::new_paint_callback(whole, blit).into()
    }
}

impl CallbackTrait for Blit {
    fn paint(
        &self,
        info: PaintCallbackInfo,
        pass: &mut wgpu::RenderPass<'static>,
        _: &CallbackResources,
    ) {
        let [width, height] = info.screen_size_px.map(|side| side as f32);
        let corners =
            |Rect { min, max }, [x, y]: [f32; 2]| [min.x * x, min.y * y, max.x * x, max.y * y];
        let to_shares = [width, height].map(|side| info.pixels_per_point / side);
        let instance = |part: &Part| Instance {
            place: corners(part.place, to_shares),
            texels: corners(part.texels, [1.0; 2]),
            tint: self.tint.to_array(),
        };
        let instances: Vec<_> = self.parts.iter().map(instance).collect();
        pass.set_viewport(0.0, 0.0, width, height, 0.0, 1.0);
        pass.set_pipeline(&self.screen.pipeline);
        pass.set_bind_group(0, &self.texture, &[]);
        pass.set_vertex_buffer(0, self.screen.gpu.constant(&instances).raw().slice(..));
        pass.draw(0..4, 0..instances.len() as u32);
    }
}

impl Backgrounds {
    pub fn new(screen: &Screen) -> Self {
        let white = screen.gpu.image("white", [1, 1], wgpu::TextureFormat::Rgba8Unorm);
        let (texture, layout) = (white.texture(), Default::default());
        screen.gpu.queue.write_texture(texture.as_image_copy(), &[255; 4], layout, texture.size());
        Self { screen: screen.clone(), white: screen.bind(&white) }
    }

    fn take_over(&self, shape: &mut Shape, density: f32) {
        match shape {
            Shape::Vec(shapes) => {
                shapes.iter_mut().for_each(|shape| self.take_over(shape, density))
            }
            Shape::Rect(fill) if is_background(fill) => {
                let texels = Rect::from_pos(pos2(0.5, 0.5));
                let part = Part { texels, place: fill.rect.round_to_pixels(density) };
                *shape = self.screen.blit(&self.white, vec![part], fill.fill);
            }
            _ => {}
        }
    }
}

impl egui::Plugin for Backgrounds {
    fn debug_name(&self) -> &'static str {
        "backgrounds"
    }

    fn output_hook(&mut self, _: &egui::Context, output: &mut egui::FullOutput) {
        for clipped in &mut output.shapes {
            self.take_over(&mut clipped.shape, output.pixels_per_point);
        }
    }
}

fn is_background(shape: &RectShape) -> bool {
    let is_plain = shape.corner_radius == CornerRadius::ZERO
        && shape.stroke.is_empty()
        && shape.brush.is_none()
        && (shape.blur_width, shape.angle) == (0.0, 0.0);
    let is_large =
        shape.rect.is_finite() && shape.rect.is_positive() && shape.rect.area() >= LEAST_FILL;
    is_plain && is_large && shape.fill != Color32::TRANSPARENT
}
