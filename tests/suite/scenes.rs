//! The scene format. Every released version's file under `tests/data/scenes` must keep opening.

use convscope::math::conv::{Activation, PadMode, Padding};
use convscope::math::tensor::Shape;
use convscope::model::filter::{Preset, Recipe};
use convscope::model::scene::{Kind, RangeMode, SceneFile, Weights};
use convscope::source::Source;

use crate::cli::convscope;
use crate::fixture::{data, read_tensor};

fn version_1() -> SceneFile {
    SceneFile::read(&data("scenes/version-1.convscope")).unwrap()
}

#[test]
fn a_version_1_scene_opens_whole() {
    let SceneFile { scene, view } = version_1();
    assert_eq!(
        scene.source,
        Source::File(dunce::canonicalize(data("inputs/tensors/f32_chw.npy")).unwrap())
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
    let root = dunce::canonicalize(folder.path()).unwrap();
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
        ("version = 1", "version = 99", "version 99"),
        ("version = 1", "", "no line `version = 2`"),
        ("stride = [1, 2]", "strid = [1, 2]", "line 12: unknown field `strid`"),
        ("0.5 0.25", "0.5", "3 values do not fill"),
        ("bias = [0.5", "bias = [nan", "nan"),
        ("shape = [2, 1, 1, 2]", "shape = [99999999999, 99999999999, 1, 2]", "do not fill"),
    ] {
        let error = read(text.replace(from, to)).unwrap_err().to_string();
        assert!(error.contains("s.convscope") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_version_2_scene_opens_whole() {
    let SceneFile { scene, .. } = SceneFile::read(&data("scenes/version-2.convscope")).unwrap();
    let [implied, adapted] = &scene.layers[..] else { panic!("{:?}", scene.layers) };
    assert_eq!((implied.size, implied.maps, implied.adapt), ([1, 2], 2, false));
    assert_eq!((adapted.size, adapted.maps, adapted.adapt), ([1, 3], 3, true));
    assert_eq!(
        adapted.fitted_weights(1).unwrap().values(),
        [2.0, 3.0, 4.0, 2.0, 3.0, 4.0, 2.0, 3.0, 4.0]
    );
}

/// Runs a scene of one layer on a single 1 among zeros, so that its maps add up to its weights.
fn run_on_an_impulse(version: u32, layer: &str) -> (crate::cli::Outcome, Option<f32>) {
    let folder = tempfile::tempdir().unwrap();
    let mut rows = ["0 0 0 0 0 0 0"; 7];
    rows[3] = "0 0 0 1 0 0 0";
    std::fs::write(folder.path().join("x.txt"), rows.join("\n")).unwrap();
    let text = format!("version = {version}\nsource.file = 'x.txt'\n[[layers]]\n{layer}");
    std::fs::write(folder.path().join("s.convscope"), text).unwrap();
    let outcome = convscope(folder.path(), "run s.convscope -o o.npy");
    let written = Some(folder.path().join("o.npy")).filter(|path| path.exists());
    (outcome, written.map(|path| read_tensor(&path).values().iter().sum()))
}

fn ones(shape: [usize; 4]) -> String {
    let values = "1 ".repeat(shape.iter().product());
    format!("weights.custom = {{ shape = {shape:?}, values = '{values}' }}")
}

#[test]
fn weights_with_no_size_keep_their_own() {
    for version in [1, 2] {
        let layer = format!("kind = 'depthwise'\n{}", ones([1, 1, 5, 5]));
        assert_eq!(run_on_an_impulse(version, &layer).1, Some(25.0));
    }
}

#[test]
fn weights_that_do_not_fit_are_refused_unless_the_scene_is_of_version_1_or_lets_them_adapt() {
    let one = ones([1, 1, 3, 3]);
    for (layer, refusal, adaptation, sum) in [
        (
            format!("maps = 1\nsize = [3, 3]\n{}", ones([1, 1, 5, 5])),
            "the filters are 5×5, and the size is 3×3",
            "5×5 filters are cropped to 3×3",
            9.0,
        ),
        (
            format!("maps = 2\n{one}"),
            "the weights are for 1 map, and the layer has 2",
            "repeated for 2",
            18.0,
        ),
        (
            format!("maps = 3\nbias = [1, 2]\n{}", ones([3, 1, 3, 3])),
            "there are 2 biases for 3 maps",
            "2 biases are padded with zeros to 3",
            27.0 + 49.0 * 3.0,
        ),
    ] {
        let (outcome, written) = run_on_an_impulse(2, &layer);
        outcome.refuses_for(refusal);
        assert_eq!(written, None);
        for (version, layer) in [(1, layer.clone()), (2, format!("adapt = true\n{layer}"))] {
            let (outcome, written) = run_on_an_impulse(version, &layer);
            assert!(outcome.stderr.contains(adaptation), "{}", outcome.stderr);
            assert_eq!(written, Some(sum));
        }
    }
}

#[test]
fn comments_stay_with_their_keys_when_a_scene_is_saved_again() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("s.convscope");
    let text = "# For Tuesday\nversion = 1\nsource.pattern = 'edge'\n\n# Halves it\n[[layers]]\n\
        stride = [2, 2] # as in the paper\n\n# Not final\n[[layers]]\nkind = 'max-pool'\n# The end\n";
    std::fs::write(&path, text).unwrap();
    let mut file = SceneFile::read(&path).unwrap();
    file.scene.layers.swap(0, 1);
    file.scene.layers[1].dilation = [3, 3];
    file.write_with_comments(&path, Some(&path)).unwrap();
    let saved = std::fs::read_to_string(&path).unwrap();
    for kept in [
        "# For Tuesday\nversion = 2",
        "# Not final\n[[layers]]\nkind = \"max-pool\"",
        "# Halves it\n[[layers]]\nkind = \"conv\"",
        "stride = [2, 2] # as in the paper\ndilation = [3, 3]",
        "# The end",
    ] {
        assert!(saved.contains(kept), "no {kept:?} in\n{saved}");
    }
    assert_eq!(SceneFile::read(&path).unwrap(), file);
    file.write_with_comments(&path, Some(&path)).unwrap();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), saved);
}

#[cfg(unix)]
#[test]
fn a_project_whose_data_is_behind_a_link_can_be_saved_and_moved() {
    let root = tempfile::tempdir().unwrap();
    let at = |name: &str| root.path().join(name);
    for folder in ["store", "project", "archive"] {
        std::fs::create_dir(at(folder)).unwrap();
    }
    image::GrayImage::new(9, 7).save(at("store/x.png")).unwrap();
    std::os::unix::fs::symlink(at("store"), at("project/data")).unwrap();
    let scene = at("project/s.convscope");
    std::fs::write(&scene, "version = 1\nsource.file = 'data/x.png'\n[[layers]]").unwrap();
    SceneFile::read(&scene).unwrap().write(&scene).unwrap();
    assert!(std::fs::read_to_string(&scene).unwrap().contains("file = \"data/x.png\""));
    std::fs::rename(at("project"), at("archive/project")).unwrap();
    convscope(root.path(), "run archive/project/s.convscope -o o.npy").succeeds();
}

#[test]
fn run_writes_over_nothing_that_it_reads() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    std::fs::create_dir(at("frames")).unwrap();
    image::GrayImage::new(9, 7).save(at("frames/1.png")).unwrap();
    std::fs::hard_link(at("frames/1.png"), at("twin.png")).unwrap();
    std::fs::write(at("s.convscope"), "version = 2\nsource.file = 'frames'\n[[layers]]").unwrap();
    let before = std::fs::read(at("frames/1.png")).unwrap();
    for arguments in [
        "frames -o frames/1.png",
        "frames -o frames/../frames/1.png",
        "s.convscope -o frames/1.png",
        "frames/1.png -o twin.png",
    ] {
        convscope(folder.path(), &format!("run {arguments}")).refuses_for("overwrite");
    }
    assert_eq!(std::fs::read(at("frames/1.png")).unwrap(), before);
}

#[test]
fn a_version_1_scene_keeps_the_axes_that_its_array_had() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    std::fs::create_dir(path("arrays")).unwrap();
    let layer = format!("[[layers]]\nmaps = 1\n{}", ones([1, 33, 1, 1]));
    // The shapes that version 1 gave, and those of today.
    for (dims, source, then, now) in [
        (&[28, 28, 1][..], "arrays/x.npy", [1, 28, 28, 1], [1, 1, 28, 28]),
        (&[2, 20, 20, 8], "arrays", [2, 20, 20, 8], [2, 8, 20, 20]),
        (&[1, 33, 20, 3], "arrays/x.npy", [1, 3, 33, 20], [1, 33, 20, 3]),
        (&[1, 5, 6, 33], "arrays/x.npy", [1, 5, 6, 33], [1, 33, 5, 6]),
    ] {
        let values = vec![1.0; dims.iter().product()];
        convscope::draw::export::npy(&path("arrays/x.npy"), dims, &values).unwrap();
        let read = |scene: &str| {
            convscope(folder.path(), &format!("convert {scene} -o o.npy")).succeeds();
            <[usize; 4]>::from(read_tensor(&path("o.npy")).shape())
        };
        for (version, shape) in [(1, then), (2, now)] {
            let text = format!("version = {version}\nsource.file = '{source}'\n{layer}");
            std::fs::write(path("s.convscope"), text).unwrap();
            assert_eq!(read("s.convscope"), shape, "{dims:?} in version {version}");
            SceneFile::read(&path("s.convscope")).unwrap().write(&path("saved.convscope")).unwrap();
            assert_eq!(read("saved.convscope"), shape, "{dims:?} from version {version}");
        }
    }
}
