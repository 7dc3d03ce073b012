//! Times frames from end to end, through the window's own threads and drawing code.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::base::progress::Progress;
use crate::compute::engine::{Engine, RunMode};
use crate::compute::gpu::Gpu;
use crate::compute::tuning::tune_graph;
use crate::draw::export::GridRenderer;
use crate::math::conv::Activation;
use crate::math::tensor::{Frame, Precision, Rgb8};
use crate::model::evaluation::{Evaluator, Live, Request, ViewData};
use crate::model::scene::{Kind, Layer, LayerId, Scene, View};
use crate::source::{self, Sample};

const TIME_FOR_A_CASE: Duration = Duration::from_secs(3);
const MOST_FRAMES: usize = 400;
/// More than are ever asked for while one is computed, so that none is taken for the last again.
const DISTINCT_FRAMES: usize = 16;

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
    /// From a frame to its drawing, one at a time.
    pub median: Duration,
    pub worst: Duration,
    /// The layers' own time, on average.
    pub layers: Duration,
    pub frames: usize,
    /// From one drawing to the next, when a new frame is always waiting. Slow cases have none.
    pub interval: Option<Duration>,
}

/// The window's threads and drawing code, on a source that plays.
struct Player {
    live: Live,
    woken: mpsc::Receiver<()>,
    camera: GridRenderer,
    screen: [usize; 2],
    scene: Scene,
    view: View,
    frames: Vec<Frame>,
    position: usize,
    is_dragging: bool,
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
        let photo =
            |sample: Sample| Rgb8::of(&source::resize(&sample.tensor(), size[0], size[1]), 0);
        let photos = [Sample::Astronaut, Sample::Coffee].map(photo);
        let frames: Vec<_> =
            photos.iter().cycle().take(DISTINCT_FRAMES).cloned().map(Frame::from).collect();

        // The window would have tuned these layers while they first played.
        let first = Request::still(scene.clone(), frames[0].clone(), &view);
        let mut evaluator = Evaluator::new(Engine::new(gpu.clone(), RunMode::Once));
        let graph = evaluator.show(first, &Progress::default())?.snapshot.graph.clone();
        drop(evaluator);
        tune_graph(gpu, &gpu.target, &graph)?;

        let (wake, woken) = mpsc::channel();
        let mut player = Player {
            live: Live::new(gpu.clone(), move || wake.send(()).unwrap_or_default()),
            woken,
            camera: GridRenderer::new(gpu.clone(), egui::Theme::Dark),
            screen,
            scene,
            view,
            frames,
            position: 0,
            is_dragging: false,
        };

        // The window is at rest first, as it would be, until its specialised shaders are in.
        let start = Instant::now();
        while !player.show_one()?.snapshot.awaited().is_empty() && start.elapsed() < TIME_FOR_A_CASE
        {
        }
        player.is_dragging = self == Self::Slider;

        let (start, mut times, mut layers) = (Instant::now(), Vec::new(), Duration::ZERO);
        while times.is_empty() || has_time(start, times.len()) {
            let began = Instant::now();
            let view_data = player.show_one()?;
            times.push(began.elapsed());
            let outputs = view_data.snapshot.outputs.iter();
            layers += outputs.filter_map(|output| output.time).sum::<Duration>();
        }
        times.sort();
        let frames = times.len();
        Ok(FrameTimes {
            median: times[frames / 2],
            worst: times[frames - 1],
            layers: layers / frames as u32,
            frames,
            interval: (frames >= 10).then(|| player.interval()).transpose()?,
        })
    }
}

fn has_time(start: Instant, frames: usize) -> bool {
    frames < MOST_FRAMES && start.elapsed() < TIME_FOR_A_CASE
}

impl Player {
    fn next_request(&mut self) -> Request {
        self.position += 1;
        let i = self.position;
        if self.is_dragging {
            let layer = &mut self.scene.layers[0];
            (layer.dilation, layer.stride) = ([1 + i % 16; 2], [1 + i / 16 % 3; 2]);
        }
        let frame = self.frames[i % self.frames.len()].clone();
        Request { is_moving: true, ..Request::still(self.scene.clone(), frame, &self.view) }
    }

    /// Asks for `request`, and gives the first answer that comes.
    fn exchange(&mut self, request: &Request) -> Result<Arc<ViewData>> {
        loop {
            self.live.ask(request.clone(), true);
            if let Some(answer) = self.live.take_answer(!self.is_dragging) {
                return Ok(answer.result?);
            }
            self.woken.recv()?;
        }
    }

    fn draw(&mut self, view_data: &ViewData) -> Result<()> {
        Ok(self.camera.draw(view_data, &self.view, self.screen, 1.0)?)
    }

    fn wait_for_drawings(&self) -> Result<()> {
        let gpu = &self.camera.canvas.screen.gpu;
        Ok(gpu.scoped(|| gpu.batch().run().map(drop))?)
    }

    fn show_one(&mut self) -> Result<Arc<ViewData>> {
        let request = self.next_request();
        loop {
            let view_data = self.exchange(&request)?;
            if view_data.request.frame.is(&request.frame) {
                self.draw(&view_data)?;
                return self.wait_for_drawings().map(|()| view_data);
            }
        }
    }

    /// Only frames that are drawn count.
    fn interval(&mut self) -> Result<Duration> {
        let (start, mut drawn) = (Instant::now(), 0);
        while has_time(start, drawn) {
            let request = self.next_request();
            let view_data = self.exchange(&request)?;
            let request = self.next_request();
            self.live.ask(request, true);
            self.draw(&view_data)?;
            drawn += 1;
        }
        self.wait_for_drawings()?;
        Ok(start.elapsed() / drawn as u32)
    }
}
