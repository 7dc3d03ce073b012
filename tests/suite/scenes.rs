//! The scene format. Every released version's file under `tests/data/scenes` must keep opening.

use convscope::conv::{Activation, PadMode};
use convscope::filter::{Preset, Recipe};
use convscope::scene::{Kind, Padding, RangeMode, SceneFile, Weights};
use convscope::source::Source;
use convscope::tensor::Shape;

use crate::fixture::data;

fn version_1() -> SceneFile {
    SceneFile::read(&data("scenes/version-1.convscope")).unwrap()
}

#[test]
fn a_version_1_scene_opens_whole() {
    let SceneFile { scene, view } = version_1();
    assert_eq!(
        scene.source,
        Source::File(data("inputs/tensors/f32_chw.npy").canonicalize().unwrap())
    );
    let first = &scene.layers[0];
    assert_eq!((first.size, first.stride, first.dilation), ([1, 2], [1, 2], [2, 1]));
    assert_eq!((first.pad, first.pad_mode), (Padding::Sides([0, 1, 2, 3]), PadMode::Replicate));
    assert_eq!(
        (first.activation, first.kernel.to_string()),
        (Activation::LeakyRelu { slope: 0.2 }, "packed-conv".into())
    );
    assert_eq!(first.fitted_weights(1).unwrap().values(), [1.0, -1.0, 0.5, 0.25]);
    assert_eq!((scene.layers[2].kind, scene.layers[2].bypassed), (Kind::MaxPool, true));
    let gabor = Recipe {
        name: Preset::Gabor,
        sigma: Some(1.5),
        wavelength: Some(4.0),
        angle: 30.0,
        seed: 0,
    };
    assert_eq!(scene.layers[3].weights, Weights::Preset(gabor));
    assert_eq!(scene.inputs(Shape::new(1, 3, 6, 8))[4], Shape::new(1, 3, 16, 12));
    assert_eq!(
        (view.pin, view.range, view.zoom.centre),
        (Some([3, 4]), RangeMode::Locked([-2.0, 2.0]), [0.25, 0.75])
    );
    // A seed stands for these very weights, as worked out from the definition in docs/scenes.md.
    assert_eq!(
        scene.layers[1].fitted_weights(2).unwrap().values()[..2],
        [-0.268_025_46, 0.337_667_5]
    );
}

#[test]
fn a_scene_is_written_with_relative_paths_and_read_back_equal() {
    let (folder, mut file) = (tempfile::tempdir().unwrap(), version_1());
    let root = folder.path().canonicalize().unwrap();
    std::fs::create_dir(root.join("scenes")).unwrap();
    std::fs::write(root.join("a \"quoted\" name.png"), []).unwrap();
    file.scene.source = Source::File(root.join("a \"quoted\" name.png"));
    file.view.rival = file.scene.layers.clone();
    let path = root.join("scenes/copy.convscope");
    file.write(&path).unwrap();
    assert!(std::fs::read_to_string(&path).unwrap().contains("../a \"quoted\" name.png"));
    assert_eq!(SceneFile::read(&path).unwrap(), file);
    assert_eq!(root.join("scenes").read_dir().unwrap().count(), 1);
}

#[test]
fn a_scene_as_an_editor_saves_it_reads_the_same_and_a_bad_one_is_refused_by_cause() {
    let folder = tempfile::tempdir().unwrap();
    let (path, text) = (
        folder.path().join("s.convscope"),
        std::fs::read_to_string(data("scenes/version-1.convscope")).unwrap(),
    );
    let read = |text: String| std::fs::write(&path, text).map(|()| SceneFile::read(&path)).unwrap();
    assert_eq!(
        read(format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap().scene.layers,
        version_1().scene.layers
    );
    let far = text.replace("pin = [3, 4]", "pin = [3, 9223372036854775807]");
    assert_eq!(read(far).unwrap().view.pin, None);
    for (from, to, cause) in [
        ("version = 1", "version = 2", "version 2"),
        ("version = 1", "", "no line `version = 1`"),
        ("stride = [1, 2]", "strid = [1, 2]", "line 12: unknown field `strid`"),
        ("0.5 0.25", "0.5", "3 values do not fill"),
        ("bias = [0.5", "bias = [nan", "nan"),
        ("shape = [2, 1, 1, 2]", "shape = [99999999999, 99999999999, 1, 2]", "do not fill"),
    ] {
        let error = read(text.replace(from, to)).unwrap_err().to_string();
        assert!(error.contains("s.convscope") && error.contains(cause), "{error}");
    }
}
