//! The methods, against Captum and pytorch-grad-cam.

use std::sync::Arc;

use convscope::base::progress::{Cancelled, Progress};
use convscope::compute::engine::{Job, RunMode};
use convscope::draw::export::heat_overlay;
use convscope::explain::{ExplainError, Explainer, HeatMap, Method, Question, Subject, Target};
use convscope::math::conv::Activation;
use convscope::math::tensor::{Frame, Index, Precision, Shape, Tensor};
use convscope::model::filter::Preset;
use convscope::model::import::ModelSource;
use convscope::model::scene::{Layer, NetworkChoice, Scene, SceneGraph, Weights};
use convscope::source::Source;

use super::{answer, input, lowered, scene};
use crate::fixture::{data, gpu, native_engine, shader_engine};
use crate::networks::{self, assert_close};

const CLASS: Target = Target::Class(2);
const BRANCH: &str = "/0/branch/branch.1/Relu_output_0";
const BRANCH_SUMS: &str = "/0/branch/branch.0/Conv_output_0";
const LAST: &str = "/0/last/last.1/Relu_output_0";
const LAST_SUMS: &str = "/0/last/last.0/Conv_output_0";

struct Case {
    graph: Arc<SceneGraph>,
    frame: Frame,
}

impl Case {
    fn new(scene: &Scene, x: Tensor) -> Self {
        Self { graph: lowered(scene, &x), frame: x.into() }
    }

    fn classifier() -> Self {
        Self::new(&scene("methods"), input("methods"))
    }

    fn subject(&self) -> Subject<'_> {
        Subject { graph: &self.graph, frame: &self.frame, held: None }
    }

    fn layer(&self, name: &str) -> usize {
        self.graph.network.find(name).unwrap()
    }
}

#[test]
fn each_method_gives_what_the_usual_library_gives() {
    let case = Case::classifier();
    let asked = [
        ("gradient", Method::Gradient, None),
        ("guided", Method::Guided, None),
        ("integrated", Method::Integrated, None),
        ("occlusion", Method::Occlusion, None),
        ("grad-cam last", Method::GradCam, None),
        ("hires-cam last", Method::HiresCam, Some(LAST)),
        ("grad-cam branch", Method::GradCam, Some(BRANCH)),
        ("hires-cam branch", Method::HiresCam, Some(BRANCH)),
        ("gradient branch", Method::Gradient, Some(BRANCH)),
        ("gradient sums", Method::Gradient, Some(BRANCH_SUMS)),
        ("integrated branch", Method::Integrated, Some(BRANCH)),
    ];
    let questions = asked.map(|(_, method, layer)| Question {
        layer: layer.map(|name| case.layer(name)),
        patch: Some([5, 4]),
        ..method.into()
    });
    let progress = Progress::default();
    let mut explainer = Explainer::new(native_engine());
    let in_turn = questions
        .map(|question| explainer.explain(case.subject(), CLASS, question, &progress).unwrap());
    let mut explainer = Explainer::new(shader_engine(RunMode::Once));
    let together = explainer.explain_all(case.subject(), CLASS, &questions, &progress).unwrap();
    for (explanation, (name, ..)) in in_turn.iter().chain(&together).zip(asked.iter().cycle()) {
        let right = answer(name);
        assert!(right.iter().any(|&value| value != 0.0), "{name}");
        assert_close(explanation.values.values(), &right, 1e-4, name);
        assert_close(
            &explanation.scores,
            &answer("scores")[2..3],
            1e-5,
            "the score before its softmax",
        );
    }
}

#[test]
fn a_held_forward_pass_is_reused_whatever_was_asked_before() {
    let (case, progress) = (Case::classifier(), Progress::default());
    let held =
        native_engine().run(&Job::new(case.graph.graph().clone(), case.frame.clone())).unwrap();
    let subject = Subject { held: Some(&held), ..case.subject() };
    let pixel =
        |map, at| Target::Map { layer: case.layer(LAST_SUMS), map, at, before_activation: false };
    let mut explainer = Explainer::new(native_engine());
    for (target, right) in [
        (Target::Class(0), None),
        (CLASS, Some("gradient")),
        (pixel(5, None), None),
        (pixel(1, Some([0, 0])), None),
        (pixel(5, Some([1, 2])), Some("pixel")),
        (CLASS, Some("gradient")),
    ] {
        let explanation = explainer.explain(subject, target, Method::Gradient, &progress).unwrap();
        if let Some(name) = right {
            assert_close(explanation.values.values(), &answer(name), 1e-5, name);
        }
    }
    let last = held.value(case.graph.home(case.layer(LAST)).unwrap());
    let outputs = &explainer.engine.last().unwrap().outputs;
    assert!(outputs.iter().any(|output| Arc::ptr_eq(&output.value, last)));
}

#[test]
fn silencing_a_ranked_map_confirms_it() {
    let (case, progress) = (Case::classifier(), Progress::default());
    let mut explainer = Explainer::new(native_engine());
    let ranking =
        explainer.rank_maps(case.subject(), CLASS, case.layer(BRANCH), 0, 6, &progress).unwrap();
    let falls = answer("silenced branch");
    assert_eq!(ranking.supporting.len(), falls.iter().filter(|&&fall| fall > 0.0).count());
    assert_eq!(ranking.opposing.len(), falls.iter().filter(|&&fall| fall < 0.0).count());
    assert!(ranking.supporting.is_sorted_by(|a, b| a.1 >= b.1));
    assert!(ranking.opposing.is_sorted_by(|a, b| a.1 <= b.1));
    for &(map, fall) in ranking.supporting.iter().chain(&ranking.opposing) {
        assert!((fall - falls[map]).abs() < 1e-5, "map {map}");
        // The edited network's own score agrees.
        let mut edited = scene("methods");
        edited.network.as_mut().unwrap().edit(BRANCH, |edit| edit.silenced = [map].into());
        let edited = Case::new(&edited, input("methods"));
        let question = Question { layer: Some(case.layer(BRANCH_SUMS)), ..Method::Gradient.into() };
        let explanation = explainer.explain(edited.subject(), CLASS, question, &progress).unwrap();
        assert!((ranking.score - fall - explanation.scores[0]).abs() < 1e-5);
        assert!(explanation.values.plane(0, map).iter().all(|&slope| slope == 0.0));
    }
}

/// Three blurs of a picture that is lit only in its top left quarter.
fn lit_corner(precision: Precision, side: usize) -> (Case, Target) {
    let weights = Weights::Preset(Preset::Box.into());
    let blur = Layer { weights, maps: 1, activation: Activation::Relu, ..Layer::default() };
    let scene = Scene { layers: vec![blur; 3], precision, ..Scene::default() };
    let x =
        Tensor::from_fn(Shape::new(1, 1, side, side), |at| f32::from(at.y.max(at.x) < side / 2));
    (Case::new(&scene, x), Target::Map { layer: 3, map: 0, at: None, before_activation: false })
}

#[test]
fn removing_the_hottest_areas_lowers_a_score_sooner_than_chance() {
    let ((case, target), progress) = (lit_corner(Precision::F32, 28), Progress::default());
    let mut explainer = Explainer::new(native_engine());
    let explanation =
        explainer.explain(case.subject(), target, Method::Integrated, &progress).unwrap();
    let trust =
        explainer.trust(case.subject(), target, &explanation.heat(0), 0, &progress).unwrap();
    let score = explanation.scores[0];
    assert_eq!((trust.shares[0], trust.shares[10]), (0.0, 1.0));
    assert_close(
        &[trust.hottest[0], trust.random[0], trust.random[10]],
        &[score, score, 0.0],
        1e-5,
        "ends",
    );
    // All the light is in a quarter of the areas, and chance leaves about 70% of it.
    assert_eq!(trust.hottest[3], 0.0);
    assert!((0.55..0.85).contains(&(trust.random[3] / score)), "{trust:?}");
}

#[test]
fn before_its_activation_a_pixel_that_a_rectifier_zeroes_still_has_its_sum_explained() {
    let (case, progress) = (Case::classifier(), Progress::default());
    let network = &case.graph.network;
    let (sums, layer) = (case.layer(LAST_SUMS), case.layer(LAST));
    let values = network.graph_of(sums).unwrap().reference(input("methods"), &progress).unwrap();
    let at = values.shape().indices().find(|&at| values[at] < -0.01).unwrap();
    let mut explainer = Explainer::new(native_engine());
    let mut explain = |layer, before_activation| {
        let target = Target::Map { layer, map: at.c, at: Some([at.y, at.x]), before_activation };
        explainer.explain(case.subject(), target, Method::Gradient, &progress).unwrap()
    };
    assert!(explain(layer, false).values.values().iter().all(|&slope| slope == 0.0));
    let (before, own) = (explain(layer, true), explain(sums, false));
    assert_close(&before.scores, &[values[at]], 1e-4, "the sum");
    assert_close(before.values.values(), own.values.values(), 1e-5, "its gradient");
}

#[test]
fn a_gradient_below_the_range_of_f16_is_right_in_an_f16_scene() {
    let (case, target) = lit_corner(Precision::F16, 600);
    let held =
        native_engine().run(&Job::new(case.graph.graph().clone(), case.frame.clone())).unwrap();
    let subject = Subject { held: Some(&held), ..case.subject() };
    let mut explainer = Explainer::new(shader_engine(RunMode::Once));
    let explanation =
        explainer.explain(subject, target, Method::Gradient, &Progress::default()).unwrap();
    assert_close(
        &[explanation.values[Index::new(0, 0, 100, 100)]],
        &[1.0 / 360_000.0],
        1e-5,
        "inside",
    );
    assert_eq!(explanation.values[Index::new(0, 0, 400, 400)], 0.0);
}

#[test]
fn many_runs_report_progress_and_can_be_cancelled() {
    let case = Case::classifier();
    let mut explainer =
        Explainer::new(convscope::compute::engine::Engine::new(gpu(), RunMode::Once));
    let question = Question { steps: 1000, ..Method::Integrated.into() };
    let progress = Progress::watched(|status| status.done.is_none_or(|done| done < 0.5));
    let stopped = explainer.explain(case.subject(), CLASS, question, &progress);
    assert_eq!(stopped.unwrap_err(), ExplainError::from(Cancelled));
    assert!(progress.status().done < Some(0.6));
}

#[test]
fn an_overlay_is_warm_where_the_heat_is_and_marks_what_is_not_a_number() {
    let values = Tensor::new(Shape::new(1, 1, 2, 2), vec![0.0, 2.0, -2.0, f32::NAN]);
    let picture = Tensor::filled(Shape::new(1, 3, 40, 60), 0.5).into();
    let overlay = heat_overlay(&picture, 0, &HeatMap { values, peak: 2.0 });
    assert_eq!(overlay.dimensions(), (60, 40));
    let [cold, hot, against, unknown] =
        [(2, 2), (57, 2), (2, 37), (57, 37)].map(|at| overlay[at].0);
    assert!(cold[..3].iter().all(|&level| level < 90), "{cold:?}");
    assert!(hot[0] > 200 && hot[0] > hot[2] + 40, "{hot:?}");
    assert!(against[2] > against[0] + 40, "{against:?}");
    assert_eq!(unknown, [0, 230, 70, 255]);
}

#[test]
fn tokens_are_explained_on_their_grid() {
    let mut scene = Scene::of(Source::File(data("networks/attention/x.npy")));
    scene.set_network(NetworkChoice::new(ModelSource::File(networks::model_path("attention"))));
    let (case, progress) = (Case::new(&scene, networks::input("attention")), Progress::default());
    let mut explainer = Explainer::new(native_engine());
    // The token at row 1, column 2 is made from one 2×2 patch.
    let target = Target::Map {
        layer: case.layer("qkv"),
        map: 0,
        at: Some([1, 2]),
        before_activation: false,
    };
    let mut lit = |method: Method, layer| {
        let question = Question { layer, ..method.into() };
        let heat = explainer.explain(case.subject(), target, question, &progress).unwrap().heat(0);
        let lit = heat.values.shape().indices().filter(|&at| heat.values[at].abs() > 1e-5);
        lit.map(|at| [at.y, at.x]).collect::<Vec<_>>()
    };
    assert_eq!(lit(Method::Gradient, None), [[2, 4], [2, 5], [3, 4], [3, 5]]);
    for method in [Method::Gradient, Method::Integrated, Method::Occlusion] {
        assert_eq!(lit(method, Some(case.layer("placed"))), [[1, 2]], "{method}");
    }
}
