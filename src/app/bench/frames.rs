//! Times frames from end to end, through the window's own threads and drawing code.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::compute::gpu::Gpu;
use crate::draw::export::GridRenderer;
use crate::math::conv::Activation;
use crate::math::tensor::{Frame, Precision, Rgb8};
use crate::model::evaluation::{Live, Request, ViewData};
use crate::model::scene::{Kind, Layer, LayerId, Scene, View};
use crate::source::{self, Sample};

const TIME_FOR_A_CASE: Duration = Duration::from_secs(3);
const MOST_FRAMES: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum FrameCase {
    /// The first launch's layer on a new 512×512 frame each time, drawn at 1280×720.
    FirstLaunch,
    /// Three 3×3 layers of 32 maps on a new 1080p frame each time, drawn at 2560×1440.
    #[strum(to_string = "video-1080p")]
    Video,
    /// The same, while the first layer's dilation and stride change on every frame.
    #[strum(to_string = "slider-1080p")]
    Slider,
}

pub struct FrameTimes {
    pub median: Duration,
    pub worst: Duration,
    /// The layers' own GPU time in the last frame.
    pub layers: Duration,
    pub frames: usize,
}

impl FrameCase {
    pub fn measure(self, gpu: &Arc<Gpu>, precision: Precision) -> Result<FrameTimes> {
        let mut scene = Scene { precision, ..Scene::default() };
        let (size, screen) = if self == Self::FirstLaunch {
            ([512, 512], [1280, 720])
        } else {
            ([1080, 1920], [2560, 1440])
        };
        if self != Self::FirstLaunch {
            let activation = Activation::LeakyRelu { slope: 0.1 };
            scene.layers = vec![Layer { maps: 32, activation, ..Layer::typical(Kind::Conv, 3) }; 3];
        }
        let view = View { layer: LayerId::HandBuilt(scene.layers.len() - 1), ..View::default() };
        let photo = |sample: Sample| {
            Frame::from(Rgb8::of(&source::resize(&sample.tensor(), size[0], size[1]), 0))
        };
        let frames = [Sample::Astronaut, Sample::Coffee].map(photo);

        let (wake, woken) = mpsc::channel();
        let mut live = Live::new(gpu.clone(), move || wake.send(()).unwrap_or_default());
        let mut camera = GridRenderer::new(gpu.clone(), egui::Theme::Dark);
        let mut show = |scene: &Scene, i: usize, is_at_rest: bool| -> Result<Arc<ViewData>> {
            let request = Request {
                is_moving: true,
                ..Request::still(scene.clone(), frames[i % 2].clone(), &view)
            };
            loop {
                live.ask(request.clone(), true);
                let answer =
                    live.take_answer(is_at_rest).map(|answer| answer.result).transpose()?;
                if let Some(view_data) =
                    answer.filter(|view_data| view_data.request.frame.is(&request.frame))
                {
                    camera.draw(&view_data, &view, screen, 1.0)?;
                    return Ok(view_data);
                }
                woken.recv()?;
            }
        };

        // The window is at rest first, as it would be, until its specialised shaders are in.
        let (mut i, start) = (0, Instant::now());
        while !show(&scene, i, true)?.snapshot.awaited().is_empty()
            && start.elapsed() < TIME_FOR_A_CASE
        {
            i += 1;
        }
        let first = i + 1;
        let (start, mut times, mut layers) = (Instant::now(), Vec::new(), Duration::ZERO);
        while times.is_empty() || (times.len() < MOST_FRAMES && start.elapsed() < TIME_FOR_A_CASE) {
            let (i, began) = (first + times.len(), Instant::now());
            if self == Self::Slider {
                (scene.layers[0].dilation, scene.layers[0].stride) =
                    ([1 + i % 16; 2], [1 + i / 16 % 3; 2]);
            }
            let view_data = show(&scene, i, self != Self::Slider)?;
            layers = view_data.snapshot.outputs.iter().filter_map(|output| output.time).sum();
            times.push(began.elapsed());
        }
        times.sort();
        Ok(FrameTimes {
            median: times[times.len() / 2],
            worst: times[times.len() - 1],
            layers,
            frames: times.len(),
        })
    }
}
