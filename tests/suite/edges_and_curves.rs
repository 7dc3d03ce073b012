//! Magnitude, tanh and GELU, and frequency responses, against answers from elsewhere.

use convscope::compute::engine::{Engine, Job};
use convscope::draw::export::pytorch;
use convscope::math::conv::Activation;
use convscope::math::tensor::{Shape, Tensor};
use convscope::model::filter::{Matrix, Preset, Recipe};
use convscope::model::scene::{Kind, Layer, Scene, Weights};

use crate::cli::convscope;
use crate::fixture::{both_engines, read_tensor};

fn of_layer(layer: Layer) -> Scene {
    Scene { layers: vec![layer], ..Scene::default() }
}

fn run(engine: &mut Engine, layer: &Layer, input: &Tensor) -> Vec<f32> {
    let lowered = of_layer(layer.clone()).lower(input.shape()).unwrap().complete().unwrap();
    let snapshot = engine.run(&Job::new(lowered.graph().clone(), input.clone())).unwrap();
    snapshot.result().value.read(engine.gpu()).unwrap().into_values()
}

#[test]
fn tanh_and_gelu_are_pytorchs_on_every_kernel() {
    let sums = [-4.0, -1.5, -0.25, 0.0, 1e-3, 0.5, 2.5, 12.0];
    // PyTorch's values and slopes, in f64.
    let tanh = [
        [-0.9993293, -0.90514825, -0.24491866, 0.0, 0.00099999967, 0.46211716, 0.9866143, 1.0],
        [0.0013409507, 0.18070664, 0.94001485, 1.0, 0.999999, 0.78644773, 0.026592227, 0.0],
    ];
    let gelu = [
        [-0.00012668497, -0.1002108, -0.10032342, 0.0, 0.00050039894, 0.34573123, 2.4844758, 12.0],
        [-0.00050364966, -0.12746919, 0.30462665, 0.5, 0.50079788, 0.86749512, 1.0376111, 1.0],
    ];
    let input = Tensor::new(Shape::new(1, 1, 1, 8), sums.map(|sum: f64| sum as f32).into());
    for (activation, [values, slopes]) in [(Activation::Tanh, tanh), (Activation::Gelu, gelu)] {
        for (sum, slope) in sums.into_iter().zip(slopes) {
            assert!((activation.slope(sum) - slope).abs() < 1e-7, "{activation} at {sum}");
        }
        let [mut shaders, mut native] = both_engines();
        for kernel in convscope::compute::kernel::Kernel::built_in() {
            let weights = Weights::Preset(Preset::Identity.into());
            let layer =
                Layer { size: [1, 1], maps: 1, activation, kernel, weights, ..Layer::default() };
            for engine in [&mut shaders, &mut native] {
                for ((got, value), sum) in run(engine, &layer, &input).iter().zip(values).zip(sums)
                {
                    let error = (f64::from(*got) - value).abs();
                    assert!(error <= 2e-6 * sum.abs(), "{activation} on {}: {got}", layer.kernel);
                }
            }
        }
    }
}

#[test]
fn a_magnitude_is_right_where_squares_would_overflow_or_vanish() {
    let layer = Layer::typical(Kind::Magnitude, 5);
    // 1² + 2² + 2² + 4² + 12² = 13²
    let (sides, units) =
        ([1.0, -2.0, 2.0, 4.0, -12.0], [1.0, 0.0, 1e30, 1e-30, f32::INFINITY, f32::NAN]);
    let input = Tensor::from_fn(Shape::new(1, 5, 1, 6), |at| sides[at.c] * units[at.x]);
    for mut engine in both_engines() {
        let got = run(&mut engine, &layer, &input);
        for (got, unit) in got.iter().zip(&units[..4]) {
            assert!((got - 13.0 * unit).abs() <= 1e-5 * unit, "{got} for {unit}");
        }
        assert!(got[4] == f32::INFINITY && got[5].is_nan(), "{got:?}");
    }
    let refused = Layer { kernel: "packed-conv".parse().unwrap(), ..layer }.op(input.shape());
    assert_eq!(refused.unwrap_err().to_string(), "packed-conv does only convolutions");
}

#[test]
fn the_flags_make_an_edge_detector() {
    let folder = tempfile::tempdir().unwrap();
    // Sobel gives 8 times a plane's slope along its direction.
    let plane = Tensor::from_fn(Shape::new(1, 1, 4, 4), |at| (3 * at.x + 4 * at.y) as f32);
    convscope::draw::export::tensor(&folder.path().join("x.npy"), &plane).unwrap();
    let sobel = Recipe::from(Preset::Sobel).weights(Shape::new(2, 1, 3, 3), false);
    convscope::draw::export::tensor(&folder.path().join("w.npy"), &sobel).unwrap();
    let outcome = convscope(folder.path(), "run x.npy --weights w.npy --magnitude -o y.npy");
    assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
    let edges = read_tensor(&folder.path().join("y.npy"));
    assert_eq!(edges.shape(), Shape::new(1, 1, 2, 2));
    assert!(edges.values().iter().all(|edge| (edge - 8.0 * 5.0).abs() < 1e-4), "{edges:?}");
}

#[test]
fn they_are_written_as_pytorch_code() {
    let mut scene = of_layer(Layer { activation: Activation::Gelu, ..Layer::default() });
    scene.layers.push(Layer { activation: Activation::Tanh, ..Layer::default() });
    scene.layers.push(Layer::typical(Kind::Magnitude, 8));
    let code = pytorch(&scene.lower(Shape::new(1, 3, 8, 8)).unwrap().network.plain);
    for line in ["F.gelu(x)", "torch.tanh(x)", "torch.linalg.vector_norm(x, dim=1, keepdim=True)"] {
        assert!(code.contains(&format!("    x = {line}\n")), "{code}");
    }
}

#[test]
fn sobels_frequency_response_is_the_textbook_one() {
    let sobel = Matrix::from([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]);
    let gains = sobel.responses(17, [1, 3]);
    for (y, x) in (0..17 * 17).map(|i| (i / 17, i % 17)) {
        let [down, across] = [y, x].map(|at| std::f32::consts::TAU * (at as f32 / 16.0 - 0.5));
        let expected = 2.0 * (3.0 * across).sin().abs() * (2.0 + 2.0 * down.cos());
        assert!((gains.at(y, x) - expected).abs() < 1e-4, "{y}, {x}");
    }
}
