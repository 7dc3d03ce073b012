use convscope::math::tensor::{Shape, Tensor};
use convscope::model::scene::{Layer, SceneFile};
use convscope::source::Source;

use super::{fuzz, texts, written};
use crate::fixture::data;
use crate::mutation;

const OF_A_MODEL: &str = r#"version = 2
source.pattern = "edge"
hidden = [{ radius = 80, points = [[500, 250], [500, 750]] }]
[network]
model.file = "model.onnx"
intake = { fit = "crop", crop = 0.875, mean = [0.5, 0.5, 0.5], std = [1.0, 1.0, 1.0], bgr = true }
layers_follow = "/0/last/last.0/Conv_output_0"
[network.edits."/0/last/last.0/Conv_output_0"]
stride = [2, 1]
dilation = [1, 2]
pad = [1, 1, 0, 2]
activation = "leaky_relu:0.2"
silenced = [0, 2]
weights = [{ at = [1, 0, 0, 0], value = 0.5 }]
[[layers]]
kind = "transposed"
maps = 2
[view]
pin = [1, 1]
why = { class = 2, class_method = "grad-cam" }
likes = { open = true, seed = 3 }
other.source.sample = "cat"
"#;

#[test]
fn scenes() {
    let mut samples = texts(&["1", "2"].map(|it| data(format!("scenes/version-{it}.convscope"))));
    fuzz(300, |folder, rng| {
        let copy = folder.join("copy.convscope");
        if samples.len() == 2 {
            std::fs::copy(data("gradients/methods/model.onnx"), folder.join("model.onnx")).unwrap();
            let of_a_model = SceneFile::read(&written(copy.clone(), OF_A_MODEL)).unwrap();
            of_a_model.scene.lower(Shape::new(1, 3, 12, 16)).unwrap().complete().unwrap();
            SceneFile::default().write(&copy).unwrap();
            samples.extend([std::fs::read_to_string(&copy).unwrap(), OF_A_MODEL.into()]);
        }
        let text = mutation::text(rng.choice(&samples).unwrap(), &samples, rng);
        let mut file = SceneFile::read(&written(folder.join("s.convscope"), &text))?;
        file.scene.source = Source::default();
        file.write(&copy).unwrap();
        assert_eq!(SceneFile::read(&copy).unwrap(), file, "{text}");

        let (scene, shape) = (file.scene, Shape::new(1, 3, 12, 16));
        assert_eq!(scene.painted(Tensor::filled(shape, 1.0).into()).shape(), shape);
        let inputs = scene.inputs(shape);
        let is_small = |(layer, input): (&Layer, &Shape)| {
            layer.weights_shape(input.c).map_or(0, Shape::count) < 1 << 16
        };
        if scene.layers.iter().zip(&inputs).all(is_small) {
            let network = scene.lower(shape)?.network;
            let last = network.layers.len() - 1;
            assert!(scene.network.is_some() || network.shape(last) == Ok(inputs[last]), "{text}");
        }
        Ok(())
    });
}
