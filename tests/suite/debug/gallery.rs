use std::sync::Arc;

use convscope::base::progress::Progress;
use convscope::compute::engine::Value;
use convscope::compute::gpu::{Checks, Gpu};
use convscope::compute::kernel::Kernel;
use convscope::debug::gallery::{Overrun, Rig, Stage};
use convscope::diagnose::{Clue, Dump, Errors, Fault, Question, Verdict};
use convscope::math::conv::Padding;
use convscope::math::layout::Layout;
use convscope::math::op::Op;
use convscope::math::tensor::{Precision, Shape, Tensor, is_unwritten};
use convscope::model::scene::debugging::{Defect, Exhibit};
use convscope::model::scene::{Kind, Layer};
use convscope::source::{Sample, resize};
use fastrand::Rng;

use crate::fixture::{Grouping, assert_matches_reference, gpu, random_conv};

fn exhibits() -> impl Iterator<Item = Exhibit> {
    Exhibit::classic_faults().chain(Exhibit::real_defects())
}

/// Runs one way of an exhibit, checks it against the CPU, and gives the staged input and the result.
fn run(gpu: &Arc<Gpu>, stage: &Arc<Stage>, way: usize, source: &Tensor) -> (Tensor, Tensor) {
    let mistakes = &stage.ways[way];
    let source = Value::of(gpu, source.clone()).unwrap();
    let run = Rig::new(gpu.clone(), stage.clone(), mistakes).run(&source).unwrap();
    let [input, expected, got] =
        [&run.input, &run.expected, &run.got].map(|v| v.read(gpu).unwrap());
    if let Some(op) = &stage.op {
        assert_matches_reference(op, &input, &expected, Precision::F32, "the right side");
    }
    let on_cpu = stage.hypothesis(mistakes).run(&input);
    let errors = Errors::between(&on_cpu, &got, 1e-3);
    // Where several invocations race for an element, any may win.
    let races = mistakes.iter().any(|mistake| mistake.fault() == Fault::Im2colNonsquare);
    assert!(errors.total.wrong == 0 || races, "{mistakes:?}: {errors}");
    assert!(got.values().iter().zip(on_cpu.values()).all(|(&a, b)| is_unwritten(a) == b.is_nan()));

    let difference = run.got.minus(gpu, &run.expected).unwrap().read(gpu).unwrap();
    for at in got.shape().indices() {
        assert!(
            is_unwritten(got[at]) && is_unwritten(difference[at])
                || difference[at] == got[at] - expected[at]
        );
    }
    (input, got)
}

#[test]
fn on_the_first_launchs_layer_every_exhibit_is_diagnosed_as_itself() {
    for (sample, size) in [(Sample::Astronaut, [32, 40]), (Sample::Cameraman, [36, 32])] {
        let picture = resize(&sample.tensor(), size[0], size[1]);
        let op = Layer::default().op(picture.shape()).unwrap();
        for exhibit in exhibits() {
            let stage =
                Arc::new(Stage::new(exhibit, Some((&op, &Kernel::Auto)), picture.shape()).unwrap());
            let (input, got) = run(&gpu(), &stage, 0, &picture);
            let dump = Dump::Values(got.into_values());
            let diagnosis = Question::new(stage.right.clone(), &[&input])
                .in_layout(Some(&Layout::known("nchw")))
                .diagnose(&dump, &Progress::default())
                .unwrap();
            let named: Vec<_> = match &diagnosis.verdict {
                Verdict::Fault(finding) => finding.faults().collect(),
                Verdict::Unknown(Clue::Pair(pair)) => pair.iter().map(|it| it.fault()).collect(),
                _ => Vec::new(),
            };
            let expected = match exhibit {
                Exhibit::Fault(fault) => vec![fault],
                Exhibit::Defect(Defect::StepsIgnored) => {
                    vec![Fault::StrideIgnored, Fault::DilationIgnored]
                }
                Exhibit::Defect(Defect::UnwrittenTail) => vec![Fault::TailPixels],
                Exhibit::Defect(Defect::ReadsPastEnd) => vec![],
            };
            let is_named = expected.iter().all(|fault| named.contains(fault));
            assert!(
                is_named && diagnosis.is_right() == expected.is_empty(),
                "{exhibit:?} on {sample}: {}",
                diagnosis.explanation()
            );
        }
    }
}

#[test]
fn any_layer_makes_room_for_every_exhibit() {
    let mut rng = Rng::with_seed(1);
    let pool = Layer::typical(Kind::MaxPool, 1).op(Shape::new(1, 1, 2, 2)).unwrap();
    let groupings = [Grouping::Dense, Grouping::Depthwise, Grouping::Grouped].repeat(12);
    let convs =
        groupings.into_iter().map(|grouping| Op::Conv(random_conv(&mut rng, grouping, false)));
    for op in convs.chain([pool]) {
        for exhibit in exhibits() {
            let stage = Stage::new(exhibit, Some((&op, &Kernel::Auto)), op.input());
            let stage =
                stage.unwrap_or_else(|error| panic!("{exhibit:?} on {:?}: {error}", op.geometry()));
            assert!(!stage.ways.is_empty(), "{exhibit:?} on {:?}", op.geometry());
            let input = stage.right.subject().input();
            let last = input.index(input.count() - 1);
            assert!(op.input().contains(stage.source(last)));
        }
    }
}

#[test]
fn every_exhibit_runs_beside_a_kernel_that_takes_few_layers() {
    let kernel = Kernel::read("examples/kernels/halo.toml".as_ref()).unwrap();
    let source = Tensor::random(Shape::new(1, 3, 12, 12), 0);
    let op = Layer::default().op(source.shape()).unwrap();
    for exhibit in exhibits() {
        let stage = Stage::new(exhibit, Some((&op, &kernel)), source.shape()).unwrap();
        run(&gpu(), &Arc::new(stage), 0, &source);
    }
}

#[test]
fn every_way_runs_in_bands_on_a_small_device() {
    let limits = wgpu::Limits { max_storage_buffer_binding_size: 24 << 10, ..Default::default() };
    let describe = |_: &_| wgpu::DeviceDescriptor { required_limits: limits, ..Default::default() };
    let small = Gpu::open_with(describe, Checks::On).unwrap();
    let source = Tensor::random(Shape::new(2, 5, 44, 21), 1);
    let layer = Layer {
        bias: vec![0.3],
        activation: "relu".parse().unwrap(),
        ..Layer::typical(Kind::Conv, 5)
    };
    let op = layer.op(source.shape()).unwrap();
    for exhibit in exhibits() {
        let stage =
            Arc::new(Stage::new(exhibit, Some((&op, &Kernel::Auto)), source.shape()).unwrap());
        for way in [0, stage.ways.len() - 1] {
            run(&small, &stage, way, &source);
        }
    }
}

#[test]
fn the_last_tile_of_the_implicit_gemm_reads_past_the_input() {
    // 3×3 over 8×8 makes 36 pixels, so pixels 36 to 63 are phantoms in output rows 6 to 10. Their
    // taps fill rows 6 to 11 and six columns of row 12, and the input ends after row 7.
    let layer = Layer { pad: Padding::Sides([0; 4]), ..Layer::default() };
    let overrun = Overrun::of(&layer.geometry(Shape::new(1, 3, 8, 8)).unwrap());
    assert_eq!((overrun.phantoms, overrun.size, overrun.past_the_end()), (28, 192, 4 * 8 + 6));
}
