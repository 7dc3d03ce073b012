//! What must hold whatever the user has done.

use std::sync::Arc;

use convscope::app::headless::ExplainRun;
use convscope::app::session::{Command, Export, Stale};
use convscope::base::progress::Progress;
use convscope::compute::engine::{Engine, EngineError, RunMode};
use convscope::compute::gpu::{Gpu, GpuError};
use convscope::compute::kernel::Kernel;
use convscope::explain::{Explainer, Subject};
use convscope::math::tensor::{Precision, Tensor};
use convscope::model::evaluation::{Evaluator, Request, ShowError, ViewData};
use convscope::model::scene::SceneFile;

use crate::fixture::read_tensor;
use crate::window::harness::Window;

/// Larger results take too long to make again.
const MOST_VALUES: usize = 1 << 22;

/// After every frame.
pub(super) fn frame(window: &Window) {
    let session = window.session();
    let notice = session.notice().as_ref().map_or("", |notice| &notice.text);
    assert!(!notice.contains("GPU failed") && !notice.contains("a bug"), "{notice}");
    if let Some(ShowError::Engine(EngineError::Gpu(error))) = &session.problem() {
        assert_eq!(*error, GpuError::OutOfMemory);
    }
    assert_eq!(session.gpu().take_fault(), None);
}

/// Saves the scene, and computes it afresh from that file alone. The maps and the heat map on screen
/// and an export must be those. Gives whether there were results to compare.
pub(super) fn results(window: &mut Window) -> bool {
    let is_playing = window.session().input().status.playing;
    let is_small = |it: &Arc<ViewData>| {
        it.graph.graph().nodes().all(|(_, it)| it.op.output().count() < MOST_VALUES)
    };
    if is_playing || !window.session().view_data().is_some_and(is_small) {
        return false;
    }
    window.until(|window| !window.session().is_busy());
    let (scene, maps) = (window.path("audit.convscope"), window.path("audit.npy"));
    for earlier in [&scene, &maps] {
        drop(std::fs::remove_file(earlier));
    }
    let own = window.session().file();
    own.write(&scene).unwrap();
    window.apply(Command::Export(Export::Array, maps.clone(), egui::Theme::Dark));
    window.until(|window| !window.session().tasks().is_busy() && !window.session().is_busy());
    let session = window.session();
    if session.scene() != &own.scene || session.input().status.playing {
        return false;
    }
    let shown = match session.result() {
        Ok(shown) => shown,
        Err(stale) => {
            assert!(stale == Stale::Computing || !maps.exists(), "exported, though {stale}");
            return false;
        }
    };
    let gpu = session.gpu();
    let Some(fresh) = computed(SceneFile::read(&scene).unwrap(), &shown, gpu) else { return false };
    let read = |it: &ViewData| [&it.maps, it.drawn()].map(|maps| maps.value.read(gpu).unwrap());
    let ([own_maps, drawn], [fresh_maps, fresh_drawn]) = (read(&shown), read(&fresh));
    let tolerance = if own.scene.precision == Precision::F16 { 0.05 } else { 1e-3 };
    let room = tolerance * peak(&fresh_maps).max(peak(&fresh_drawn));
    assert_near(&own_maps, &fresh_maps, room, "the maps");
    assert_near(&drawn, &fresh_drawn, room, "what is drawn");
    assert_near(&read_tensor(&maps), &fresh_drawn, room, "the export");

    if let Some(Ok(heat)) = session.heat().and_then(|it| it.reply).map(|reply| &reply.answer) {
        let asked =
            ExplainRun::asked_of(&fresh, &own.view.why).expect("the scene has the question");
        let subject = Subject { graph: &asked.graph, frame: &asked.frame, held: None };
        let mut explainer = Explainer::new(Engine::new(gpu.clone(), RunMode::Once));
        let right = explainer.explain(subject, asked.target, asked.question, &Progress::default());
        let right = right.unwrap().heat(asked.image).values;
        assert_near(&heat.map.values, &right, 0.05 * peak(&right) + 1e-6, "the heat map");
    }
    true
}

/// `None` if the window has shrunk the source, as a command does not.
fn computed(file: SceneFile, shown: &ViewData, gpu: &Arc<Gpu>) -> Option<Arc<ViewData>> {
    let SceneFile { mut scene, view } = file;
    for kernel in scene.kernels_mut() {
        *kernel = Kernel::Auto;
    }
    let frame = scene.source.frame(scene.feed_options(), view.frame).unwrap().frame;
    if frame.shape() != shown.request.frame.shape() {
        return None;
    }
    let request = Request::still(scene.clone(), scene.painted(frame), &view);
    let mut evaluator = Evaluator::new(Engine::new(gpu.clone(), RunMode::Once));
    Some(evaluator.show(request, &Progress::default()).unwrap())
}

/// NaN if any value is.
fn peak(tensor: &Tensor) -> f32 {
    tensor.values().iter().map(|value| value.abs()).max_by(f32::total_cmp).unwrap()
}

/// Where values overflow, the order of a sum decides them, so any will do.
#[track_caller]
fn assert_near(got: &Tensor, right: &Tensor, room: f32, label: &str) {
    assert_eq!(got.shape(), right.shape(), "{label}");
    let is_far = |(got, right): &(&f32, &f32)| got.is_finite() && (*got - *right).abs() > room;
    assert_eq!(got.values().iter().zip(right.values()).find(is_far), None, "{label}");
}
